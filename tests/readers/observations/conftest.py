import pytest

from downscale.readers.observations import read_observations


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file and return its path."""

    def write(content, name="obs.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Read each content as a file of observations. `stations` is the text of a station table."""

    def read(*contents, stations=None, **options):
        paths = [write(content, f"obs{at or ''}.csv") for at, content in enumerate(contents)]
        return read_observations(paths, stations=stations and write(stations, "sites.csv"), **options)

    return read
