"""What the readers of compressed files and archives have in common."""

import lzma
import zipfile
import zlib
from compression.zstd import ZstdError

UNPACKING_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, ZstdError)
"""What unpacking a damaged file raises. A zip archive may use any of these compressions."""
