"""The container: a DataTree with a JSON record, a format version and a checksum."""

import hashlib
import io
import json
import os
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pystanslab.errors import FileError
from pystanslab.report.files.atomic import as_path

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT, FORMAT_VERSION = "pystanslab zero test", 1
_LEAST_COMPRESSED = 10_000  # values


def write(file: BinaryIO, tree: "DataTree", record: dict[str, Any]) -> None:
    text = json.dumps(record, default=lambda x: np.asarray(x).tolist())
    tree.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, record=text)
    tree.attrs["sha256"] = _checksum(tree)
    for variable in tree["design"].variables.values():  # mostly small whole numbers
        if variable.size > _LEAST_COMPRESSED and variable.dtype.kind == "i":
            variable.encoding.update(zlib=True, complevel=1, shuffle=True)
    # In memory, since HDF5 does not survive a full disk.
    file.write(tree.to_netcdf(engine="h5netcdf"))


def read(path: str | os.PathLike[str]) -> tuple["DataTree", dict[str, Any]]:
    import xarray

    name = repr(str(path))
    try:
        content = as_path(path).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror}.") from error
    try:
        with xarray.open_datatree(io.BytesIO(content), engine="h5netcdf") as opened:
            tree = opened.load()
        is_ours, version = (
            tree.attrs.get("format") == FORMAT,
            int(tree.attrs.get("format_version", 0)),
        )
    except Exception as error:
        raise FileError(f"{name} is damaged, or is not a netCDF file: {error}") from error
    if not is_ours:
        raise FileError(f"{name} is not a result saved by pystanslab.")
    if version > FORMAT_VERSION:
        raise FileError(
            f"{name} has format version {version}, and this pystanslab reads up to "
            f"{FORMAT_VERSION}. It was saved by a newer one: upgrade pystanslab to open it."
        )
    if version < 1 or tree.attrs.get("sha256") != _checksum(tree):
        raise FileError(f"{name} is damaged or was edited: its checksum does not match.")
    tree.set_close(None)
    return tree, json.loads(tree.attrs["record"])


def _checksum(tree: "DataTree") -> str:
    """Of the content, so that it survives tools that only repack a file."""
    digest = hashlib.sha256(str(tree.attrs.get("record")).encode())
    for node in sorted(tree.subtree, key=lambda each: each.path):
        for name, variable in sorted(node.to_dataset(inherit=False).variables.items()):
            digest.update(json.dumps([node.path, name, variable.dims, variable.shape]).encode())
            if variable.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(variable.values, dtype="<f8").ravel().data)
            else:
                digest.update(json.dumps([str(each) for each in variable.values.flat]).encode())
    return digest.hexdigest()
