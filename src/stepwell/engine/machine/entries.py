"""Every kind of entry in a run's history.

An entry is stored as JSON and hashed, so the order in which its writer gives the keys is part of the format.
Leave a new key out when it is empty.
"""

from datetime import datetime
from typing import Literal, NotRequired, TypeAlias, TypeVar, cast

from typing_extensions import TypedDict

from stepwell.core.attachments import Attached
from stepwell.core.clock import parse_time
from stepwell.core.jsondata import Json, JsonObject
from stepwell.engine.checks.verdicts import Ruling

Status = Literal["running", "completed", "failed", "cancelled"]
Origin = Literal[
    "input", "record", "tool", "event", "person", "ai", "replaced_tool", "through_assistant", "guest"
]
GUEST = "guest"
"""The channel of an answer that was given by a mailed link."""


class _Entry(TypedDict, total=False):
    """The keys that an entry gains as it is written, and then as it is chained."""

    seq: int
    at: str
    rules: int
    """The number of the rules that apply from this entry on."""
    files: list[Attached]
    """The attachments among its values, with paths that start at the entry."""
    halted: str
    """On an event: why the run failed as soon as it had taken it. See `bounds.py`."""
    previous: str | None
    hash: str


class Carried(TypedDict):
    """The entry of an earlier run with which an answer was first given."""

    run_id: str
    seq: int
    at: str
    signed: NotRequired[str]
    """The digest of its signature, if it had one."""


class Actor(TypedDict, total=False):
    """Who did something: a person's email, a service's name, or the id of a tool or agent."""

    by: str
    channel: str
    client: str | None
    on_behalf_of: str
    """The absent person as whose deputy they did it."""
    carried: Carried


class OfRound(TypedDict, total=False):
    """The round of the step that an entry is about, and its item if it has one. `about` adds them."""

    step_id: str
    round: int
    index: int


class Trigger(TypedDict, total=False):
    on: str
    depth: int
    chain: str
    """Is the same in all the runs that follow from one change, event or due time."""
    due: str
    event: str
    event_id: str
    by: str
    """Who made the change that set it off."""
    stopped: str
    """Why it could not fire. The run then fails at once, which is how that is seen."""


class Retry(TypedDict):
    run_id: str
    """The failed or cancelled run that this one tries again."""
    by: str


class Parent(OfRound):
    """The step of another run that started this one, and waits for it."""

    run_id: str
    starters: list[str]
    """All whom `not_by: [starter]` bars there."""


class Subject(TypedDict, total=False):
    record: JsonObject
    records: list[JsonObject]
    files: list[Attached]


_From = TypedDict("_From", {"from": str})


class Feedback(_From):
    output: Json
    problems: list[JsonObject]
    votes: NotRequired[list[JsonObject]]
    """Each voter and their answer, if it took several votes to send the step back."""
    previous: NotRequired[Json]


class Resumption(TypedDict, total=False):
    """What a step or an item keeps of a predecessor when it first opens."""

    since: str
    feedback: Feedback


class FirstRun(TypedDict):
    run_id: str
    at: str


class Continues(TypedDict):
    """A successor's predecessor, and what still counts of that one and of those before it."""

    run_id: str
    by: str
    first: FirstRun
    starters: list[str]
    redo: NotRequired[list[str]]
    """The steps that are done again, whatever came of them before."""
    barred: NotRequired[dict[str, list[str]]]
    """Whom `not_by` bars from each step."""
    resumed: NotRequired[dict[str, Resumption]]


# Events that move the run


class Started(_Entry, Actor):
    kind: Literal["started"]
    run_id: str
    workflow_id: str
    version_id: str
    record_ids: NotRequired[list[str]]
    trigger: NotRequired[Trigger]
    retry: NotRequired[Retry]
    continues: NotRequired[Continues]
    parent: NotRequired[Parent]
    absent: NotRequired[list[str]]
    """The judges and tools that the run's optional checks do without."""
    folder: NotRequired[str]
    """The project that it was started in, whose commands alone may be its tools."""
    input: NotRequired[JsonObject]


class Cancelled(_Entry, Actor):
    kind: Literal["cancelled"]
    reason: str | None
    continued_as: NotRequired[str]
    """The successor that it was moved to."""


