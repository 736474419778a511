"""What the parts need besides polyopt. Each peer gives its version, or says how to get it."""

import os
import re
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

PROSE = [
    f"text/{name}.txt" for name in ("sherlock", "subtitles-en", "subtitles-ru", "subtitles-zh")
]
CLANG = "clang-19"

# The command that prints a peer's version, and where the peer is from. Others are from PyPI.
PROGRAMS = {
    "gcc": (["gcc", "-dumpfullversion"], "Debian's gcc"),
    "clang": (
        # This links only if Polly and OpenMP are there too.
        [CLANG, "-v", "-fopenmp", "-mllvm", "-polly", "-shared", "-xc", os.devnull],
        "Debian's clang-19 and libomp-19-dev",
    ),
    "ripgrep": (["rg", "--version"], "conda-forge's or Debian's ripgrep"),
    "GNU grep": (["grep", "--version"], "Debian's grep"),
    "iconv": (["iconv", "--version"], "Debian's libc-bin"),
    "GNU base64": (["base64", "--version"], "Debian's coreutils"),
    "simdutf": (
        ["pkg-config", "--modversion", "simdutf"],
        "conda-forge's simdutf, with its lib/pkgconfig in PKG_CONFIG_PATH",
    ),
}


class MissingError(Exception):
    pass


def version(peer: str) -> str:
    if peer not in PROGRAMS:
        try:
            return metadata.version(peer)
        except metadata.PackageNotFoundError:
            raise MissingError(f'{peer}: pip install ".[bench,packages]"') from None
    command, source = PROGRAMS[peer]
    try:
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(command, capture_output=True, check=True, cwd=folder)
    except (OSError, subprocess.CalledProcessError):
        raise MissingError(f"{peer}: install {source}") from None
    return re.search(rb"\d+(\.\d+)+", done.stderr + done.stdout)[0].decode()


def data(name: str) -> Path:
    if not (folder := os.environ.get("POLYOPT_DATA")):
        raise MissingError("the data: set POLYOPT_DATA to their folder (see docs/performance.md)")
    if not (path := Path(folder, name)).is_file():
        raise MissingError(f"{path}: docs/performance.md says where it comes from")
    return path


def scratch_file(name: str, content: bytes) -> Path:
    """It is on the disk on return, so that writing it takes nothing from what is timed next."""
    path = Path(tempfile.gettempdir(), name)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    return path


def prose(size: int, names: list[str] = PROSE) -> bytes:
    """The files, repeated to that size and cut at the end of a line."""
    text = b"".join(data(name).read_bytes() for name in names)
    whole, rest = divmod(size, len(text))
    return b"".join([*[text] * whole, text[: text.rfind(b"\n", 0, rest) + 1]])
