"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pystanslab.errors import FileError, OptionError, PystanslabError
from pystanslab.io.saved.damage import is_interruption


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"path must be a file name, not {type(path).__name__}.")
    if "\0" in str(path):
        raise OptionError("path must not hold a NUL character.")
    return Path(path).expanduser()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A bad path fails on entry, before the work whose output it is to hold."""
    target = Path(os.path.realpath(as_path(path)))
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError("it exists, and is not a writable file")
        with tempfile.TemporaryDirectory(prefix=".pystanslab", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if isinstance(error, PystanslabError) or is_interruption(error):
            raise
        raise FileError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error
