"""Whether a last line that has no line end is whole.

Editors often leave the line end out, and so does a file that is cut short or still being written.
`34.2` cut to `3` is still a number, so the last cell is judged against the cells above it.
"""

import re

_NUMBER = re.compile(r"\s*[-+]?(\d*)(?:[.,](\d*))?([eE][-+]?\d*)?\s*", re.ASCII)


def looks_whole(cell: str, above: list[str]) -> bool:
    """Whether `cell`, the last in the file, is written like the cells `above` it in its column."""
    above = [text for text in above if text.strip()]
    if not cell.strip() or not above:
        return bool(cell.strip())
    number = _NUMBER.fullmatch(cell)
    numbers = [match for text in above if (match := _NUMBER.fullmatch(text))]
    if number and numbers:
        return _whole_number(number, numbers)
    if any(text != cell and text.startswith(cell) for text in above):
        return False
    return bool(numbers) or len(set(map(len, above))) > 1 or len(cell) >= len(above[0])


def _whole_number(number: re.Match[str], above: list[re.Match[str]]) -> bool:
    whole, fraction, exponent = number.groups()
    if fraction == "" or not (whole or fraction):
        return False
    if all(match[3] for match in above):
        return len(exponent or "") >= min(len(match[3]) for match in above)
    decimals = sorted(len(match[2] or "") for match in above)
    usual, mine = _middle(decimals), len(fraction or "")
    if mine == 0:
        return usual == 0 and len(whole) >= _middle([len(match[1]) for match in above[-3:]])
    if mine >= usual:
        return True
    # A writer that trims zeros leaves fewer decimals now and then.
    significant = len((whole + fraction).lstrip("0"))
    return significant >= 3 and mine >= decimals[len(decimals) // 20]


def _middle(counts: list[int]) -> int:
    return sorted(counts)[(len(counts) - 1) // 2]
