"""The part of a cache key that stands for the compiler itself."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import sys
from pathlib import Path

import llvmlite

from polyopt.base.version import VERSION


@functools.cache
def identity() -> str:
    """Changes whenever the compiler may have, even between two commits of one version."""
    root = Path(__file__).parents[1]
    files = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for name in names:
            if name.endswith((".py", ".ll")) and not name.startswith("."):
                status = os.stat(os.path.join(folder, name))
                files.append((folder, name, status.st_size, status.st_mtime_ns))
    versions = (VERSION, llvmlite.__version__, sys.version_info[:2], _unicode_edition())
    return hashlib.sha256(ascii((versions, sorted(files))).encode()).hexdigest()


def _unicode_edition() -> str:
    """Changes with the package that has Unicode's tables, which is too slow to import for this."""
    spec = importlib.util.find_spec("regex")
    return ascii((spec.origin, os.stat(spec.origin).st_mtime_ns) if spec and spec.origin else None)
