"""One try of a call to a tool or model, with all that it needs while no transaction is open."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.attachments import StoredFile
from stepwell.core.errors import Path
from stepwell.core.jsondata import Json, JsonObject
from stepwell.files import store
from stepwell.operations.context import Services


@dataclass(frozen=True, repr=False)
class Request:
    services: Services
    account_id: str
    """The run's account, which gets the files of the answer."""
    callee: Tool | Agent
    given: Json
    """A tool's input, or an agent's prompt."""
    schema: JsonObject | None
    """What an agent's answer must fit."""
    seconds: float | None
    idempotency_key: str
    repeatable: bool
    is_last_try: bool
    input_files: Mapping[Path, StoredFile]
    """The attachments in the tool's input, by their place in it, such as `("pages", 0)`."""

    @contextmanager
    def open_file(self, file: StoredFile) -> Iterator[IO[bytes]]:
        """Lends a seekable copy of one of the `input_files`."""
        with store.on_disk(self.services, file) as path, path.open("rb") as copy:
            yield copy
