"""Exchange a folder's files for new ones, in a way that can be undone after a kill.

A job works in a hidden folder of its own, `.downscale-<job>/<job>/`, which holds

    new/     the files that it has written
    plan/    an empty file for each that it means to move in
    old/     the files that it has moved out of the way

It takes the lock by renaming `.downscale-<job>` to `.downscale-lock`, which fails while that holds another
job. It commits and unlocks in one step, by renaming `<job>` out again. So whatever lies in the lock is
unfinished, and holds all that is needed to undo it.

Only `rename` has to be atomic, so this works on cluster file systems without `flock`. A dead job is taken
over by renaming its folder. Every move of a job passes through that folder, so a job that was wrongly given
up for dead can't touch the outputs again: it fails.
"""

import errno
import os
import platform
import re
import shutil
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PREFIX = ".downscale-"
LOCK = PREFIX + "lock"

PATIENCE_SECONDS = 20.0
"""A job holds the lock for a few renames. One that holds it this long is taken for dead."""

_LITTER_SECONDS = 86400
_JOB = re.compile(r"(?P<machine>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-[0-9a-f]{8}")


class Swap:
    """One job's replacement of files in `folder`. Leaving the `with` block undoes what is not committed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._job = f"{_machine()}-{os.getpid()}-{os.urandom(4).hex()}"
        self._home = folder / (PREFIX + self._job)
        self._lock = folder / LOCK
        self._held = self._lock / self._job
        self._prepared = False

    def __enter__(self) -> Swap:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            if exists(self._held):
                self._undo()
            elif self._prepared and isinstance(error, FileNotFoundError) and not exists(self._home):
                raise OSError("this job stalled, and another has taken its place") from error
        finally:
            shutil.rmtree(self._home, ignore_errors=True)

    def prepare(self) -> Path:
        """Make the folder into which the new files are to be written."""
        for part in ("new", "plan", "old"):
            (self._home / self._job / part).mkdir(parents=True)
        self._prepared = True
        return self._home / self._job / "new"

    def lock(self) -> None:
        """Wait until no other job is moving files here."""
        while True:
            try:
                self._home.rename(self._lock)
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY) and not _entries(self._lock):
                    raise
                restore(self._folder)
            else:
                return

    def commit(self, written: Iterable[str], existing: Iterable[str]) -> None:
        """Move the `existing` files out, then the `written` ones in, so that two runs never mix."""
        incoming, outgoing = list(written), list(existing)
        lone = len(incoming) == 1 and outgoing in ([], incoming)  # replaced in one step, so never absent
        if not lone:
            for name in incoming:
                (self._held / "plan" / name).touch()
            for part in (self._held / "new", self._held / "plan", self._held):
                sync_folder(part)
            for name in outgoing:
                (self._folder / name).rename(self._held / "old" / name)
            sync_folder(self._held / "old")
        for name in incoming:
            (self._held / "new" / name).replace(self._folder / name)
        self._unlock()

    def take_over(self, job: str) -> None:
        """Make the unfinished work of `job` ours to undo, unless another job is quicker."""
        with suppress(FileNotFoundError):
            (self._lock / job).rename(self._held)

    def discard(self, litter: Path) -> None:
        """Make another job's hidden folder ours to delete."""
        litter.rename(self._home)

    def _undo(self) -> None:
        """Take the new files out, then put the old ones back. Safe to repeat from any point."""
        for planned in _entries(self._held / "plan"):
            staged = self._held / "new" / planned.name
            if not exists(staged):
                with suppress(FileNotFoundError):
                    (self._folder / planned.name).rename(staged)
            planned.unlink()
        for old in _entries(self._held / "old"):
            if not exists(self._folder / old.name):
                old.rename(self._folder / old.name)
        self._unlock()

    def _unlock(self) -> None:
        sync_folder(self._folder)
        self._held.rename(self._home)
        with suppress(OSError):  # the next job may have moved in already
            self._lock.rmdir()
        sync_folder(self._folder)


def restore(folder: Path) -> None:
    """Put back the outputs that a killed job left out of place in `folder`, and clear its litter away."""
    waiting_since: dict[str, float] = {}
    while holders := _entries(folder / LOCK):
        job = holders[0].name
        waited = time.monotonic() - waiting_since.setdefault(job, time.monotonic())
        if _has_died(job) or waited > PATIENCE_SECONDS:
            with Swap(folder) as swap:
                swap.take_over(job)
        else:
            time.sleep(0.01)
    with suppress(OSError):
        (folder / LOCK).rmdir()
    for litter in folder.glob(PREFIX + "*"):
        with suppress(OSError), Swap(folder) as swap:
            if _is_abandoned(litter):
                swap.discard(litter)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries outlast a power cut, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this does not take a name that is too long or out of reach for an absent one."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError, NotADirectoryError:
        return []


def _is_abandoned(home: Path) -> bool:
    job = home.name.removeprefix(PREFIX)
    return bool(_JOB.fullmatch(job)) and (
        _has_died(job) or time.time() - home.stat().st_mtime > _LITTER_SECONDS
    )


def _has_died(job: str) -> bool:
    """Whether the job's process is known to be gone. Of a job on another machine nothing is known."""
    match = _JOB.fullmatch(job)
    if not match or match["machine"] != _machine() or os.name != "posix":
        return False
    try:
        os.kill(int(match["process"]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _machine() -> str:
    """Tells apart the hosts and containers, within each of which a process ID has one meaning."""
    name = platform.node()
    with suppress(OSError):
        name += str(Path("/proc/self/ns/pid").readlink())
    return f"{zlib.crc32(os.fsencode(name)):08x}"
