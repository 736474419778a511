"""The encoding that the user's locale asks for."""

from __future__ import annotations

import contextlib
import os


def is_utf8() -> bool:
    """It is, unless the locale is set to C, to POSIX or to one that names another encoding.

    With no locale at all, as under cron or in a container, text is still most likely UTF-8.
    """
    name = os.environb.get(b"LC_ALL") or _given_ctype() or os.environb.get(b"LANG", b"")
    encoding = name.partition(b"@")[0].partition(b".")[2].lower()
    return name not in (b"C", b"POSIX") and encoding in (b"", b"utf-8", b"utf8")


def _given_ctype() -> bytes | None:
    """Python overwrites LC_CTYPE when it starts in the C locale (PEP 538), but Linux keeps it."""
    name = os.environb.get(b"LC_CTYPE")
    if name in (b"C.UTF-8", b"C.utf8", b"UTF-8"):
        with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
            settings = (each.partition(b"=") for each in file.read().split(b"\0"))
            return next((value for key, _, value in settings if key == b"LC_CTYPE"), None)
    return name
