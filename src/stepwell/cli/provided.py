"""`--command`: an agent or a tool that a command of the operator's provides while this process lives."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from stepwell.app import App
from stepwell.catalog.documents import AgentDocument, ToolDocument
from stepwell.catalog.lookup import Agent, Provided, Tool
from stepwell.cli.connection import InProcess
from stepwell.cli.job_runner import JobRunner, require_program
from stepwell.core.caller import ADMIN, Caller
from stepwell.core.errors import Refusal
from stepwell.core.ids import new_id
from stepwell.core.jsondata import sha256
from stepwell.core.shapes import parse
from stepwell.executors.jobs import providing

# Judges only read, so several can work at once. Two runs of the tests in one folder would disturb each other.
_AGENTS_AT_ONCE = 4
_CAPTURED = {
    "type": "object",
    "required": ["exit_code", "output"],
    "properties": {"exit_code": {"type": "integer"}, "output": {"type": "string"}},
}


@Parameter(name="*", group=Group("Commands that check", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Commands:
    command: list[str] | None = None
    """agent:ID=COMMAND or tool:ID=COMMAND, which then runs in this folder. Repeat it for more."""
    command_timeout: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=86_400))] = 600
    """How many seconds such a command may take."""

    @contextmanager
    def provided(self, app: App, operator: Caller, *, own_runs_only: bool) -> Iterator[None]:
        """Provides the commands for the operator's account, and does their jobs until the block ends."""
        provided = app.services.shared(Provided)
        callees = [self._callee(each, operator) for each in self.command or ()]
        if len({callee.provider.name for callee, _ in callees if callee.provider}) < len(callees):
            raise Refusal("VALIDATION_ERROR", "Two --command flags name the same id. Keep one.")
        provided.runs = set() if own_runs_only and callees else None
        with ExitStack() as running:
            for callee, command in callees:
                if isinstance(callee, Tool):
                    provided.tools[operator.account_id, callee.id] = callee
                    provided.folder = f"{Path.cwd().name} ({sha256(Path.cwd().as_uri())[-8:]})"
                    target, at_once = {"tool_id": callee.id}, 1
                else:
                    provided.agents[operator.account_id, callee.id] = callee
                    target, at_once = {"agent_id": callee.id}, _AGENTS_AT_ONCE
                assert callee.provider is not None
                running.enter_context(providing(app.services, callee.provider))
                runner = JobRunner(InProcess(app, callee.provider), command, capture=isinstance(callee, Tool))
                threading.Thread(target=runner.work, args=(target, at_once), daemon=True).start()
                running.callback(runner.stop)
            yield

    def _callee(self, flag: str, operator: Caller) -> tuple[Tool | Agent, list[str]]:
        name, _, line = flag.partition("=")
        try:
            command = shlex.split(line)
        except ValueError:
            command = []
        if not command or not (name := name.strip()).startswith(("agent:", "tool:")):
            advice = "Write --command 'agent:judge=claude -p' or --command 'tool:tests=pytest -q'."
            raise Refusal("VALIDATION_ERROR", f"--command {flag} is not an id, = and a command. {advice}")
        require_program(command)
        provider = replace(operator, id=new_id(), name=f"command {name}")
        shared = {"workers": {"roles": [ADMIN]}, "timeout": f"PT{self.command_timeout}S"}
        if name.startswith("agent:"):
            written = {"id": name.removeprefix("agent:"), "description": f"Answers by running {command[0]}"}
            agent = parse(AgentDocument, {**written, **shared}, "--command")
            return Agent(agent.id, operator.account_id, agent, provider=provider), command
        schemas = {"input_schema": {"type": "object"}, "output_schema": _CAPTURED}
        harmless = {"for_checks": True, "idempotent": True}
        written = {"id": name, "job": f"Run {command[0]}"}
        tool = parse(ToolDocument, {**written, **shared, **schemas, **harmless}, "--command")
        return Tool(tool.id, "own", operator.account_id, tool, provider=provider), command


COMMANDS = Commands()
