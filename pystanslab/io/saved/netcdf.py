"""The container: a DataTree with a JSON record, a format version and a checksum."""

import hashlib
import io
import json
import os
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pystanslab.errors import FileError
from pystanslab.io.atomic import as_path
from pystanslab.io.saved.damage import as_damage, is_interruption, require

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT, FORMAT_VERSION = "pystanslab zero test", 2
# It follows the netCDF, where readers ignore it. HDF5 can hang on a damaged file, so it is
# checked first.
_SEAL, _DIGEST_BYTES = b"pystanslab sha256:", 32
_LEAST_COMPRESSED = 10_000  # values


def write(file: BinaryIO, tree: "DataTree", record: dict[str, Any]) -> None:
    text = json.dumps(record, default=lambda x: np.asarray(x).tolist())
    tree.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, record=text)
    for variable in tree["design"].variables.values():  # mostly small whole numbers
        if variable.size > _LEAST_COMPRESSED and variable.dtype.kind == "i":
            variable.encoding.update(zlib=True, complevel=1, shuffle=True)
    # In memory, since HDF5 does not survive a full disk.
    content = tree.to_netcdf(engine="h5netcdf")
    file.write(content)
    file.write(_SEAL + hashlib.sha256(content).digest())


def read(path: str | os.PathLike[str]) -> tuple["DataTree", dict[str, Any]]:
    import xarray

    name = repr(str(path))
    try:
        content = as_path(path).read_bytes()
    except OSError as error:
        if is_interruption(error):
            raise
        raise FileError(f"Cannot read {name}: {error.strerror}.") from error
    end = -len(_SEAL) - _DIGEST_BYTES
    is_sealed = content[end:-_DIGEST_BYTES] == _SEAL
    if is_sealed and hashlib.sha256(memoryview(content)[:end]).digest() != content[-_DIGEST_BYTES:]:
        raise FileError(f"{name} is damaged: its checksum does not match.")
    with (
        as_damage(f"{name} is damaged, or is not a netCDF file"),
        xarray.open_datatree(io.BytesIO(content), engine="h5netcdf", decode_times=False) as opened,
    ):
        tree = opened.load()
    if str(tree.attrs.get("format")) != FORMAT:
        raise FileError(f"{name} is not a result saved by pystanslab.")
    with as_damage(f"{name} is damaged"):
        version = tree.attrs["format_version"]
        require(isinstance(version, int | np.integer) and version > 0, "its format version")
    if version > FORMAT_VERSION:
        raise FileError(
            f"{name} has format version {version}, and this pystanslab reads up to "
            f"{FORMAT_VERSION}. It was saved by a newer one: upgrade pystanslab to open it."
        )
    if not is_sealed:
        raise FileError(f"{name} is damaged, or another program rewrote it: it has no checksum.")
    tree.set_close(None)
    with as_damage(f"{name} is damaged, for its record is not JSON"):
        return tree, json.loads(tree.attrs["record"])
