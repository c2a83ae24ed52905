"""Keeping the large files of an MCP reply out of memory.

MCP sends a file as a base64 string within JSON, which the SDK reads whole. So such a string is written to
disk as it arrives, and the SDK gets a short label in its place."""

import json
import re
from base64 import b64decode
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from secrets import token_hex
from tempfile import TemporaryFile
from typing import IO

import httpx2

from stepwell.core import limits
from stepwell.core.jsondata import Json, strings_in
from stepwell.outbound.failures import Failure
from stepwell.outbound.transport import too_large

MOST_BYTES = limits.FILE_BYTES * 3 // 2 + limits.REQUEST_BYTES
"""Of a whole reply: a file in base64, with room for escapes and for the rest."""
_OPENING = re.compile(rb'"(?:data|blob)" ?: ?"')
_LONGEST_OPENING = len(b'"data" : "')
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]+|\\u.{4}|\\[^u])*+")
# No output could hold a longer one.
_LONGEST_IN_MEMORY = limits.DOCUMENT_BYTES


class Blobs(ExitStack):
    """The strings that were taken out of one call's replies, until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._by_label: dict[str, IO[bytes]] = {}

    def taken_from(self, stream: httpx2.AsyncByteStream) -> httpx2.AsyncByteStream:
        return _Filtered(stream, self)

    def add(self) -> tuple[bytes, IO[bytes]]:
        label = token_hex(16)
        self._by_label[label] = self.enter_context(TemporaryFile())  # noqa: SIM115
        return label.encode(), self._by_label[label]

    def require_none_in(self, data: Json) -> None:
        """Fails if a string that was taken out is no file's content: it is too long for an output."""
        if self._by_label and any(text in self._by_label for _, text in strings_in(data)):
            raise Failure(str(too_large(limits.DOCUMENT_BYTES)), in_doubt=True)

    @contextmanager
    def decoded(self, content: str) -> Iterator[IO[bytes]]:
        """Lends the file that a string of base64, or its label, stands for."""
        with TemporaryFile() as file:
            try:
                _decode(self._by_label.get(content) or BytesIO(json.dumps(content)[1:-1].encode()), file)
            except ValueError:
                raise Failure("It answered with a file that is not valid base64.", in_doubt=True) from None
            yield file


def _decode(source: IO[bytes], target: IO[bytes]) -> None:
    """Decodes base64 that is written as the inside of a JSON string."""
    source.seek(0)
    raw, digits = b"", ""
    while piece := source.read(256 * limits.KIB):
        raw += piece
        whole = _WHOLE_ESCAPES.match(raw)
        assert whole is not None
        digits += "".join(json.loads(b'"%b"' % whole[0]).split())
        raw, end = raw[whole.end() :], len(digits) // 4 * 4
        target.write(b64decode(digits[:end], validate=True))
        digits = digits[end:]
    target.write(b64decode(digits + "=" * (-len(digits) % 4), validate=True))


class _Filtered(httpx2.AsyncByteStream):
    def __init__(self, inner: httpx2.AsyncByteStream, blobs: Blobs) -> None:
        self._inner, self._blobs = inner, blobs
        self._tail = b""
        """The last bytes that were passed on, in which an opening may have begun."""
        self._string: bytearray | None = None
        """What is in memory of a string that has been opened."""
        self._file: IO[bytes] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._inner:
            passed = b"".join(self._filter(chunk))
            if (size := size + len(passed)) > limits.REQUEST_BYTES:
                raise too_large(limits.REQUEST_BYTES)
            yield passed

    def _filter(self, chunk: bytes) -> Iterator[bytes]:
        text, at = self._tail + chunk, len(self._tail)
        searched = 0
        while at < len(text):
            if self._string is None:
                opening = _OPENING.search(text, searched)
                end = opening.end() if opening else len(text)
                yield text[at:end]
                self._string = bytearray() if opening else None
            else:
                quote = text.find(b'"', at)
                end = len(text) if quote < 0 else quote
                self._string += text[at:end]
                if self._file is None and len(self._string) > _LONGEST_IN_MEMORY:
                    label, self._file = self._blobs.add()
                    yield label
                if self._file:
                    self._file.write(self._string)
                    self._string.clear()
                if quote >= 0:
                    yield bytes(self._string)
                    self._string = self._file = None
            at = searched = end
        self._tail = b"" if self._string is not None else text[1 - _LONGEST_OPENING :]

    async def aclose(self) -> None:
        await self._inner.aclose()
