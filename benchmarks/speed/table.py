"""Timings as lines of Markdown, each judged against its target."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.speed.measure import Timing


@dataclass(frozen=True)
class Target:
    ratio: float | None = None
    """The least that the other job's time may be, in multiples of ours."""
    seconds: float | None = None
    megabytes: float | None = None

    def verdict(self, ours: Timing, other: Timing | None) -> str:
        checks = {}
        if self.ratio and other:
            checks[f"{self.ratio:g}×"] = not other.failure and other.seconds >= self.ratio * ours.seconds
        if self.seconds:
            checks[f"{self.seconds:.3g} s"] = ours.seconds <= self.seconds
        if self.megabytes:
            checks[f"{self.megabytes:.0f} MB"] = ours.megabytes <= self.megabytes
        return ", ".join(f"{name} {'met' if met else '**missed**'}" for name, met in checks.items())


NO_TARGET = Target()


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def heading(*names: str) -> str:
    return line(names) + "\n" + "|---" * len(names) + "|"


ALONE = heading("Job", "Time", "CPU time", "Memory", "Target")
BESIDE_PEER = heading("Job", "Time", "CPU time", "Memory", "Peer", "Peer's memory", "Ratio", "Target")


def duration(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


def row(job: str, ours: Timing, target: Target = NO_TARGET, peer: Timing | None = None) -> str:
    """A line under `ALONE`, or with a peer under `BESIDE_PEER`."""
    if ours.failure:
        return line([job, f"**failed**: {ours.failure}"])
    cells = [job, duration(ours.seconds), duration(ours.cpu_seconds), f"{ours.megabytes:.0f} MB"]
    if peer and peer.failure:
        cells += [f"**failed**: {peer.failure}", "", ""]
    elif peer:
        scaled = f" (scaled from {peer.share:.1%} of the stations)" if peer.share < 1 else ""
        ratio = f"{peer.seconds / ours.seconds:.1f}×"
        cells += [duration(peer.seconds) + scaled, f"{peer.megabytes:.0f} MB", ratio]
    return line([*cells, target.verdict(ours, peer)])
