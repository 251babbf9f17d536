"""Sizes beyond which an input is taken for a mistake and refused. All are far above real use."""

MAX_SPAN_YEARS = 60
"""From the first time to the last."""

MAX_STRAY_YEARS = 5
"""How far a handful of rows may lie from all the others: further off, their year is mistyped."""

MAX_ROWS = 200_000_000
"""Measurements read in one call. A year of one pollutant in the whole US has 9 million."""

MAX_VALUES = 500_000_000
"""Steps times stations: 4 GB of memory."""

MAX_CELLS = 30_000_000
"""In one grid. A global grid of 0.05° has 26 million."""

MAX_RECORDS = 5_000_000
"""In one grid file. Ten years of hourly runs, each of 48 hours, have 4.2 million."""

MAX_UNPACKED_BYTES = 50 * 2**30
"""One table, after decompression."""

MAX_WORKBOOK_BYTES = 2**30
"""One workbook, after decompression. Unlike text, it is held in memory whole."""

MAX_LINE_BYTES = 2**22
"""One line of a table."""

MAX_TEXT_BYTES = 2**24
"""A configuration file or a list of IDs."""
