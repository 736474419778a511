"""The disk cache of compiled code. Whatever goes wrong with it is only a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from pathlib import Path

MOST_BYTES = 256 << 20
_SWEEPS = 64  # in the time that it takes to store that much

# The user may point the cache at a folder that holds other things, so only these are ever deleted.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.polyopt(\.[0-9a-f]{16})?")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("POLYOPT_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    import platformdirs  # slow to import

    return platformdirs.user_cache_path("polyopt", appauthor=False)


def load(key: str) -> bytes | None:
    path = _path(key)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, data):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # eviction goes by the time of last use
    return data


def store(key: str, data: bytes) -> None:
    path = _path(key)
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    checksum = _checksum(key, data)
    try:
        # Entries are run as code, so nobody else may write them.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.touch(mode=0o644, exist_ok=False)
        partial.write_bytes(checksum + data)
        partial.replace(path)
        # To look through a full cache takes longer than to compile a kernel, so lots are drawn.
        if int.from_bytes(checksum) % MOST_BYTES < _SWEEPS * len(data):
            _evict(path.parent)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()


def _path(key: str) -> Path:
    return folder() / f"{_checksum(key, b'').hex()}.polyopt"


def _checksum(key: str, data: bytes) -> bytes:
    """It covers the key, so that an intact entry under the wrong name is a miss too."""
    return hashlib.sha256(key.encode(errors="surrogatepass") + b"\0" + data).digest()


def _evict(directory: Path) -> None:
    """Delete the entries used longest ago, until the rest fit."""
    entries = []
    for name in filter(_OWN_FILE.fullmatch, os.listdir(directory)):
        with contextlib.suppress(FileNotFoundError):  # another process may be evicting too
            status = os.stat(directory / name)
            entries.append((status.st_mtime_ns, status.st_size, name))
    total = 0
    for _, size, name in sorted(entries, reverse=True):
        total += size
        if total > MOST_BYTES:
            (directory / name).unlink(missing_ok=True)