class Aborted(_Entry):
    """The server could not go on with the run."""

    kind: Literal["aborted"]
    reason: str


class Admitted(_Entry, OfRound, Actor):
    kind: Literal["admitted"]
    replaced_tool: NotRequired[bool]
    event_id: NotRequired[str]
    behind: NotRequired[list[str]]
    """The people who answered the steps of the child that gave it."""
    origins: NotRequired[dict[str, list[Origin]]]
    """Where each value of a child's output comes from; under "", what else of its work is unconfirmed."""
    output: Json
    votes: NotRequired[list[int]]
    """The entries with the round's votes. Then the machine has written it, in the name of the last voter."""


class Failed(_Entry, OfRound, Actor):
    kind: Literal["failed"]
    behind: NotRequired[list[str]]
    problems: NotRequired[list[JsonObject]]
    reason: str


TimerKind = Literal["woke", "timed_out"]


class TimerRang(_Entry, OfRound):
    kind: TimerKind


# Notes, which are events that close no step


class AttemptFailed(_Entry, OfRound, Actor):
    kind: Literal["attempt_failed"]
    problems: list[JsonObject]
    reason: str
    in_doubt: NotRequired[bool]
    """The call may have had its effect."""


class Retried(_Entry, OfRound, Actor):
    kind: Literal["retried"]
    batch_id: NotRequired[str]


class Submitted(_Entry, OfRound, Actor):
    """An output began to wait for verdicts, or was refused by them. The output itself is not kept."""

    kind: Literal["submitted", "refused"]
    output_hash: str
    problems: NotRequired[list[JsonObject]]


class Verdict(_Entry, OfRound, Actor, Ruling):
    kind: Literal["verdict"]
    says: str
    question: str
    """The hash of what was asked, and of whom."""
    output_hash: str
    worker: NotRequired[str]
    repeats: NotRequired[int]
    """The entry with the judge's verdict on the same question, which was not put again."""


class WriteConflict(_Entry, OfRound, Actor):
    kind: Literal["write_conflict", "overwriting"]
    record_id: str
    fields: JsonObject


class HolderChanged(_Entry, OfRound, Actor):
    kind: Literal["claimed", "assigned", "released"]
    holder: NotRequired[str | None]
    reason: NotRequired[str]


class Overdue(_Entry, OfRound):
    kind: Literal["overdue"]
    offered_to: list[str]


class Signed(_Entry, OfRound, Actor):
    kind: Literal["signed"]
    action: str
    digest: str


class Voted(_Entry, OfRound, Actor):
    """One person's answer to a step that counts votes. If it decides the step, `admitted` follows."""

    kind: Literal["voted"]
    output: Json


class Resumed(_Entry, OfRound):
    """A successor has carried what it can for a round, and leaves the rest to whoever does the step."""

    kind: Literal["resumed"]
    reason: NotRequired[str]
    """Why an earlier answer was not carried."""
    held: NotRequired[bool]
    """The step's call is not made: it has acted before, or a carried output is waiting for verdicts."""


class ChildStarted(_Entry, OfRound):
    kind: Literal["child_started"]
    run_id: str


class PassedOver(_Entry, OfRound, Actor):
    """An event came, and failed the step's schema or checks."""

    kind: Literal["passed_over"]
    event_id: str
    problems: list[JsonObject]


# Consequences, which only the machine writes


class Read(Subject, _Entry):
    kind: Literal["read"]
    error: NotRequired[str]


class LookedUp(_Entry):
    kind: Literal["looked_up"]
    catalog: str
    found: list[str]


class Opened(_Entry, OfRound):
    kind: Literal["opened"]
    given: NotRequired[Json]
    feedback: NotRequired[Feedback]
    since: NotRequired[str]
    """When it opened in a predecessor. Its times count from there."""
    until: NotRequired[str]
    title: NotRequired[str]
    """The step's title, if that is filled in from the run."""
    due: NotRequired[str]
    """The date or time that a task's `due` gave, if that is a binding."""
    guests: NotRequired[list[str]]
    """The addresses that a task's `guests` gave."""
    count: NotRequired[int]
    """How many items the step has. When the step as a whole opens, a `listed` entry for each follows."""


