import errno
import itertools
import os
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

from downscale.errors import OutputError
from downscale.outputs import staging, swap
from downscale.outputs.staging import Destination

NAMES = ["a.csv", "b.csv", "stale.csv", "fresh.csv"]
OLD = {"a.csv": "old", "b.csv": "old", "stale.csv": "old"}
NEW = {"a.csv": "new", "b.csv": "new", "fresh.csv": "new"}

# Writes NEW (or only checks), and sends itself a signal just before its n-th change to the file system.
JOB = """
import os, sys
from pathlib import Path
from downscale.errors import OutputError
from downscale.outputs.staging import Destination

folder, action, number, countdown, *names = sys.argv[1:]
left = int(countdown)

def hook(event, _):
    global left
    if event in ("open", "os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.utime"):
        left -= 1
        if left == -1:
            os.kill(os.getpid(), int(number))

def write(path):
    path.write_text("ne")
    with path.open("a") as file:
        file.write("w")

destination = Destination(Path(folder), names, overwrite=True, inputs=[])
sys.addaudithook(hook)
try:
    if action == "check":
        destination.check()
    else:
        destination.write({name: write for name in names if name != "stale.csv"})
except OutputError as error:
    sys.exit(str(error))
"""


def start(folder, action, countdown, names=NAMES, number=signal.SIGKILL):
    command = [sys.executable, "-S", "-c", JOB, folder, action, str(int(number)), str(countdown), *names]
    return subprocess.Popen(command, cwd=Path(swap.__file__).parents[2], stderr=subprocess.DEVNULL)


def destination(folder, names=NAMES, overwrite=True, inputs=()):
    return Destination(folder, names, overwrite=overwrite, inputs=inputs)


def writers(contents):
    return {name: lambda path, text=text: path.write_text(text) for name, text in contents.items()}


def outputs(folder):
    return {name: (folder / name).read_text() for name in NAMES if (folder / name).exists()}


def everything(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def with_old(folder):
    destination(folder).write(writers(OLD))
    return folder


def fail(path):
    path.write_text("half")
    raise OSError(errno.ENOSPC, "whatever a library says\nin two lines")


def test_a_run_replaces_its_own_files_and_no_others(tmp_path):
    (with_old(tmp_path) / "notes.txt").write_text("mine")
    destination(tmp_path).write(writers(NEW))
    assert everything(tmp_path) == NEW | {"notes.txt": "mine"}


def test_existing_output_is_refused_without_overwrite(tmp_path):
    (tmp_path / "stale.csv").write_text("old")
    with pytest.raises(OutputError, match=r"stale\.csv exists already\. Add --overwrite"):
        destination(tmp_path, overwrite=False).check()


def test_checking_makes_nothing(tmp_path):
    destination(tmp_path / "deep" / "out").check()
    assert everything(tmp_path) == {}


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced(tmp_path, link):
    source = with_old(tmp_path / "out") / ".." / "out" / "stale.csv"
    if link:
        link(tmp_path / "obs.csv", source)
        source = tmp_path / "obs.csv"
    place = destination(tmp_path / "out", inputs=[tmp_path / "absent", source])
    for step in (place.check, lambda: place.write(writers(NEW))):
        with pytest.raises(OutputError, match=r"stale\.csv would replace the input"):
            step()
    assert everything(tmp_path / "out") == OLD


def test_a_link_is_replaced_and_its_target_left_alone(tmp_path):
    (tmp_path / "archive").write_text("kept")
    (tmp_path / "a.csv").symlink_to("archive")
    destination(tmp_path).write(writers(NEW))
    assert everything(tmp_path) == NEW | {"archive": "kept"}


@pytest.mark.parametrize(
    ("make", "message"), [(Path.mkdir, "is a folder"), (os.mkfifo, "is not a plain file")]
)
def test_only_plain_files_are_replaced(tmp_path, make, message):
    make(tmp_path / "a.csv")
    with pytest.raises(OutputError, match=message):
        destination(tmp_path).check()


@pytest.mark.parametrize("folder", ["file", "file/below"])
def test_a_file_is_no_folder(tmp_path, folder):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="file is not a folder"):
        destination(tmp_path / folder).check()


