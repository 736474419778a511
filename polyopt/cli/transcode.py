"""The commands `u8u16` and `base64`, which transcode a file or a pipe to stdout."""

from __future__ import annotations

import os
import select
import sys
from argparse import Namespace

from polyopt.apps.batch.schedule import MODES, Schedule
from polyopt.apps.io.descriptors import widen_pipe
from polyopt.apps.transcode.codecs import Base64Decoder, Base64Encoder, Codec, Utf16
from polyopt.base.errors import InputError, TranscodingError
from polyopt.cli.parsing import Commands, Parser

_ERRORS = "Invalid input is reported with its byte offset, after all that comes before is written."


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "u8u16",
        help="transcode UTF-8 to UTF-16",
        description=f"Transcode UTF-8 to UTF-16LE, with no byte order mark added. {_ERRORS}",
        example="polyopt u8u16 README.md > readme.utf16",
    )
    parser.add_argument("--big-endian", action="store_true", help="write UTF-16BE")
    _add_shared(parser)
    parser.set_defaults(run=lambda args: _transcode(args, Utf16(args.big_endian)))

    parser = commands.add_parser(
        "base64",
        help="encode or decode base64, as GNU's base64 does",
        description=f"Encode or decode base64. Decoding skips line ends, LF or CRLF. {_ERRORS}",
        example="polyopt base64 README.md | polyopt base64 -d",
    )
    parser.add_argument("-d", "--decode", action="store_true", help="decode")
    parser.add_argument(
        "-w",
        "--wrap",
        metavar="COLS",
        type=int,
        default=76,
        help="letters on a line, or 0 for no line ends; default: 76",
    )
    _add_shared(parser)
    parser.set_defaults(run=_base64)


def _add_shared(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", default="-", help="default: stdin")
    add = parser.add_argument_group("running").add_argument
    modes = f"{', '.join(MODES)}; default: auto"
    add("--pipeline", metavar="MODE", default="auto", help=modes)
    add("--threads", metavar="N", type=int, help="default: the usable cores")
    add("--segment", metavar="BYTES", type=int, help="what a kernel takes at a time")
    add("--block-bits", metavar="N", type=int, help="the width of a block of a bit stream")
    add("--profile", action="store_true", help="print each kernel's cycles per byte to stderr")


def _base64(args: Namespace) -> int:
    encoder = Base64Encoder(args.wrap)
    return _transcode(args, Base64Decoder() if args.decode else encoder)


def _transcode(args: Namespace, codec: Codec) -> int:
    from polyopt.apps.transcode.transcoder import Transcoder
    from polyopt.runtime.pipeline.profile import Profile

    piped = args.file == "-"
    name, schedule = (
        "stdin" if piped else args.file,
        Schedule(args.pipeline, args.threads, args.segment),
    )
    with open(0 if piped else args.file, "rb", buffering=0, closefd=not piped) as file:
        widen_pipe(1)
        transcoder = Transcoder(codec, schedule, block_bits=args.block_bits)
        profile = Profile(transcoder.graph) if args.profile else None
        try:
            for part in transcoder.run(transcoder.windows.descriptor(file.fileno()), profile):
                _write(part)
        except TranscodingError as error:
            raise InputError(f"{name}: {error}") from None
    if profile:
        print(profile.text(), file=sys.stderr)
    return 0


def _write(data: memoryview) -> None:
    while data:
        try:
            data = data[os.write(1, data) :]
        except BlockingIOError:  # whoever shares the descriptor has made it non-blocking
            select.select([], [1], [])
