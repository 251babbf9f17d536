"""What `inspect` says of a file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Description:
    """A file as it was understood. Times are ISO 8601 text, since a model year may be 0014."""

    kind: str
    """`grid`, `observations`, `stations` or `model`."""
    format: str
    start: str | None
    end: str | None
    steps: int
    variables: dict[str, str | None]
    """Each variable's name and units."""
    cells: int | None = None
    stations: int | None = None
    details: dict[str, object] = field(default_factory=dict)
    """Whatever else helps a user to check the reading, as values that JSON can hold."""
