"""The table of methods, and the `NAME:key=value,...` spelling that picks one."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module

from downscale.errors import OptionError, suggest
from downscale.methods.contract import Method, Settings

METHODS = {
    "auto": "auto:METHOD",
    "raw": "baselines:RAW",
    "persistence": "baselines:PERSISTENCE",
    "kalman": "baselines:KALMAN",
    "linear": "regression.linear:METHOD",
    "mlr": "regression.mlr:METHOD",
    "pcr": "regression.pcr:METHOD",
    "pfc": "regression.pfc:METHOD",
    "pls": "regression.pls:METHOD",
    "spls": "regression.spls:METHOD",
    "continuum": "regression.continuum:METHOD",
    "ridge": "regression.ridge:METHOD",
    "lasso": "regression.lasso:METHOD",
    "power": "regression.power:METHOD",
}
"""Where each method lives. It is imported when it is first used."""


@cache
def load(name: str) -> Method:
    module, attribute = METHODS[name].split(":")
    return getattr(import_module(f"downscale.methods.{module}"), attribute)


@dataclass(frozen=True)
class Choice:
    """A method with the settings that the user fixed."""

    label: str
    """As it was typed."""
    name: str
    settings: Settings

    @property
    def method(self) -> Method:
        return load(self.name)


def choose(label: str) -> Choice:
    """Parse a spelling such as `pfc:components=1,size=1`."""
    name, _, rest = (part.strip().lower() for part in label.partition(":"))
    if name not in METHODS:
        raise OptionError(f"--method {label}: there is no method '{name}'. {suggest(name, METHODS)}")
    keys = load(name).keys
    settings = {}
    for pair in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise OptionError(
                f"--method {label}: found '{key}' where key=value was expected. "
                "Commas separate settings; numbers take a decimal point."
            )
        if key not in keys:
            advice = suggest(key, keys) if keys else "It takes none."
            raise OptionError(f"--method {label}: {name} has no key '{key}'. {advice}")
        if key in settings:
            raise OptionError(f"--method {label}: '{key}' is set twice. Keep one.")
        try:
            settings[key] = keys[key](value)
        except ValueError as problem:
            expected = str(problem).removeprefix("expected ")
            raise OptionError(f"--method {label}: {key} is '{value}'; expected {expected}.") from None
    return Choice(label, name, settings)