def test_an_unwritable_folder_is_refused_before_any_work(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "")

    monkeypatch.setattr(os, "open", refuse)  # permission bits would not stop root
    with pytest.raises(OutputError, match="Read-only file system"):
        destination(tmp_path / "out").check()


def test_the_umask_is_respected(tmp_path):
    previous = os.umask(0o027)
    try:
        with_old(tmp_path / "out")
    finally:
        os.umask(previous)
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "out", tmp_path / "out/a.csv")] == [
        0o750,
        0o640,
    ]


def test_a_full_disk_gives_one_line_and_keeps_the_old_files(tmp_path):
    with pytest.raises(OutputError, match=r"^Can't write \S+/b\.csv: No space left on device\.[^\n]*$"):
        destination(with_old(tmp_path)).write(writers(NEW) | {"b.csv": fail})
    assert everything(tmp_path) == OLD


def test_a_failed_run_leaves_no_new_folder(tmp_path):
    with pytest.raises(OutputError, match="No space"):
        destination(tmp_path / "deep" / "out").write({"a.csv": fail})
    assert everything(tmp_path) == {}


@pytest.mark.parametrize("failing", range(8))
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, ""), KeyboardInterrupt()])
def test_a_failure_at_any_move_is_undone_at_once(tmp_path, monkeypatch, failing, error):
    with_old(tmp_path)
    calls, real = itertools.count(), os.replace

    def move(source, target):
        if next(calls) == failing:
            raise error
        real(source, target)

    monkeypatch.setattr(os, "rename", move)
    monkeypatch.setattr(os, "replace", move)
    with pytest.raises((OutputError, KeyboardInterrupt)):
        destination(tmp_path).write(writers(NEW))
    assert everything(tmp_path) == OLD


def assert_one_run(folder):
    found = outputs(folder).items()
    assert found <= OLD.items() or found <= NEW.items()


def test_a_kill_at_any_step_is_mended_by_the_next_run(tmp_path):
    results = []
    for step in itertools.count():
        folder = with_old(tmp_path / str(step))
        if start(folder, "write", step).wait() == 0:
            break
        assert_one_run(folder)
        destination(folder).check()
        results.append(everything(folder))
    committed = results.index(NEW)
    assert committed > 20
    assert results == [OLD] * committed + [NEW] * (len(results) - committed)


def half_moved(folder):
    """Leave `folder` as a job that died just before its commit would."""
    job = with_old(folder) / swap.LOCK / f"{swap._machine()}-999999999-00000000"
    for part in ("new", "plan", "old"):
        (job / part).mkdir(parents=True)
    for name in OLD:
        (folder / name).rename(job / "old" / name)
    for name, text in NEW.items():
        (job / "plan" / name).touch()
        (folder / name).write_text(text)
    return job


def test_a_kill_while_restoring_is_mended_too(tmp_path):
    for step in itertools.count():
        folder = tmp_path / str(step)
        half_moved(folder)
        status = start(folder, "check", step).wait()
        assert_one_run(folder)
        destination(folder).check()
        assert everything(folder) == OLD
        if status == 0:
            break
    assert step > 10


def test_a_file_system_that_stumbles_while_restoring_loses_nothing(tmp_path, monkeypatch):
    job = with_old(tmp_path) / swap.LOCK / f"{swap._machine()}-999999999-00000000"
    for part in ("new", "plan", "old"):
        (job / part).mkdir(parents=True)
    for name, text in NEW.items():
        (job / "plan" / name).touch()
        (job / "new" / name).write_text(text)

    def stale(real, path, **options):
        if Path(path).parent.name == "new":
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(path, **options)

    with monkeypatch.context() as patch:
        for name in ("stat", "lstat"):
            patch.setattr(os, name, partial(stale, getattr(os, name)))
        with pytest.raises(OutputError, match="Stale"):
            destination(tmp_path).check()
    assert outputs(tmp_path) == OLD
    destination(tmp_path).check()
    assert everything(tmp_path) == OLD


