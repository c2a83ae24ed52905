"""Rate limits, counted by each process."""

import math
import time
from collections import OrderedDict
from threading import Lock

from stepwell.core.errors import Refusal
from stepwell.core.messages import Message

_REMEMBERED = 100_000


class RateLimit:
    """A token bucket for each name, holding a minute's worth. A rate of 0 is no limit."""

    def __init__(self, per_minute: int, what: str) -> None:
        self._per_minute = per_minute
        self._what = what
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = Lock()

    def spend(self, name: str) -> None:
        if not self._per_minute:
            return
        now, per_second = time.monotonic(), self._per_minute / 60
        with self._lock:
            tokens, then = self._buckets.pop(name, (self._per_minute, now))
            tokens = min(self._per_minute, tokens + (now - then) * per_second)
            self._buckets[name] = (tokens - 1 if tokens >= 1 else tokens, now)
            if len(self._buckets) > _REMEMBERED:
                self._buckets.popitem(last=False)
        if tokens < 1:
            seconds = math.ceil((1 - tokens) / per_second)
            message = Message(
                "operations.rate_limited",
                "The limit is {limit:,} {what} a minute. Try again in {seconds} s.",
                limit=self._per_minute,
                what=self._what,
                seconds=seconds,
            )
            raise Refusal("RATE_LIMITED", message, retry_after=seconds)
