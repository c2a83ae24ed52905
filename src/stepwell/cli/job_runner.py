"""Takes the jobs of one tool or agent, and runs a command for each."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from stepwell.cli.connection import InProcess, Remote, Unreachable
from stepwell.cli.options import note
from stepwell.core import limits
from stepwell.core.attachments import safe_name
from stepwell.core.errors import Refusal, sendable
from stepwell.core.ids import new_id
from stepwell.core.jsondata import JsonObject, dumps, size

T = TypeVar("T")
WAIT_SECONDS = 20
RENEWALS_PER_LEASE = 4
_PAUSE_SECONDS = 1
_END_OF_STDERR = 2000
_MOST_STDERR = 1024 * limits.MIB
_CAPTURED_BYTES = 16 * limits.KIB


def require_program(command: Sequence[str]) -> None:
    if shutil.which(command[0]) is None:
        raise Refusal("VALIDATION_ERROR", f"{command[0]} was not found, or is not executable.")


class _Stopped(Exception):
    """The worker is stopping. The server deals with the job when its lease ends."""


class JobRunner:
    def __init__(self, server: InProcess | Remote, command: Sequence[str], capture: bool) -> None:
        self._server = server
        self._command = command
        self._capture = capture
        self._stopping = threading.Event()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._reachable = True

    def work(self, target: JsonObject, concurrency: int) -> None:
        """Does jobs until stopped. One loop takes them, so an idle worker makes one waiting call."""
        slots, wait_seconds = threading.Semaphore(concurrency), 0
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                while slots.acquire() and not self._stopping.is_set():
                    job = self._take({**target, "wait_seconds": wait_seconds})
                    if not wait_seconds:
                        note(f"Taking the jobs of {next(iter(target.values()))}.")
                        wait_seconds = WAIT_SECONDS
                    if job["job_id"] is None:
                        slots.release()
                    else:
                        pool.submit(self._do, job).add_done_callback(lambda _: slots.release())
            except _Stopped:
                return
            finally:
                self._stopping.set()

    def stop(self) -> None:
        """Ends the commands that are running, from another thread than the one that works."""
        self._stopping.set()
        for process in list(self._running):
            _kill(process)

    def _take(self, arguments: JsonObject) -> JsonObject:
        try:
            return self._insist("take_job", arguments)
        except Refusal as refusal:
            if refusal.code != "IDEMPOTENT_RESOURCE_GONE":
                raise
            return {"job_id": None}

    def _do(self, job: JsonObject) -> None:
        name = f"Job {job['job_id']}"
        try:
            try:
                with tempfile.TemporaryDirectory(prefix="stepwell-", ignore_cleanup_errors=True) as folder:
                    self._fetch_files(job, Path(folder))
                    answer = self._run(job, folder)
            except OSError as error:
                answer = {"error": f"The worker could not run its command: {error}"}
            if size(answer) > limits.REQUEST_BYTES - limits.KIB:
                answer = {
                    "error": "The command's output is larger than 4 MiB once it is escaped as JSON.",
                    "in_doubt": True,
                }
            finished = self._insist("finish_job", {"job_id": job["job_id"], **answer})
            if not (finished["admitted"] or finished.get("checking")):
                note(f"{name}: {answer.get('error', 'its output was refused. The run shows why.')}")
        except Refusal as refusal:
            note(f"{name} is no longer this worker's. {refusal}")
        except _Stopped:
            note(f"{name} was stopped. It goes to another worker if it may be repeated.")

    def _fetch_files(self, job: JsonObject, folder: Path) -> None:
        """Saves the job's files under their ids, and keeps its lease from ending meanwhile."""

        def fetch(file_id: str) -> Mapping[str, str]:
            with (folder / safe_name(file_id)).open("wb") as out:
                return self._server.download("download_file", {"file_id": file_id}, out)

        for file in job.get("files", ()):
            self._until_answered(partial(fetch, file["file_id"]))
            self._insist("extend_job", {"job_id": job["job_id"]})

    def _run(self, job: JsonObject, folder: str) -> JsonObject:
        """Runs the command. Files stand in for pipes, so that no side waits for the other to read."""
        # The command may be an agent reading untrusted text, so it gets none of our credentials.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPWELL_")}
        environment["STEPWELL_IDEMPOTENCY_KEY"] = job["idempotency_key"]
        environment["STEPWELL_FILES"] = folder
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write((job["prompt"] if "prompt" in job else dumps(job["input"]) + "\n").encode())
            given.seek(0)
            process = subprocess.Popen(
                self._command,
                stdin=given,
                stdout=err if self._capture else out,
                stderr=err,
                env=environment,
                start_new_session=True,
            )
            self._running.add(process)
            try:
                fault = self._watch(job, process, out, err)
            finally:
                _kill(process)
                self._running.discard(process)
            if fault is None and self._capture:
                printed = sendable(_end_of(err, _CAPTURED_BYTES).decode(errors="replace"))
                return {"output": {"exit_code": process.returncode, "output": printed}}
            # Only an exit status above 0 says that the work was not done.
            in_doubt = fault is not None or process.returncode <= 0
            if fault is None and process.returncode == 0:
                try:
                    return {"text": sendable(_end_of(out, limits.DOCUMENT_BYTES).decode())}
                except UnicodeDecodeError:
                    fault = "The command's output is not UTF-8. Have it print UTF-8."
            fault = fault or f"The command exited with status {process.returncode}."
            said = sendable(_end_of(err, _END_OF_STDERR).decode(errors="replace"))
            return {"error": f"{fault} {said}".strip(), "in_doubt": in_doubt}

    def _watch(
        self, job: JsonObject, process: subprocess.Popen[bytes], out: IO[bytes], err: IO[bytes]
    ) -> str | None:
        """Renews the lease until the command ends. Gives the limit that it passed, if any."""
        # A wait with a timeout polls, which would notice the end up to 50 ms late.
        waiter, began = threading.Thread(target=process.wait, daemon=True), time.monotonic()
        waiter.start()
        every, renewed = job["lease_seconds"] / RENEWALS_PER_LEASE, began
        while True:
            waiter.join(min(every, 0.2))
            done = not waiter.is_alive()
            if _size(out) > limits.DOCUMENT_BYTES or _size(err) > _MOST_STDERR:
                return "The command printed more than its limit: 1 MiB of output, or 1 GiB of errors."
            # A service manager signals the command too, which is not the job's failure.
            if self._stopping.is_set() and process.returncode != 0:
                raise _Stopped
            if done:
                return None
            if job["timeout_seconds"] and time.monotonic() - began > job["timeout_seconds"]:
                return f"The command did not end within its timeout of {job['timeout_seconds']:g} s."
            extend = partial(self._call, "extend_job", {"job_id": job["job_id"]})
            if time.monotonic() - renewed >= every and self._try(extend):
                renewed = time.monotonic()

    def _insist(self, operation: str, arguments: JsonObject) -> JsonObject:
        """Calls until it is answered, with one idempotency key, so that a lost reply loses no job."""
        return self._until_answered(
            partial(self._call, operation, {**arguments, "idempotency_key": new_id()})
        )

    def _until_answered(self, call: Callable[[], T]) -> T:
        while (result := self._try(call)) is None:
            if self._stopping.wait(_PAUSE_SECONDS):
                raise _Stopped
        return result

    def _call(self, operation: str, arguments: JsonObject) -> JsonObject:
        if isinstance(self._server, InProcess):
            return asyncio.run(self._server.app.invoker.call(self._server.caller, operation, arguments))
        return self._server.call(operation, arguments)

    def _try(self, call: Callable[[], T]) -> T | None:
        """Makes a call, or returns None if the server cannot answer just now."""
        try:
            result = call()
        except (Unreachable, Refusal) as error:
            if isinstance(error, Refusal) and error.code not in ("INTERNAL", "RATE_LIMITED"):
                raise
            if self._reachable:
                note(f"{error} Trying again until it answers.")
            self._reachable = False
            return None
        self._reachable = True
        return result


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kills a process and whatever it started, unless it has ended by itself."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
        process.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _end_of(file: IO[bytes], most: int) -> bytes:
    file.seek(max(_size(file) - most, 0))
    return file.read(most).strip()