def test_a_single_file_is_never_absent(tmp_path):
    for step in itertools.count():
        (tmp_path / "a.csv").write_text("old")
        status = start(tmp_path, "write", step, ["a.csv"]).wait()
        found = outputs(tmp_path)
        assert found in ({"a.csv": "old"}, {"a.csv": "new"})
        destination(tmp_path, ["a.csv"]).check()
        assert everything(tmp_path) == found
        if status == 0:
            break


def test_a_dead_job_of_another_machine_is_undone_after_a_wait(tmp_path, monkeypatch):
    job = half_moved(tmp_path)
    job.rename(job.with_name("00000000-1-00000000"))
    monkeypatch.setattr(swap, "PATIENCE_SECONDS", 0.05)
    with pytest.raises(OutputError, match="--overwrite"):
        destination(tmp_path, overwrite=False).check()
    assert everything(tmp_path) == OLD


def test_a_suspended_job_that_wakes_up_cannot_spoil_a_later_run(tmp_path, monkeypatch):
    monkeypatch.setattr(swap, "PATIENCE_SECONDS", 0.0)
    later, displaced = dict.fromkeys(NAMES, "later"), 0
    for step in itertools.count(15):
        folder = with_old(tmp_path / str(step))
        job = start(folder, "write", step, number=signal.SIGSTOP)
        os.waitpid(job.pid, os.WUNTRACED)
        committed = outputs(folder) == NEW and not list(folder.glob(swap.LOCK + "/*"))
        destination(folder).write(writers(later))
        job.send_signal(signal.SIGCONT)
        status = job.wait()
        assert everything(folder) == (later if status or committed else NEW)
        displaced += status
        if committed:
            break
    assert displaced >= len(OLD) + len(NEW)


def test_jobs_that_write_at_once_leave_one_whole_run(tmp_path):
    script = """
import sys
from pathlib import Path
from downscale.outputs.staging import Destination
place = Destination(Path(sys.argv[1]), sys.argv[3:], overwrite=True, inputs=[])
for turn in range(15):
    place.check()
    place.write({name: lambda path: path.write_text(sys.argv[2]) for name in place.names})
"""
    jobs = [subprocess.Popen([sys.executable, "-c", script, tmp_path, str(job), *NAMES]) for job in range(4)]
    assert [job.wait() for job in jobs] == [0] * 4
    assert everything(tmp_path) in [dict.fromkeys(NAMES, str(job)) for job in range(4)]


def test_of_two_jobs_without_overwrite_only_one_writes(tmp_path):
    both_staged, refusals = threading.Barrier(2), []

    def run(text):
        try:
            files = writers({"a.csv": text}) | {
                "b.csv": lambda path: (path.write_text(text), both_staged.wait())
            }
            destination(tmp_path, overwrite=False).write(files)
        except OutputError as error:
            refusals.append(str(error))

    threads = [threading.Thread(target=run, args=(text,)) for text in "12"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ["--overwrite" in refusal for refusal in refusals] == [True]
    assert everything(tmp_path) in [{"a.csv": text, "b.csv": text} for text in "12"]


def test_a_disk_error_met_while_a_file_grows_keeps_the_old_files(tmp_path, monkeypatch):
    """The system reports it once, so the last sync would succeed."""
    with_old(tmp_path)
    failed, fsync = threading.Event(), os.fsync

    def fail_once(descriptor):
        if not failed.is_set():
            failed.set()
            raise OSError(errno.EIO, "")
        fsync(descriptor)

    def write(path):
        path.write_text("new")
        assert failed.wait(30)

    monkeypatch.setattr(staging, "_SYNC_BYTES", 0)
    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(OutputError, match=os.strerror(errno.EIO)):
        destination(tmp_path).write({"a.csv": write})
    assert everything(tmp_path) == OLD
