"""What the caller wants from the tables, and what they say of tables that don't say it themselves."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from downscale.data.species import pollutant
from downscale.data.units import UNITS, parse_units
from downscale.errors import OptionError
from downscale.readers.observations.dates import parse_zone


@dataclass(frozen=True)
class Request:
    """The arguments of `read_observations` that bear on a single table."""

    variable: str | None = None
    offered: tuple[str, ...] = ()
    column: str | None = None
    covariates: tuple[str, ...] = ()
    timezone: str | None = None
    stamp: str | None = None
    date_order: str | None = None
    units: str | None = None
    statistic: str | None = None
    expects_days: bool = False
    """The grid is daily."""
    site_keys: frozenset[str] = frozenset()
    """The `station_key` of each name in the station table."""
    several_sites: bool = False
    """The station table has more than one station, so a table without IDs can't be assumed to be its."""
    everything: bool = False
    """Read every quantity, to describe the table."""

    def __post_init__(self) -> None:
        if self.timezone is not None and parse_zone(self.timezone) is None:
            raise OptionError(
                f"--timezone: '{self.timezone}' is not a time zone. Give a name such as Europe/Rome for "
                "clocks that change in summer, or an offset such as +01:00 for standard time all year."
            )
        if self.stamp not in (None, "start", "end"):
            raise OptionError(f"--obs-stamp is '{self.stamp}', but must be start or end.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise OptionError(f"--date-order is '{self.date_order}', but must be dmy or mdy.")
        if self.units is not None and parse_units(self.units) is None:
            raise OptionError(f"--obs-units: '{self.units}' is not one of {', '.join(UNITS)}.")

    @property
    def target(self) -> str | None:
        """The name under which the wanted variable is returned."""
        return self.variable and (pollutant(self.variable) or self.variable)

    def response(self, name: str) -> str | None:
        """The variable that a column or parameter called `name` would supply, if it may be the wanted one."""
        common = pollutant(name)
        if self.everything:
            return common or name
        if self.variable is None:
            return common if not self.offered or common in self.offered else None
        same = name.casefold() == self.variable.casefold() or (common is not None and common == self.target)
        return self.target if same else None

    def covariate(self, *names: str) -> str | None:
        """The first of a column's or parameter's `names` that a covariate's pattern matches."""
        for name in filter(None, (*names, *map(pollutant, names))):
            folded = name.casefold()
            if any(
                folded == glob.casefold() or fnmatchcase(folded, glob.casefold()) for glob in self.covariates
            ):
                return name
        return None
