"""The embedding model of a process, and the thread that loads it and embeds documents."""

import atexit
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from threading import Condition, Lock, Thread
from typing import TYPE_CHECKING

import numpy as np

from stepwell.core.text import words
from stepwell.search.keywords import Numbers
from stepwell.search.terms import is_vietnamese, split_identifiers

if TYPE_CHECKING:
    from stepwell.search.model import Model

log = logging.getLogger(__name__)

_RETRY_SECONDS = 300
_SHORT_QUEUE = 100
_SHORT_WAIT = 2.0


class Embedder:
    """Embeds texts. Nothing is loaded before `start`, so a short-lived command never pays for the model."""

    def __init__(self, source: str | None) -> None:
        self.model: Model | None = None
        self.unavailable_reason = "this server has no model for searching by meaning"
        """Why there is no model, while there is none."""
        self._source = source
        self._queue: deque[Callable[[], None]] = deque()
        self._changed = Condition()
        self._working = False
        self._load_at = float("inf")
        self._native_lock = Lock()
        self._exiting = False

    def start(self) -> None:
        if self._source is not None:
            self.unavailable_reason, self._load_at = "the model for searching by meaning is still loading", 0
            atexit.register(self._stop)
            self.wake()

    def enqueue(self, work: Callable[[], None]) -> None:
        """Runs `work` in the background once there is a model."""
        self._queue.append(work)
        self.wake()

    def wake(self) -> None:
        with self._changed:
            due = self._queue if self.model else time.monotonic() >= self._load_at
            if due and not self._working:
                self._working = True
                Thread(target=self._work, name="search", daemon=True).start()

    def wait_for_queue(self) -> None:
        """Waits a moment if little is left to embed, so a search right after a save is no worse."""
        with self._changed:
            if len(self._queue) <= _SHORT_QUEUE:
                self._changed.wait_for(lambda: not self._working, _SHORT_WAIT)

    def supports_language(self, query: str) -> bool:
        """Tells whether the model understands the query's language. None can of unaccented Vietnamese."""
        multilingual = self.model is not None and self.model.multilingual
        if is_vietnamese(query):
            return multilingual and not query.isascii()
        found = words(query)
        return multilingual or 2 * sum(word.isascii() for word in found) > len(found)

    def embed(self, text: str) -> Numbers | None:
        return self.model.embed(split_identifiers(text)) if self.model else None

    def embed_document(self, texts: Sequence[str]) -> Numbers | None:
        """Embeds a document. Its description counts twice, lest an odd name or many examples drown it."""
        name, description, *more = texts
        whole, core = self.embed(" ".join([f"{name}:", description, *more])), self.embed(description)
        return None if whole is None or core is None else (whole + core) / np.linalg.norm(whole + core)

    def _work(self) -> None:
        if self.model is None:
            self._load()
        while work := self._next():
            try:
                with self._native_lock:
                    work()
            except Exception:
                log.exception("A document could not be embedded")

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            if self.model and self._queue and not self._exiting:
                return self._queue.popleft()
            self._working = False
            self._changed.notify_all()
            return None

    def _load(self) -> None:
        try:
            with self._native_lock:
                from stepwell.search.model import Model, fetch
            files = fetch(str(self._source))
            with self._native_lock:
                self.model = Model(*files)
        except ImportError:
            self.unavailable_reason = "searching by meaning needs stepwell[semantic]"
            self._load_at = float("inf")
        except Exception as error:
            log.warning("Searching by keywords, as the model %s did not load: %s", self._source, error)
            self.unavailable_reason = "the model for searching by meaning could not be loaded"
            self._load_at = time.monotonic() + _RETRY_SECONDS

    def _stop(self) -> None:
        # A daemon thread that is inside the model's native code as Python exits aborts the process.
        self._exiting = True
        self._native_lock.acquire()
