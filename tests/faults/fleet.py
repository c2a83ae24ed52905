"""Real servers on one database, kept running as a service manager would, and what can befall them."""

import os
import resource
import signal
import time
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread

from tests.support import commands
from tests.support.world import eventually

LEASE_SECONDS = 3
# Longer than PostgreSQL lets a silent server keep its locks.
_LONG_FREEZE_SECONDS = 35


class Member:
    """A `stepwell` command that is started again whenever it ends."""

    def __init__(self, env, log, *words):
        self.serving, self.deaths, self.log, self._closing = Event(), [], log, False
        self._start = partial(_start, env, words)
        self.process, self._errors = self._start()
        self._keeper = Thread(target=self._keep, daemon=True)
        self._keeper.start()

    def kill(self):
        self.serving.clear()
        self.process.kill()

    def close(self):
        self._closing = True
        while self._keeper.is_alive():
            self.kill()
            self._keeper.join(0.1)

    def _keep(self):
        while True:
            with self._errors, self.log.open("a", buffering=1) as log:
                for line in self._errors:
                    log.write(line)
                    if "is serving at" in line or "Taking the jobs" in line:
                        self.serving.set()
            status = self.process.wait()
            # One that starts while its database is away says so and ends, which is as it should be.
            if self.serving.is_set() and not self._closing and status != -signal.SIGKILL:
                self.deaths.append(f"A process ended by itself, with status {status}: {self.log}")
            self.serving.clear()
            if self._closing:
                return
            self.process, self._errors = self._start()


def _start(env, words):
    """Returns the process and its standard error, a pipe, which no limit on the size of files silences."""
    ours, theirs = os.pipe()
    with os.fdopen(theirs, "w") as errors:
        return commands.start(*words, env=env, stderr=errors), os.fdopen(ours)


def wait_for(members):
    for member in members:
        assert member.serving.wait(180), member.log.read_text()[-3000:]


@contextmanager
def full_disk(processes, room):
    """No file of these processes can be written past `room` bytes, so a write can fail midway."""

    def limit(size):
        for process in processes:
            with suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(room)
    try:
        yield
    finally:
        limit(resource.RLIM_INFINITY)


class Faults:
    """Each returns once its cause is gone, without waiting for the servers to get over it."""

    def __init__(self, members, cluster, random):
        self._members, self._cluster, self._random = members, cluster, random

    def plan(self, count):
        own = ["crash_postgres", "restart_postgres"] if self._cluster else ["fill_disk", "fill_disk"]
        deck = ["kill_one", "freeze", *own, "kill_all", "kill_one"] * 8 + ["freeze_for_long"]
        return self._random.sample((deck * count)[:count], count)

    def kill_one(self):
        self._one().kill()

    def kill_all(self):
        for member in self._members:
            member.kill()

    def freeze(self, at_least=LEASE_SECONDS + 1):
        pid = self._one().process.pid
        os.kill(pid, signal.SIGSTOP)
        time.sleep(at_least + self._random.random())
        os.kill(pid, signal.SIGCONT)

    def freeze_for_long(self):
        self.freeze(_LONG_FREEZE_SECONDS)

    def fill_disk(self):
        with full_disk([member.process for member in self._members], self._random.randrange(1_000_000)):
            self._linger()

    def crash_postgres(self, mode="immediate"):
        self._cluster.stop(mode)
        self._linger()
        self._cluster.start()

    def restart_postgres(self):
        self.crash_postgres("fast")

    def _linger(self):
        time.sleep(self._random.uniform(0.5, LEASE_SECONDS + 1))

    def _one(self):
        order = self._random.sample(self._members, len(self._members))
        return eventually(lambda: next((each for each in order if each.serving.is_set()), None), 180)