class Listed(_Entry, OfRound):
    kind: Literal["listed"]
    item: Json


class Gathered(_Entry, OfRound):
    """All of a step's items have closed. Their outputs stay where they were admitted."""

    kind: Literal["gathered"]
    opened: int
    """The entry that opened the round, after which its items are listed."""
    answers: list[int]
    """The entry with each item's output, or 0 for one that was given up."""
    failed: list[JsonObject]


class GivenUp(_Entry, OfRound):
    """A step as a whole was given up, with one of its items."""

    kind: Literal["given_up"]


class Computed(_Entry, OfRound):
    """The output of a step that nobody does."""

    kind: Literal["computed"]
    output: JsonObject


class Checked(_Entry, OfRound):
    kind: Literal["checked"]
    problems: list[JsonObject]


class Withdrawn(_Entry, OfRound):
    kind: Literal["withdrawn"]


class Ended(_Entry):
    kind: Literal["ended"]
    status: Status
    outcome: str | None
    error: str | None
    output: NotRequired[JsonObject]


Closing: TypeAlias = Admitted | Failed | TimerRang
Note: TypeAlias = (
    AttemptFailed
    | Retried
    | Submitted
    | Verdict
    | WriteConflict
    | HolderChanged
    | Overdue
    | Signed
    | Voted
    | Resumed
    | ChildStarted
    | PassedOver
)
Answer: TypeAlias = Admitted | Failed | Voted
"""What someone made of a step, and what `not_by` therefore looks at."""
ANSWERS = ("admitted", "failed", "voted")
Event: TypeAlias = Started | Cancelled | Aborted | Closing | Note
StepEntry: TypeAlias = Closing | Note | Opened | Listed | Gathered | GivenUp | Computed | Checked | Withdrawn
Entry: TypeAlias = Event | StepEntry | Read | LookedUp | Ended

E = TypeVar("E", bound=StepEntry)


def about(where: OfRound, entry: E, by: Actor | None = None) -> E:
    """Gives the entry with its step, its round and its actor, which come before its own keys."""
    return cast(E, {"kind": entry["kind"], **where, **(by or {}), **entry})


def address(step_id: str, index: int | None) -> str:
    """Names what can be open: a step, or one item of a step, as in `review[3]`."""
    return step_id if index is None else f"{step_id}[{index:d}]"


def address_of(entry: OfRound) -> str:
    return address(entry["step_id"], entry.get("index"))


def round_in(entry: OfRound) -> OfRound:
    """Gives only the keys that say which round of which step or item an entry is about."""
    return cast(OfRound, {key: value for key, value in entry.items() if key in OfRound.__optional_keys__})


def name_of(entry: Actor) -> str:
    """Names who did something where no channel is shown, so that a guest cannot pass for a member."""
    return f"{GUEST}:{entry['by']}" if entry.get("channel") == GUEST else entry["by"]


def people_of(entry: Actor) -> set[str]:
    """Gives all who count as having done something: also the person for whom a deputy did it."""
    return {entry["by"], entry.get("on_behalf_of", entry["by"])}


def doers(answer: Answer) -> set[str]:
    """Gives all who count as having done a step by an answer, or the steps of the child that gave it."""
    behind = set() if answer["kind"] == "voted" else set(answer.get("behind", ()))
    return behind if answer["kind"] == "failed" else behind | people_of(answer)


def starters(started: Started) -> set[str]:
    """Gives all who count as having started a run: also whoever set off its trigger, or retried it."""
    names = {started.get("by"), started.get("trigger", {}).get("by"), started.get("retry", {}).get("by")}
    inherited = (
        started.get("parent", {}).get("starters", ()),
        started.get("continues", {}).get("starters", ()),
    )
    return {name for name in names if name is not None}.union(*inherited)


def first_run(started: Started) -> FirstRun:
    """Names the run with which the work began: this one, or the first of its predecessors."""
    if "continues" in started:
        return started["continues"]["first"]
    return {"run_id": started["run_id"], "at": started["at"]}


def opened_at(opening: Opened) -> datetime:
    """Gives the time from which a round's timers and deadline count."""
    return parse_time(opening.get("since", opening["at"]))
