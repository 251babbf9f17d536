"""Text tables, read a block at a time: by pyarrow where the rows are regular, else by `csv`."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from downscale.data.arrays import Array
from downscale.data.limits import MAX_LINE_BYTES, MAX_UNPACKED_BYTES
from downscale.errors import InputError
from downscale.parallel import ahead
from downscale.readers.observations.arrow import text_labels, to_numpy
from downscale.readers.observations.cut_off import looks_whole
from downscale.readers.observations.header import Head, find_head, split_line
from downscale.readers.observations.numbers import MISSING, decimal_mark
from downscale.readers.observations.table import Batch, Labels, Table, quoted
from downscale.readers.text import detect

BLOCK_BYTES = 2**23
_MOST_THREADS = 4
_HEAD_LINES = 160
_LINE = re.compile(rb"([^\r\n]*)(?:\r*\n|\r|\Z)")
_FOOTER = re.compile(r"\W*|end\W*", re.IGNORECASE)
_TEXT = pa.dictionary(pa.int32(), pa.string())


def open_delimited(stream: IO[bytes], name: str, size: int = 0) -> Table:
    """Find the header of the table in `stream`, of `size` bytes if known. An empty file has no columns."""
    # Smaller blocks let threads share a middling file too, but the first must hold the longest header.
    share = max(size // _MOST_THREADS + 1, MAX_LINE_BYTES)
    block_bytes = min(share, BLOCK_BYTES) if size else BLOCK_BYTES
    chunks = _utf8_chunks(stream, name, block_bytes)
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    found = list(itertools.islice(_LINE.finditer(first, 0, MAX_LINE_BYTES), _HEAD_LINES))
    lines = [match[1].decode(errors="replace") for match in found]
    if not any(line.strip(" \t\0") for line in lines):
        return Table(name, [], [])
    head = None if "\0\0" in lines[0] else find_head(lines)
    if head is None and lines[0].rstrip("\0").isprintable() and not re.search(rb"[\r\n]", first):
        return Table(name, [], [])  # cut off within its first line
    if head is None:
        raise InputError(
            f"{name}: no table was found; it starts with {quoted(lines[0])}. Expected a CSV, Parquet or xlsx "
            "file with a header such as station,time,latitude,longitude,o3."
        )
    data = first[found[head.skip - 1].end() if head.skip else 0 :]
    table = _Delimited(name, head, itertools.chain([data], chunks), block_bytes)
    table.batch_count = size / block_bytes
    return table


def _utf8_chunks(stream: IO[bytes], name: str, block_bytes: int) -> Iterator[bytes]:
    size, settled = 0, False
    while chunk := stream.read(block_bytes):
        if not (settled or (size and chunk.isascii())):  # ASCII leaves it open
            whole = chunk.rstrip(bytes(range(128, 256)))  # it may end mid-character
            encoding = detect(whole[: 2**16] if chunk.isascii() else whole, name).encoding
            decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
            settled = encoding != "utf_8" or not chunk.isascii()
        size += len(chunk)
        if size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name}: over the limit of {MAX_UNPACKED_BYTES >> 30} GB, unpacked. Split it up."
            )
        yield chunk if encoding == "utf_8" else decoder.decode(chunk).encode()


class _Delimited(Table):
    def __init__(self, name: str, head: Head, chunks: Iterator[bytes], block_bytes: int) -> None:
        mark = decimal_mark(cell for row in head.sample[:12] for cell in row[:60])
        if head.separator == "," and not any("," in cell for row in head.sample for cell in row):
            mark = "."
        super().__init__(name, head.header, head.sample, head.preamble, head.units, mark)
        self._separator, self._chunks, self._line = head.separator, chunks, head.skip + 1
        self._block_bytes, self._rest, self._above = block_bytes, b"", b""
        self._steady = {at for at, cells in enumerate(zip(*head.sample, strict=True)) if len(set(cells)) == 1}
        """The columns that seem to come in runs, as the stations or times of a sorted table do."""

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[Batch]:
        def parse(block: bytes) -> tuple[bytes, Batch | None]:
            batch = self._by_arrow(block, labels, numbers, pa.float64()) if self.decimal_mark else None
            return block, batch or self._by_arrow(block, labels, numbers, _TEXT)

        last = self._last_row(len(self.header) - 1 in (*labels, *numbers))
        parsed = ahead(parse, self._blocks(), min(pa.cpu_count(), _MOST_THREADS))
        for block, batch in itertools.chain(parsed, map(parse, last)):
            batch = batch or self._by_csv(block, labels, numbers)
            np.add(batch.lines, self._line, out=batch.lines)
            self._line = int(batch.lines[-1]) + 1
            yield batch

    def _blocks(self) -> Iterator[bytes]:
        """Runs of whole rows, up to the end or to a line that is too long."""
        for chunk in self._chunks:
            end = _end_of_rows(self._rest, chunk, self._block_bytes)
            if end:
                block = b"".join((self._rest, memoryview(chunk)[:end]))
                self._above = block[-(2**16) :]
                yield block
            self._rest = chunk[end:] if end else self._rest + chunk
            if _too_long(self._rest):
                return
            self._rest = self._rest[: MAX_LINE_BYTES + 1]

    def _last_row(self, last_column_matters: bool) -> Iterator[bytes]:
        """What follows the last line end, if it is a whole row."""
        if _too_long(self._rest):
            raise InputError(
                f"{self.name}, line {self._line}: over {MAX_LINE_BYTES >> 20} MB long. Is this a table?"
            )
        last = self._rest.decode(errors="replace")
        if _FOOTER.fullmatch(last) and "\0" not in last:
            return
        if not last.strip("\0"):
            self.notes.append(f"{self.name}: it ends in unwritten bytes. Is it still being written?")
        elif self._is_whole(last, self._above, last_column_matters):
            yield self._rest
        else:
            self.notes.append(
                f"{self.name}, line {self._line}: the file ends in mid-line, as if cut off or still being "
                f"written, so {quoted(last.strip(chr(0))[-50:])} is left out. If it is whole, add a line end."
            )

    def _is_whole(self, last: str, above: bytes, last_column_matters: bool) -> bool:
        width, cells = len(self.header), split_line(last, self._separator)
        if len(cells) < width or last.count('"') % 2 or last.endswith("\0"):
            return False
        if not last_column_matters or len(cells) > width or last.endswith('"'):
            return True
        rows = [
            split_line(line, self._separator) for line in above.decode(errors="replace").splitlines()[-200:]
        ]
        return looks_whole(cells[-1], [row[-1] for row in rows if len(row) == width])

    def _by_arrow(
        self, block: bytes, labels: Sequence[int], numbers: Sequence[int], number_type: pa.DataType
    ) -> Batch | None:
        """Lines count from the block's first. None if a row is irregular or a cell is not of its type."""
        quotes = _count(block, '"')
        if quotes % 2 or self._separator == " ":
            return None
        types = dict.fromkeys(map(str, numbers), number_type)
        types |= {str(at): pa.string() if at in self._steady else _TEXT for at in labels}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(block),
                arrow_csv.ReadOptions(
                    column_names=[str(at) for at in range(len(self.header))],
                    block_size=len(block) + 1,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._separator,
                    quote_char='"' if quotes else False,
                    newlines_in_values=quotes > 0,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=MISSING,
                    check_utf8=False,  # far quicker on the distinct cells, below
                    decimal_point=self.decimal_mark or ".",
                ),
                memory_pool=pa.system_memory_pool(),  # what it frees serves NumPy next
            ).combine_chunks()
            columns = {int(name): _column(table[name].chunk(0)) for name in types} if len(table) else {}
        except pa.ArrowInvalid, UnicodeDecodeError:
            return None
        if not len(table) or (quotes and len(table) < _count(block, "\n")):
            return None  # a cell spans lines, or a stray quote has swallowed some
        return Batch(
            np.arange(len(table)),
            {at: cells for at in labels if isinstance(cells := columns[at], Labels)},
            {at: columns[at] for at in numbers},
        )

    def _by_csv(self, block: bytes, labels: Sequence[int], numbers: Sequence[int]) -> Batch:
        """Short rows are filled up with blanks. A long row's columns can't be trusted, so it is blanked."""
        width, rows, lines = len(self.header), [], [self._line]
        text = io.StringIO(block.decode(errors="replace"), newline="")
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True)
        try:
            for row in reader:
                lines.append(self._line + reader.line_num)
                if lines[-1] > lines[-2] + 1 and self._has_swallowed_rows(row):
                    raise csv.Error
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    problem = (
                        f"{len(row)} cells, but the header has {width}. Put quotes round text and decimal "
                        f"commas that hold the separator {self._separator!r}."
                    )
                    self.fault("width", lines[-2], problem)
                    row = []
                rows.append(row if len(row) >= width else row + [""] * (width - len(row)))
        except csv.Error:
            line = lines[min(len(rows), len(lines) - 1)]
            raise InputError(f"{self.name}, line {line}: a quote is opened and not closed.") from None
        columns = {at: Labels.of([row[at] for row in rows]) for at in {*labels, *numbers}}
        return Batch(
            np.array(lines[:-1]) - self._line,
            {at: columns[at] for at in labels},
            {at: columns[at] for at in numbers},
        )

    def _has_swallowed_rows(self, row: list[str]) -> bool:
        return any(
            "\n" in cell and cell.count(self._separator) >= max(len(self.header) - 1, 2) for cell in row
        )


def _too_long(line: bytes) -> bool:
    return len(line) > MAX_LINE_BYTES and bool(line.strip(b"\0"))


def _column(array: pa.Array) -> Labels | Array:
    return to_numpy(array, np.float64, np.nan) if array.type == pa.float64() else text_labels(array)


def _count(data: bytes, character: str) -> int:
    if character.encode() not in data:
        return 0
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _end_of_rows(before: bytes, chunk: bytes, block_bytes: int) -> int:
    """The position in `chunk` after its last line end, preferring one that is not inside quotes."""
    line_end = b"\n" if b"\n" in chunk else b"\r"
    last = end = chunk.rfind(line_end) + 1
    quotes = before.count(b'"') + _count(chunk, '"') - chunk.count(b'"', end)
    for _ in range(20 if len(chunk) >= block_bytes // 2 else 0):
        if quotes % 2 == 0 or not end:
            return end
        start = chunk.rfind(line_end, 0, end - 1) + 1
        quotes, end = quotes - chunk.count(b'"', start, end), start
    return last
