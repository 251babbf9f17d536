"""Options from the caller and from a config file, merged and parsed."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from downscale.errors import DownscaleError, InputError, OptionError, suggest
from downscale.options.declared import DECLARED, Options
from downscale.options.values import text


def gather(command: str, given: Mapping[str, Any]) -> Options:
    """Parse the options of `command`. Those `given` win over those of the file `given["config"]`."""
    given = {name: value for name, value in given.items() if value is not None}
    config = given.pop("config", None)
    known = [name for name, declared in DECLARED.items() if command in declared.commands]
    for name in given.keys() - known:
        raise OptionError(f"{command} has no option '{name}'. {suggest(name, known)}")

    parsed = {}
    if given.get("verbose"):
        given.setdefault("quiet", False)
    if config is not None:
        path = Path(config)
        for name, value in read_config(path).items():
            if name in known and name not in given:  # one file may serve several commands
                parsed[name] = _parse(name, value, path.parent, f"{path}: {_dashed(name)}", InputError)
    for name, value in given.items():
        parsed[name] = _parse(name, value, Path(), f"--{_dashed(name)}", OptionError)
    return Options(**parsed)


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's values by option name. Keys may be in any case, with dashes or underscores."""
    import tomllib

    from downscale.readers.text import read_text

    try:
        entries = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Write one `key = value` a line, text in straight quotes "
            "(single ones round a path with backslashes) and numbers with a decimal point."
        ) from None
    values: dict[str, Any] = {}
    for key, value in entries.items():
        name = key.strip().lstrip("-").lower().replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"{path}: found the table [{key}]. Put every option at the top level.")
        if name not in DECLARED:
            raise InputError(f"{path}: unknown key '{key}'. {suggest(_dashed(name), map(_dashed, DECLARED))}")
        if name in values:
            raise InputError(f"{path}: '{_dashed(name)}' is set twice. Keep one.")
        values[name] = value
    return values


def _dashed(name: str) -> str:
    return name.replace("_", "-")


def _parse(name: str, value: Any, folder: Path, origin: str, error: type[DownscaleError]) -> Any:
    declared = DECLARED[name]
    items = list(value) if declared.repeats and isinstance(value, list | tuple) else [value]
    parsed: list[Any] = []
    for item in items:
        try:
            if declared.parse is None:
                parsed += _sources(item, folder, expand=declared.repeats, objects=name != "out")
            elif name == "only":
                parsed.append(_id_or_file(item, folder))
            else:
                parsed.append(declared.parse(item))
        except ValueError as problem:
            ending = "" if str(problem).endswith("?") else "."
            raise error(f"{origin} is {str(item)[:80]!r}: {problem}{ending}") from None
    return tuple(parsed) if declared.repeats else parsed[0]


def _id_or_file(item: Any, folder: Path) -> str | Path:
    if isinstance(item, os.PathLike):
        return folder / item
    word = text(item)
    return folder / word if os.path.isfile(folder / word) else word  # noqa: PTH113 (never raises)


def _sources(item: Any, folder: Path, *, expand: bool, objects: bool) -> list[Any]:
    """The paths that `item` names, or the xarray, pandas or model object that it is."""
    if not isinstance(item, str | os.PathLike):
        if objects and type(item).__module__ not in ("builtins", "datetime"):
            return [item]
        raise ValueError("expected a path")
    if not str(item).strip() or "\0" in str(item):
        raise ValueError("expected a path")
    path = Path(os.path.expanduser(item))  # noqa: PTH111 (Path.expanduser raises without a home folder)
    return expand_glob(path, folder) if expand else [folder / path]


def expand_glob(pattern: Path, folder: Path = Path()) -> list[Path]:
    """The files that match `pattern` or are in it, sorted. A file of that very name is taken as it is."""
    if os.path.isdir(folder / pattern):  # noqa: PTH112 (never raises)
        return expand_glob(Path("*"), folder / pattern)
    if not glob.has_magic(str(pattern)) or os.path.lexists(folder / pattern):
        return [folder / pattern]
    matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207 (may be absolute)
    files = [folder / match for match in sorted(matches) if not (folder / match).is_dir()]
    if not files:
        raise InputError(f"{folder / pattern}: no file matches this pattern. Check the folder and the name.")
    return files
