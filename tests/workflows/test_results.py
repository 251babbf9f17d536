"""A result can come back from a pool of processes, or be cached on disk."""

import pickle

import pytest
from pandas.testing import assert_frame_equal

import downscale
from tests.world import day, make_world

WORLD = make_world(24)


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize("command", ["fit", "run", "predict", "evaluate", "pca", "pair"])
def test_a_result_survives_pickling(command, written, tmp_path):
    grid, obs = WORLD.write(tmp_path)
    options = {
        "run": {"method": "linear", "until": day(22)},
        "predict": {"issued": day(22)},
        "evaluate": {"method": "linear", "daily": "mean"},
    }.get(command, {})
    if command == "predict":
        options["model"] = downscale.fit(grid, obs, method="linear", until=day(22))
    if written:
        options["out"] = tmp_path / ("out.csv" if command in ("predict", "pair") else "out")
    result = getattr(downscale, command)(grid, None if command == "pca" else obs, jobs=2, **options)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.tables == result.tables != []
    for name in result.tables:
        assert_frame_equal(getattr(copy, name), getattr(result, name))
