"""Reads the `.npz` file that holds the arguments of one call."""

from __future__ import annotations

import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polyopt.api.tools.profile import saved
from polyopt.base.errors import InputError

# The last two are for a member that is encrypted, or packed by a method that Python lacks.
_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError)


def read_archive(file: str, parameters: Sequence[str]) -> dict[str, object]:
    """`arr_0` and so on go by position. What `polyopt run` saved as returned is passed over."""
    try:
        with Path(file).expanduser().open("rb") as raw, np.lib.npyio.NpzFile(raw) as archive:
            found = {name: saved(archive[name]) for name in archive}
    except (SyntaxError, tokenize.TokenError):  # NumPy reads each header as Python
        raise InputError(f"{file} has an array with a damaged header") from None
    except _DAMAGE as error:
        raise InputError(f"{file} is not an .npz file of numbers: {error}") from None
    unnamed = {f"arr_{at}": name for at, name in enumerate(parameters)}
    return {
        name if name in parameters else unnamed.get(name, name): value
        for name, value in found.items()
        if name in parameters or name.partition("_")[0] != "return"
    }
