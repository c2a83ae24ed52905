"""Real servers on a world's data, the command line, and the official MCP client made synchronous."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from threading import Thread

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from stepwell.server import http_server
from tests.support import commands
from tests.support.commands import COMMAND
from tests.support.world import eventually

_STREAMS = ("stdin", "stdout", "stderr")


def environment(world, more=None):
    """The world's settings as variables, and none of those of whoever runs the tests."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("STEPWELL_")}
    variables["STEPWELL_SEARCH_MODEL"] = "none"
    for field in fields(world.settings) if world else ():
        if (value := getattr(world.settings, field.name)) != field.default and field.name != "public_url":
            text = " ".join(value) if isinstance(value, tuple) else str(value)
            variables[f"STEPWELL_{field.name.upper()}"] = text
    return variables | {name: str(value) for name, value in (more or {}).items()}


def cli(world, *words, input="", env=None, cwd=None, fresh=False):
    """Runs a command on the world's data, or with None on no data but what the words name."""
    with ExitStack() as stack:
        files = {name: stack.enter_context(tempfile.TemporaryFile("w+")) for name in _STREAMS}
        files["stdin"].write(input)
        files["stdin"].seek(0)
        with commands.start(*words, env=environment(world, env), cwd=cwd, fresh=fresh, **files) as process:
            try:
                status = process.wait()
            finally:
                process.kill()
        for file in files.values():
            file.seek(0)
        done = subprocess.CompletedProcess(words, status, files["stdout"].read(), files["stderr"].read())
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Assistant:
    """The official client, which also holds each result to its tool's output schema."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def prompts(self, cursor=None):
        if isinstance(self.client, Client):
            return self.portal.call(partial(self.client.list_prompts, cursor=cursor))
        params = types.PaginatedRequestParams(cursor=cursor)
        return self.portal.call(partial(self.client.list_prompts, params=params))

    def prompt(self, name, /, **arguments):
        [message] = self.portal.call(self.client.get_prompt, name, arguments).messages
        return message.content.text

    def result(self, tool, arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def call(self, tool, /, **arguments):
        result = self.result(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def refused(self, tool, /, **arguments):
        result = self.result(tool, arguments)
        assert result.is_error, result.structured_content
        assert result.structured_content["error"]["code"] != "INTERNAL"
        return result.structured_content["error"]


@asynccontextmanager
async def _speaking(transport, version):
    if version is None:
        async with Client(transport) as client:
            yield client
        return
    async with transport as streams, ClientSession(*streams) as session:
        hello = types.InitializeRequestParams(
            protocol_version=version,
            capabilities=types.ClientCapabilities(),
            client_info=types.Implementation(name="tests", version="1"),
        )
        agreed = await session.send_request(types.InitializeRequest(params=hello), types.InitializeResult)
        assert agreed.protocol_version == version
        session.adopt(agreed)
        await session.send_notification(types.InitializedNotification())
        yield session


@contextmanager
def _assistant(transport, version):
    with start_blocking_portal() as portal, ExitStack() as stack:
        client = stack.enter_context(portal.wrap_async_context_manager(_speaking(transport, version)))
        try:
            yield Assistant(portal, client)
        finally:
            # Closed apart, or a failed assertion would come back inside an exception group.
            stack.close()


@asynccontextmanager
async def _over_http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def _over_fork(words, env, cwd):
    """The client can only start a program, so it starts one that relays to and from a forked command."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as ending:
        requests, replies = Path(folder, "requests"), Path(folder, "replies")
        os.mkfifo(requests), os.mkfifo(replies)
        relay = StdioServerParameters(
            command="sh", args=["-c", "cat replies & cat >requests; wait"], cwd=folder
        )
        async with stdio_client(relay, errlog=sys.__stderr__) as streams:
            with requests.open("rb") as stdin, replies.open("wb") as stdout:
                process = commands.start(*words, env=env, cwd=cwd, stdin=stdin, stdout=stdout)
            ending.enter_context(process)
            ending.callback(process.kill)
            yield streams


def stdio(world, *flags, version=None, cwd=None, fresh=False):
    """A context manager for an assistant on `stepwell mcp`."""
    words, env = ["mcp", *flags], environment(world)
    if not fresh:
        return _assistant(_over_fork(words, env, cwd), version)
    command = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *words], env=env, cwd=cwd)
    return _assistant(stdio_client(command, errlog=sys.__stderr__), version)


class Address:
    """Clients of a server. Each takes an actor or a secret, and is closed with the server."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.clients = ExitStack()

    def rest(self, actor=None):
        token = actor if actor is None or isinstance(actor, str) else actor.token("api")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx2.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False, verify=False
        )
        return self.clients.enter_context(client)

    def mcp(self, actor, all_tools=False, version=None, toolset=None):
        """`version` pins an older revision of the protocol, such as 2025-06-18."""
        token = actor if isinstance(actor, str) else actor.token("mcp")
        toolset = "all" if all_tools else toolset
        url = f"{self.url}/api/v1/mcp{f'?tools={toolset}' if toolset else ''}"
        return self.clients.enter_context(_assistant(_over_http(url, token), version))


@contextmanager
def serving(world, public_url=None):
    """A server on a thread of this process. Unless given, the world's public URL becomes its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = Address(listener.getsockname()[1])
        world.settings = replace(world.services.settings, public_url=public_url or address.url)
        world.services.settings = world.settings
        server = http_server(world.app)
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        assert eventually(lambda: server.started or not thread.is_alive(), every=0.002) and server.started
        try:
            with address.clients:
                yield address
        finally:
            server.should_exit = True
            thread.join()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ServerProcess(Address):
    """`stepwell serve`, which keeps its port from one start to the next."""

    def __init__(self, world, *flags, env=None, fresh=False):
        super().__init__(free_port())
        self.words, self.fresh = ["serve", "--port", self.port, *flags], fresh
        self.env = environment(world, env)
        self.output = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.process = None

    @property
    def log(self):
        return Path(self.output.name).read_text()

    def start(self):
        greetings = self.log.count("is serving at")
        self.process = commands.start(
            *self.words, env=self.env, stdout=self.output, stderr=self.output, fresh=self.fresh
        )
        eventually(
            lambda: self.log.count("is serving at") > greetings or self.process.poll() is not None, 120
        )
        assert self.process.poll() is None, self.log
        assert self.rest().get(f"{self.url}/healthz").is_success

    def stop(self):
        self.process.terminate()
        return self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *raised):
        with self.output:
            try:
                self.clients.close()
            finally:
                self.kill()


@pytest.fixture
def serve():
    """Ask for it after the world, so that the server stops first."""
    with ExitStack() as stack:
        yield lambda world, **more: stack.enter_context(serving(world, **more))


@pytest.fixture
def launch():
    with ExitStack() as stack:
        yield lambda world, *flags, **more: stack.enter_context(ServerProcess(world, *flags, **more))
