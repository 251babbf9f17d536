"""Bytes to text."""

from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from downscale.data.limits import MAX_TEXT_BYTES
from downscale.errors import InputError

# Left to choose among all code pages, the detector takes a lone µ or é for some other script.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    """The content of a small text file, without its byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from error
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(
            f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MB for such a file. Is it the right one?"
        )
    return str(detect(data, str(path)))


def detect(data: bytes, name: str) -> CharsetMatch:
    """The reading of `data`, which comes from the file `name`: `str` gives its text."""
    # Codes and numbers are not prose, so judging by how natural the text looks is turned off.
    match = from_bytes(
        data, cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{name}: not text in a known encoding. Save it as UTF-8.")
    return match
