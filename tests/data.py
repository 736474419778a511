"""Public data sets that are not in the repository. `POLYOPT_DATA` names their folder."""

import os
from pathlib import Path

import pytest


def data_file(name):
    """Skips the test if there is no such file."""
    folder = os.environ.get("POLYOPT_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"needs {name} under POLYOPT_DATA")
    return Path(folder, name)
