"""Starts `stepwell` commands, each in a process of its own.

Importing the code takes far longer than most commands, so they are forked from a process that has done only
that. A test of how the interpreter starts or ends asks for a `fresh` one.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import connection
from threading import Lock

from stepwell.cli import main

COMMAND = [sys.executable, "-m", "stepwell"]

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "stepwell.cli.serve",
        "stepwell.cli.stdio",
        "stepwell.cli.worker",
        "stepwell.effects.runner",
        "stepwell.executors.http_tools",
        "sqlalchemy.dialects.postgresql.psycopg",
        "psycopg",
        "uvloop",
        # A fork imports the script that started the tests, and this module.
        "pytest",
        __name__,
    ]
)
# Starting a process polls all the others, and of two threads that poll one, the second gets a wrong status.
_polling = Lock()


def start(*words, env, cwd=None, stdin=None, stdout=None, stderr=None, fresh=False):
    """Returns a `Popen` or its like. A stream is an open file, or None for that of the tests."""
    words = [*map(str, words)]
    if fresh:
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        return subprocess.Popen([*COMMAND, *words], env=env, cwd=cwd, **streams)
    return _Fork(words, env, cwd, (stdin, stdout, stderr))


class _Fork:
    def __init__(self, words, env, cwd, files):
        # A connection is how `multiprocessing` hands over a file descriptor.
        streams = {at: connection.Connection(os.dup(file.fileno())) for at, file in enumerate(files) if file}
        self._process = _CONTEXT.Process(target=_run, args=(words, env, cwd, streams), daemon=True)
        with _polling:
            self._process.start()
        for stream in streams.values():
            stream.close()
        self.pid = self._process.pid

    def poll(self):
        with _polling:
            return self._process.exitcode

    def wait(self):
        while (status := self.poll()) is None:
            connection.wait([self._process.sentinel])
        return status

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.wait()


def _run(words, env, cwd, streams):
    for number, stream in streams.items():
        os.dup2(stream.fileno(), number)
        stream.close()
    # Python's own objects would still take a pipe for the file that they were made on.
    for number, name, mode in ((0, "stdin", "r"), (1, "stdout", "w")):
        if number in streams:
            setattr(sys, name, open(number, mode, buffering=1, closefd=False))  # noqa: SIM115
    if cwd:
        os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["stepwell", *words]
    main()
