import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from downscale.errors import OptionError
from downscale.methods.table import METHODS, choose, load


def test_settings_are_parsed_and_the_label_is_kept_as_typed():
    choice = choose("PFC: components=1, Size=2")
    assert (choice.label, choice.name) == ("PFC: components=1, Size=2", "pfc")
    assert choice.settings == {"components": 1, "size": 2}


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("rige", "Did you mean 'ridge'"),
        ("pcr:component=3", "no key 'component'. Did you mean 'components'"),
        ("raw:x=1", "It takes none"),
        ("pcr:3", "key=value"),
        ("ridge:lambda=0,5", "decimal point"),
        ("pls:components=0", "components is '0'; expected"),
        ("pls:components=1,components=2", "set twice"),
    ],
)
def test_a_bad_spelling_is_explained(label, message):
    with pytest.raises(OptionError, match=message):
        choose(label)


KEYS = [f"{name}:{key}=" for name in METHODS for key in load(name).keys]
VALUES = (
    st.text(max_size=8) | st.floats().map(str) | st.integers().map(str) | st.text("01.-e_=,:²", max_size=6)
)


@settings(max_examples=400)
@given(start=st.sampled_from([*KEYS, ""]), value=VALUES)
def test_no_spelling_crashes_or_gives_a_number_that_is_not_finite(start, value):
    with suppress(OptionError):
        numbers = [v for v in choose(start + value).settings.values() if isinstance(v, float)]
        assert all(map(math.isfinite, numbers))
