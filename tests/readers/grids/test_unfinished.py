"""Records that are there but not ready: the hours after a cold start, and a file that is half written."""

import numpy as np
import pytest

from downscale.readers.grids import describe_grid
from tests.readers.grids.writing import cf, select, values_of, wrf, write


def cold_start():
    """Ozone in ppm that blows in from the last row, fills the domain, and is then titrated at night."""
    values = np.full((6, 2, 4, 5), 0.03, np.float32)
    values[0], values[1], values[2, :, :2], values[4, :, :3] = 1e-16, 1e-9, 1e-7, 1e-6
    return values


def missing(grid):
    return np.isnan(values_of(grid)).all(axis=1).tolist()


@pytest.mark.parametrize("frames", [1, 2, 6])
def test_ozone_is_missing_until_it_has_filled_the_domain(tmp_path, caplog, frames):
    paths = [
        write(tmp_path / str(9 - at), wrf(range(at, at + frames), cold_start()[at : at + frames]))
        for at in range(0, 6, frames)
    ]
    assert missing(select(*paths)) == [True, True, True, False, False, False]
    assert "still near zero after a cold start" in caplog.text


def test_spin_up_is_found_where_the_first_record_yields_to_the_previous_file(tmp_path):
    paths = write(tmp_path / "a", wrf([0, 1])), write(tmp_path / "b", wrf(range(1, 7), cold_start()))
    assert missing(select(*paths)) == [False, False, True, True, False, False, False]
    assert describe_grid(paths[1]).details["blank_records"] == 3


def test_low_ozone_without_a_cold_start_is_kept(tmp_path):
    assert not any(missing(select(write(tmp_path / "a", wrf(range(5), cold_start()[1:])))))


def test_a_plume_may_leave_most_cells_clean(tmp_path):
    path = write(tmp_path / "a", cf(range(6), cold_start()[:, 0], name="so2", units="ppm"))
    assert missing(select(path, name="so2")) == [True] + [False] * 5


@pytest.mark.parametrize("unlimited", [None, "time"])
def test_zeros_from_any_byte_on_never_become_values(tmp_path, unlimited):
    values = np.full((6, 4, 5), 32, np.float32)
    whole = write(tmp_path / "a", cf(range(1, 7), values), None, "NETCDF3_CLASSIC", unlimited).read_bytes()
    for unwritten in range(100, 300, 12):
        (path := tmp_path / str(unwritten)).write_bytes(whole[:-unwritten] + bytes(unwritten))
        found = values_of(select(path))
        assert set(found[~np.isnan(found)]) == {32}


@pytest.mark.parametrize(
    ("lengths", "warns"),
    [((25, 25, 10), True), ((25, 25, 25), False), ((25, 10), False), ((6, 72, 72, 6), False)],
)
def test_a_newest_file_that_is_still_growing_is_named(tmp_path, caplog, lengths, warns):
    paths = [
        write(tmp_path / f"run{9 - day}", cf(range(24 * day, 24 * day + length)))
        for day, length in enumerate(lengths)
    ]
    select(*paths)
    assert (f"{paths[-1]}: it has fewer records" in caplog.text) == warns
