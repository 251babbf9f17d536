"""The data sets, and how each is replayed."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Trial:
    """One replay: fitted before `split`, then issued daily at `issue_hour` (UTC) until `until`."""

    split: str
    until: str | None = None
    issue_hour: int = 0


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: str
    main: Trial
    others: tuple[Trial, ...]
    peaks: bool = False
    """Whether exceedances are scored."""
    daily: str | None = None

    def files(self, data: Path) -> tuple[Path, Path]:
        folder = data / self.folder
        return folder / "grid.nc", next(folder.glob("obs.csv*"))


REAL = (
    DataSet(
        "Friuli O3",
        "friuli_forecast_o3",
        Trial("2017-02-25"),
        (Trial("2016-09-21", "2016-12-14", 7), Trial("2016-12-14", "2017-03-08", 15)),
        peaks=True,
        daily="mda8-eu",
    ),
    DataSet(
        "Europe NO2",
        "europe_monarch_no2",
        Trial("2018-09-01"),
        (Trial("2018-03-15", "2018-06-14", 7), Trial("2018-06-14", "2018-09-13", 15)),
    ),
    DataSet(
        "Eastern US O3",
        "eastus_cmaq_o3",
        Trial("2005-08-31"),
        (Trial("2005-08-02", "2005-08-29"), Trial("2005-09-14")),
        peaks=True,
    ),
    DataSet(
        "Washington PM2.5",
        "washington_wrfchem_pm25",
        Trial("2012-09-21"),
        (Trial("2012-08-13", "2012-09-18"), Trial("2012-10-07")),
    ),
)

SIMULATED = DataSet(
    "Simulated O3",
    str(Path(__file__).parents[2] / "sample_data"),
    Trial("2024-07-31"),
    (Trial("2024-06-25", "2024-07-20", 7), Trial("2024-07-12", "2024-08-05", 15)),
)
