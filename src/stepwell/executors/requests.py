"""One try of a call to a tool or model, with all that it needs while no transaction is open."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from stepwell.catalog.lookup import Agent, Tool
from stepwell.core.attachments import Attached, StoredFile, attached_at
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
    output_files: list[Attached] = field(default_factory=list)
    """The attachments of the output that `add_file` gave."""

    @contextmanager
    def open_file(self, file: StoredFile) -> Iterator[IO[bytes]]:
        """Lends a seekable copy of one of the `input_files`."""
        with store.on_disk(self.services, file) as path, path.open("rb") as copy:
            yield copy

    def add_file(self, name: str, content: IO[bytes]) -> JsonObject:
        """Stores a file that a tool gave, from where `content` stands, and gives the tool's output.

        It blocks, so call it outside the event loop. Raises Refusal for a file that is empty or too large.
        """
        file_id = self.services.write(lambda ctx: store.reserve(ctx, self.account_id, None, name))
        self.output_files.append(attached_at(("file",), store.fill(self.services, file_id, content)))
        return {"file": file_id}
