"""The transcoders as Python functions, which return their whole output."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.transcode.codecs import Base64Decoder, Base64Encoder, Codec, Utf16
from polyopt.apps.transcode.transcoder import Transcoder
from polyopt.base.errors import TranscodingError

if TYPE_CHECKING:
    from polyopt.apps.io.sources import Source


def u8u16(
    source: Source, *, big_endian: bool = False, mode: str = "auto", threads: int | None = None
) -> bytes:
    """UTF-8 as UTF-16, with no byte order mark added.

    The source is a buffer, the path of a file, or a file that is open for reading bytes. Invalid
    input raises `TranscodingError`.
    """
    return _whole(Utf16(bool(big_endian)), source, Schedule(mode, threads))


def base64(
    source: Source,
    *,
    decode: bool = False,
    wrap: int = 76,
    mode: str = "auto",
    threads: int | None = None,
) -> bytes:
    """The source in base64, in lines of `wrap` letters unless that is 0; or else decoded from it.

    The source is a buffer, the path of a file, or a file that is open for reading bytes. Invalid
    input raises `TranscodingError`.
    """
    encoder = Base64Encoder(wrap)
    return _whole(Base64Decoder() if decode else encoder, source, Schedule(mode, threads))


def _whole(codec: Codec, source: Source, schedule: Schedule) -> bytes:
    output, transcoder = io.BytesIO(), Transcoder(codec, schedule)
    try:
        output.writelines(transcoder.run(transcoder.windows.of(source)))
    except TranscodingError as error:
        error.prefix = output.getvalue()
        raise
    return output.getvalue()
