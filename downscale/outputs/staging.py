"""The one writer: a command's files arrive whole and together, or not at all."""

import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from downscale.errors import OutputError, listing
from downscale.outputs.swap import Swap, exists, restore

_SYNC_SECONDS, _SYNC_BYTES = 0.02, 2**23


class Destination:
    """Where a command writes.

    `names` is every file that the command may write in `folder`. Those that a run does not write are removed,
    so that two runs never mix. All other files are left alone.
    """

    def __init__(
        self, folder: Path, names: Sequence[str], *, overwrite: bool, inputs: Sequence[Path]
    ) -> None:
        self.folder = Path(folder)
        self.names = tuple(dict.fromkeys(names))
        self.overwrite = overwrite
        self.inputs = tuple(Path(path) for path in inputs)

    def check(self) -> None:
        """Restore what a killed run left, then raise OutputError if `write` would be refused."""
        with _reported(self.folder):
            nearest = next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise OutputError(f"{nearest} is not a folder. Choose another --out.")
            restore(self.folder)
            self._replaceable()
            tempfile.TemporaryFile(dir=nearest).close()

    def write(self, files: Mapping[str, Callable[[Path], None]]) -> None:
        """Have each function write its file at the path that it is given, then move all into place."""
        if undeclared := set(files) - set(self.names):
            raise ValueError(f"Not among the destination's names: {listing(sorted(undeclared))}")
        with _reported(self.folder), _removed_on_failure(self.folder), Swap(self.folder) as swap:
            staging = swap.prepare()
            with _syncing(staging):
                for name, write in files.items():
                    with _reported(self.folder / name):
                        write(staging / name)
            for name in files:
                with _reported(self.folder / name):
                    _sync(staging / name)
            swap.lock()
            swap.commit(files, self._replaceable())

    def _replaceable(self) -> list[str]:
        """The outputs that exist already. Raises OutputError unless all may be replaced."""
        existing = [name for name in self.names if exists(self.folder / name)]
        for name in existing:
            self._refuse_special(self.folder / name)
        if existing and not self.overwrite:
            raise OutputError(
                f"{self.folder / existing[0]} exists already. "
                "Add --overwrite to replace it, or choose another --out."
            )
        return existing

    def _refuse_special(self, path: Path) -> None:
        """Raise OutputError for what not even --overwrite may replace."""
        try:
            target = path.stat()
        except FileNotFoundError:  # a link to nothing
            return
        # /dev/stdout passes for a plain file while the shell sends it to one.
        if not stat.S_ISREG(target.st_mode) or path.parent.resolve() == Path("/dev"):
            kind = "a folder" if stat.S_ISDIR(target.st_mode) else "not a plain file"
            raise OutputError(f"{path} is {kind}, so it can't be replaced. Choose another --out.")
        for source in self.inputs:
            with suppress(OSError):
                if os.path.samestat(target, source.stat()):
                    raise OutputError(f"{path} would replace the input {source}. Choose another --out.")


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
        if file.seek(0, os.SEEK_END) > _SYNC_BYTES and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # its memory serves the next part


@contextmanager
def _syncing(folder: Path) -> Iterator[None]:
    """Send large files to the disk while they grow, so that little is left to wait for at the end."""
    done = threading.Event()

    def follow() -> None:
        synced: dict[Path, int] = {}
        while not done.wait(_SYNC_SECONDS):
            for path in folder.iterdir():
                if (size := path.stat().st_size) > synced.get(path, 0) + _SYNC_BYTES:
                    _sync(path)
                    synced[path] = size

    with ThreadPoolExecutor(1) as pool:
        follower = pool.submit(follow)
        try:
            yield
        finally:
            done.set()
    follower.result()  # the system may report a failed write only once


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        known = error.errno is not None and error.errno > 0
        cause = os.strerror(error.errno or 0) if known else " ".join(str(error.strerror or error).split())
        raise OutputError(f"Can't write {path}: {cause}. Mend that, or choose another --out.") from error


@contextmanager
def _removed_on_failure(folder: Path) -> Iterator[None]:
    """Leave no empty folder that was made for a failed write."""
    absent = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        yield
    except BaseException:
        for path in absent:
            with suppress(OSError):
                path.rmdir()
        raise
