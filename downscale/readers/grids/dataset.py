"""One view of a NetCDF file and of an xarray object, so that everything else is written once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError
from downscale.readers.netcdf import LOCK, netcdf_members, open_netcdf


class Labelled:
    """Something with attributes, which are loaded when first wanted."""

    def __init__(self, load_attributes: Callable[[], Mapping[str, Any]]) -> None:
        self._load_attributes = load_attributes

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        return self._load_attributes()

    def text(self, *names: str) -> str:
        """The named attributes as one line of text without padding; empty if there are none."""
        return " ".join(" ".join(str(self.attributes.get(name, "")) for name in names).split())


class Variable(Labelled):
    """An array as it is stored, neither masked nor unpacked."""

    def __init__(
        self, name: str, dims: tuple[str, ...], array: Any, load_attributes: Callable[[], Mapping[str, Any]]
    ) -> None:
        super().__init__(load_attributes)
        self.name, self.dims, self.array = name, dims, array

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.array.shape, strict=True))

    @property
    def kind(self) -> str:
        """NumPy's letter for the type."""
        return getattr(self.array.dtype, "kind", "O")

    @property
    def compressed_chunks(self) -> dict[str, int]:
        """The size of a chunk along each dimension, if it is in a file and compressed."""
        filters = self.array.filters() if hasattr(self.array, "filters") else None
        compressed = any((filters or {}).values())
        return dict(zip(self.dims, self.array.chunking(), strict=True)) if compressed else {}

    def bypass_cache(self) -> None:
        """HDF5 reads whole rows of plain chunks several times faster without its cache."""
        chunked = hasattr(self.array, "chunking") and isinstance(self.array.chunking(), list)
        if chunked and not self.compressed_chunks:
            self.array.set_var_chunk_cache(0)

    def read(self, where: Mapping[str, int | slice] | None = None) -> Array:
        """The values at `where`, an index by dimension. The caller may change them."""
        key = tuple((where or {}).get(dim, slice(None)) for dim in self.dims)
        values = self.array[key or ...]
        return np.asarray(values) if isinstance(values, np.ndarray) else np.array(values)


class Dataset(Labelled):
    """Variables and global attributes. `label` names it in messages."""

    def __init__(
        self, label: str, variables: Iterable[Variable], load_attributes: Callable[[], Mapping[str, Any]]
    ) -> None:
        super().__init__(load_attributes)
        self.label = label
        self.variables = {variable.name: variable for variable in variables}


def arrange(values: Array, dims: tuple[str, ...], sizes: Mapping[str, int]) -> Array:
    """Spread `values`, which lie along `dims`, over the dimensions of `sizes` by name, and flatten them."""
    order = [dims.index(dim) for dim in sizes if dim in dims]
    lone = [axis for axis in range(len(dims)) if axis not in order]
    values = values.transpose(order + lone).reshape([n if dim in dims else 1 for dim, n in sizes.items()])
    return np.broadcast_to(values, tuple(sizes.values())).ravel()


@dataclass(frozen=True)
class FileSource:
    """A NetCDF file, or a `member` of a zip archive, as it was when first seen."""

    label: str
    path: Path
    member: str | None
    version: tuple[int, int]

    @contextmanager
    def open(self) -> Iterator[Dataset]:
        self._check_unchanged()
        with open_netcdf(self.path, self.member) as file:
            file.set_auto_scale(False)
            file.set_auto_chartostring(False)
            variables = (
                Variable(name, array.dimensions, array, partial(_file_attributes, array))
                for name, array in file.variables.items()
            )
            yield Dataset(self.label, variables, partial(_file_attributes, file))
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if _version(self.path) != self.version:
            raise InputError(f"{self.label} changed while it was read. Wait until it is completely written.")


@dataclass(frozen=True, eq=False)
class MemorySource:
    """An `xarray.Dataset`, decoded or not."""

    label: str
    data: Any

    @contextmanager
    def open(self) -> Iterator[Dataset]:
        variables = (
            Variable(str(name), array.dims, array, partial(_memory_attributes, array))
            for name, array in self.data.variables.items()
        )
        with LOCK:  # it may be a lazy view of a file
            yield Dataset(self.label, variables, lambda: self.data.attrs)


type Source = FileSource | MemorySource


def as_sources(items: Iterable[Any]) -> list[Source]:
    """Wrap paths and xarray objects. A file that is given twice, under any name, counts once."""
    sources: dict[object, Source] = {}
    for number, item in enumerate(items, start=1):
        if isinstance(item, str | PathLike):
            path = Path(item)
            for member in netcdf_members(path):
                label = f"{path} ({member})" if member else str(path)
                source = FileSource(label, path.absolute(), member, _version(path))
                sources.setdefault((path.resolve(), member), source)
        elif hasattr(item, "data_vars"):
            sources[id(item)] = MemorySource(f"dataset {number}", item)
        elif hasattr(item, "to_dataset"):
            name = item.name or item.attrs.get("standard_name", "value")
            sources[id(item)] = MemorySource(f"array {number}", item.to_dataset(name=name))
        else:
            raise InputError(f"A grid is a path or an xarray object, not a {type(item).__name__}.")
    return list(sources.values())


def _version(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _file_attributes(owner: Any) -> Mapping[str, Any]:
    return owner.__dict__


def _memory_attributes(array: Any) -> Mapping[str, Any]:
    """Decoding moves some attributes to `encoding`."""
    moved = {
        name: array.encoding[name]
        for name in ("bounds", "coordinates", "grid_mapping")
        if name in array.encoding
    }
    return {**moved, **array.attrs}
