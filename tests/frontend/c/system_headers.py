"""Asks gcc which macros each system header defines. Run it to write `system_macros.txt` again."""

import functools
import re
import subprocess
import textwrap
from collections import defaultdict

from polyopt.frontend.c import predefined, system_macros

C = """assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal
    stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads
    time wchar wctype alloca dirent dlfcn endian err fcntl features getopt libgen malloc memory omp
    pthread sched semaphore strings unistd sys/file sys/ioctl sys/mman sys/param sys/resource
    sys/select sys/socket sys/stat sys/sysinfo sys/time sys/timeb sys/times sys/types sys/utsname
    sys/wait arpa/inet netinet/in linux/limits xmmintrin emmintrin
    immintrin x86intrin"""
CPP = """algorithm array atomic bitset chrono complex deque exception filesystem fstream functional
    future iomanip ios iostream istream iterator limits list map memory mutex new numeric optional
    ostream queue random set sstream stack stdexcept string string_view thread tuple type_traits
    unordered_map unordered_set utility valarray vector cassert cctype cerrno cfenv cfloat cinttypes
    climits clocale cmath csetjmp csignal cstdarg cstddef cstdint cstdio cstdlib cstring ctime
    cwchar cwctype bits/stdc++.h"""
HEADERS = [f"{name}.h" for name in C.split()]
FLAGS = {"least": ["-xc", "-D_POSIX_C_SOURCE=1"], "usual": ["-xc"], "gnu": ["-xc", "-D_GNU_SOURCE"]}
FLAGS |= {"posix": ["-xc", "-D_POSIX_C_SOURCE=200809L"], "c++": ["-xc++"]}


def definitions(text, *flags):
    command = ["gcc", "-E", "-dM", "-w", *flags, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@functools.cache
def defined(text, *flags):
    return frozenset(re.findall(r"^#define (\w+)", definitions(text, *flags), re.MULTILINE))


def added(header, edition):
    flags = FLAGS[edition]
    names = defined(f"#include <{header}>", *flags) - defined("", *flags)
    return {name for name in names if not predefined.UNSURE.fullmatch(name)}


def table():
    wanted = [(header, edition) for header in HEADERS for edition in FLAGS]
    wanted += [(header, "c++") for header in CPP.split()]
    sets = {f"{header}@{edition}": added(header, edition) for header, edition in wanted}
    users, shared = defaultdict(list), defaultdict(set)
    for key, names in sets.items():
        for name in sorted(names):
            users[name].append(key)
    for name, keys in users.items():
        shared[tuple(keys)].add(name)
    sets = {f"@{at}": x for at, x in enumerate(shared.values()) if len(x) > 2} | sets
    done = []
    for key in sorted(sets, key=lambda each: len(sets[each])):
        parts, rest = [], sets[key]
        for other in reversed(done):
            if sets[other] <= sets[key] and len(sets[other] & rest) > 1:
                parts.append(other)
                rest = rest - sets[other]
        done.append(key)
        words = " ".join([key, *parts, *sorted(rest)])
        yield textwrap.fill(words, 100, subsequent_indent=" ", break_on_hyphens=False) + "\n"


if __name__ == "__main__":
    system_macros.TABLE.write_text("".join(table()))
