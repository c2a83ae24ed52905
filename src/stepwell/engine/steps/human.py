"""A task: a step that a person answers, with a form and with actions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import cast

from stepwell.core.errors import Path, Problem
from stepwell.core.jsondata import Json, JsonObject, canonical, sha256
from stepwell.core.messages import Message
from stepwell.engine.checks.base import CheckContext
from stepwell.engine.lint.draft import STEP, Draft, sound_schema, unknown
from stepwell.engine.lint.references import (
    Moment,
    email_faults,
    object_schema_faults,
    output_faults,
    template_faults,
    values_faults,
)
from stepwell.engine.lint.routes import ONE_ACTION_EACH
from stepwell.engine.machine.commands import CloseTask, OpenTask, RecordVote
from stepwell.engine.machine.entries import (
    GUEST,
    Admitted,
    Answer,
    Opened,
    Origin,
    Started,
    Voted,
    doers,
    starters,
)
from stepwell.engine.machine.graph import Edge
from stepwell.engine.machine.step import Answered, Carrying, Step
from stepwell.engine.machine.transitions import CLOSINGS
from stepwell.engine.steps.ai import AgentCall, Ai
from stepwell.engine.steps.base import CompiledStep
from stepwell.engine.steps.deadlines import Due, bound_deadline, due_faults
from stepwell.engine.steps.end import End
from stepwell.engine.steps.guests import bound_guests
from stepwell.engine.values.bindings import Form, PathBinding, TextBinding, resolve
from stepwell.engine.values.paths import ITEM_ROOTS
from stepwell.schemas.partial import without_required
from stepwell.schemas.validation import Schema

ACTION = "_action"
"""The key of the output that holds the id of the chosen action."""
STARTER = "starter"
BROWSER = "web"
"""The channel of an answer that a person gave themselves."""


@dataclass(frozen=True)
class Audience:
    roles: tuple[str, ...] = ()
    people: tuple[Json, ...] = ()
    """Emails, and bindings that yield emails."""
    starter: bool = False
    guests: tuple[Json, ...] = ()
    """Like `people`, but they answer by a mailed link."""


@dataclass(frozen=True)
class Action:
    id: str
    label: str
    roles: list[str] | None = None
    sign: bool = False
    skip_form: bool = False
    quorum: int | None = None
    end: str | None = None
    back_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Human(CompiledStep):
    kind = "human"
    events = frozenset(
        {"admitted", "voted", "timed_out", "claimed", "assigned", "released", "overdue", "signed"}
    )
    commands = dict.fromkeys(CLOSINGS, CloseTask(completed=False)) | {
        "opened": OpenTask(),
        "voted": RecordVote(),
        "admitted": CloseTask(completed=True),
    }
    own_edges = frozenset({"action"})
    is_private = True
    takes_for_each = True

    assignees: Audience
    description: str | None
    prefill_from: str | None
    actions: tuple[Action, ...]
    due: Due | None
    remind: timedelta | None
    escalate_to: Audience | None
    in_person: bool
    title_text: TextBinding | None
    """The title, if it is filled in from the run. `title` then has "…" for each placeholder."""

    @property
    def instruction(self) -> str | None:
        return self.description

    @cached_property
    def choices(self) -> dict[str, str]:
        return {action.id: action.label for action in self.actions}

    @cached_property
    def counts_votes(self) -> bool:
        return any(action.quorum not in (None, 1) for action in self.actions)

    @property
    def decision_schema(self) -> JsonObject:
        return {"type": "object", "properties": {ACTION: {"enum": list(self.choices)}}}

    def votes_needed(self, votes: Sequence[Json]) -> int:
        """Gives the fewest further votes with which some action would reach its quorum."""
        chosen = [self.choice(vote) for vote in votes]
        return min((action.quorum or 1) - chosen.count(action.id) for action in self.actions)

    def decision(self, votes: Sequence[Json]) -> JsonObject | None:
        return None if self.votes_needed(votes) else {ACTION: self.choice(votes[-1])}

    def action(self, output: Json) -> Action | None:
        chosen = output.get(ACTION) if isinstance(output, dict) else None
        return next((each for each in self.actions if each.id == chosen), None)

    def choice(self, output: Json) -> str | None:
        return action.id if (action := self.action(output)) else None

    def skips_checks(self, output: Json) -> bool:
        action = self.action(output)
        return bool(self.actions) and (action is None or action.skip_form)

    def origin(self, admitted: Admitted, within: Path) -> Origin:
        if admitted.get("channel") == GUEST:
            return "guest"
        return "person" if admitted.get("channel") == BROWSER else "through_assistant"

    def problems(self, output: Json) -> list[Problem]:
        if not self.actions:
            return super().problems(output)
        if (action := self.action(output)) is None:
            return [Problem.at((ACTION,), "runs.unknown_action", "must be one of the task's actions")]
        schema = Schema.of(without_required(self.submit or {})) if action.skip_form else self.output_schema
        return schema.problems({key: value for key, value in output.items() if key != ACTION})

    def arrive(self, context: CheckContext, at: str) -> Opened:
        # The host works out who the people are, too late for an expression among them to fail the run.
        resolve(self._people(), context.scope)
        opened: Opened = {"kind": "opened"}
        if self.title_text:
            # A title that has no value keeps its gaps, since a title fails no run.
            opened["title"] = self.title_text.as_line(context.scope) or self.title
        if due := bound_deadline(self, self.due, context.scope):
            opened["due"] = due
        if guests := bound_guests(self, self.assignees.guests, context.scope):
            opened["guests"] = guests
        return opened

    def title_in(self, opening: Opened) -> str:
        """Gives the title as it was filled in. One that reads its item needs no number to tell it apart."""
        if self.title_text is None:
            return super().title_in(opening)
        if any(path[0] in ITEM_ROOTS for path in self.title_text.reads()):
            return opening["title"]
        return replace(self, title=opening["title"], title_text=None).title_in(opening)

    def barred(self, started: Started, answers: Iterable[Answer]) -> set[str]:
        inherited = started.get("continues", {}).get("barred", {}).get(self.id, ())
        return self._barred_here(started, answers).union(inherited)

    def _barred_here(self, started: Started, answers: Iterable[Answer]) -> set[str]:
        names = {name for each in answers if each["step_id"] in self.not_by for name in doers(each)}
        return names | starters(started) if STARTER in self.not_by else names

    def carry_fault(self, carrying: Carrying) -> str | None:
        if fault := super().carry_fault(carrying):
            return fault
        answer, before = carrying.answer, cast(Human, carrying.step)
        if before._wording(carrying.opening, answer["output"]) != self._wording(
            carrying.new_opening, answer["output"]
        ):
            return "its title, or the wording of its form or its action, has changed"
        now, then = self.action(answer["output"]), before.action(answer["output"])
        if now and now.sign and not (then and then.sign):
            return "its action now needs a signature"
        if before.counts_votes != self.counts_votes:
            return "it is now decided in another way"
        # The bars of its own run were applied there, and may by now include its doer for this very answer.
        barred = self._barred_here(carrying.started, carrying.earlier)
        return self._doer_fault(answer, carrying.new_opening, barred)

    def _wording(self, opening: Opened, output: JsonObject) -> Json:
        """Gives the words by which someone understood an answer that they gave."""
        fields = (self.submit or {}).get("properties", {})
        asked = {name: fields[name] for name in output if isinstance(fields.get(name), dict)}
        labels = {name: [field.get("title"), field.get("description")] for name, field in asked.items()}
        return [opening.get("title", self.title), self.choices.get(self.choice(output) or ""), labels]

    def _doer_fault(self, answer: Admitted | Voted, opening: Opened, barred: set[str]) -> str | None:
        if names := doers(answer) & barred:
            return f"not_by bars {min(names)} from this step"
        if answer.get("channel") == GUEST and answer["by"] not in opening.get("guests", ()):
            return f"{answer['by']} is not a guest of this step"
        if self.in_person and answer.get("channel") not in (BROWSER, GUEST):
            return "it was not answered in the browser, as in_person demands"
        return None

    def evidence_fault(self, answered: Answered) -> str | None:
        entry = answered.entry
        if fault := self._doer_fault(
            entry, answered.opening, self.barred(answered.started, answered.earlier)
        ):
            return fault
        if (action := self.action(entry["output"])) and action.sign:
            digest = signed_digest(answered.opening.get("given", {}), entry["output"])
            signature = {"kind": "signed", "action": action.id, "digest": digest}
            signature |= {"step_id": self.id, "by": entry["by"]}
            optional = {"index": self.index, "on_behalf_of": entry.get("on_behalf_of")}
            if any(answered.previous.get(name) != value for name, value in (signature | optional).items()):
                return "its action needs a signature over what was shown and answered"
        return None

    def templates(self) -> list[Json]:
        return [self.given, self._people(), self.assignees.guests, self.due, self.title_text]

    def _people(self) -> list[Json]:
        return [self.assignees.people, self.escalate_to.people if self.escalate_to else ()]

    def needs_format_3(self) -> bool:
        return bool(self._keys_of_format_3())

    def _keys_of_format_3(self) -> list[str]:
        used = {
            "quorum": any(action.quorum for action in self.actions),
            "due": not isinstance(self.due, timedelta | None),
            "remind": self.remind,
            "guests": self.assignees.guests,
            "title": self.title_text,
        }
        return list(filter(used.get, used))

    def sources(self, template: Json) -> set[str]:
        return super().sources(template) | ({self.prefill_from} if self.prefill_from else set())

    def exits(self) -> tuple[list[CompiledStep], list[Edge]]:
        """Gives the ends and the edges that the list form writes into its actions."""
        ends: list[CompiledStep] = []
        edges = []
        for action in self.actions:
            if action.end is not None:
                ends.append(End(id=f"{self.id}:end:{action.id}", title=action.end, outcome=action.end))
            if target := ends[-1].id if action.end is not None else action.back_to:
                edges.append(Edge(self.id, target, "action", action=action.id))
        return ends, edges

    def private_parts(self, is_public: Callable[[str], bool]) -> Iterator[Message]:
        names_people = bool(self.assignees.roles or self.assignees.people)
        names_roles = any(action.roles is not None for action in self.actions)
        used = {
            Message("workflows.names_assignees", "names roles or people in assignees"): names_people,
            Message("workflows.names_action_roles", "names roles in an action"): names_roles,
            Message("workflows.has_escalate_to", "has escalate_to"): self.escalate_to is not None,
            Message("workflows.has_not_by", "has not_by"): bool(self.not_by),
        }
        for what in filter(used.get, used):
            yield Message(
                "workflows.private_task", "a task that {what}; it is for the starter alone", what=what
            )
        for key in self._keys_of_format_3():
            yield Message("workflows.private_task_key", "a task with this kind of `{key}`", key=key)

    # Lint

    def schema_place(self, form: Form) -> Path:
        return ("human" if form == "list" else "config", "form")

    def declared_output(self, draft: Draft) -> JsonObject | None:
        form = sound_schema({"type": "object", "properties": {}} if self.submit is None else self.submit)
        if form is None or not self.actions:
            return form
        if "properties" in form:
            return {**form, "properties": {**form["properties"], ACTION: {"enum": list(self.choices)}}}
        return {**form, "required": list({*form.get("required", ()), ACTION})}

    def faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        if self.title_text is not None:
            yield from self._title_faults(draft, self.title_text, (*at, "title"))
        at = (*at, "human" if draft.form == "list" else "config")
        yield from due_faults(draft, self, self.due, (*at, "due"))
        yield from self._quorum_faults((*at, "actions"))
        if self.submit is not None:
            yield from object_schema_faults(self.submit, (*at, "form"), type_required=False)
        yield from self._audience_faults(draft, self.assignees, (*at, "assignees"))
        if self.assignees.guests:
            yield from self._guest_faults(draft, at)
        if self.escalate_to is not None:
            yield from self._audience_faults(draft, self.escalate_to, (*at, "escalate_to"))
            if self.due is None:
                fault = Message("lint.needs_due", "needs `due`: a task is escalated once it is overdue")
                yield Problem((*at, "escalate_to"), fault)
        if STARTER in self.not_by and self.assignees == Audience(starter=True):
            yield Problem.at((*at, "not_by"), "lint.bars_all", "bars the starter, who is the only assignee")
        for index, name in enumerate(self.not_by):
            if name != STARTER:
                yield from self._not_by_faults(draft, name, (*at, "not_by", index))
        if self.prefill_from is not None:
            yield from self._prefill_faults(draft, self.prefill_from, (*at, "prefill_from"))
        yield from self._action_faults(draft, (*at, "actions"))
        yield from values_faults(draft, self.given, Moment(self.id), (*at, "show"))

    def _title_faults(self, draft: Draft, title: TextBinding, at: Path) -> Iterator[Problem]:
        yield from template_faults(draft, title, Moment(self.id), at)
        if draft.discloses and any(path[0] != "input" for path in self.rooted(title.reads())):
            yield Problem.at(
                (*at, *title.at),
                "lint.title_discloses",
                'titles go into mail and lists, so with `discloses` a title reads "input" only',
            )

    def _quorum_faults(self, at: Path) -> Iterator[Problem]:
        groups = [self.assignees, self.escalate_to or Audience()]
        people = [person for group in groups for person in group.people]
        if any(group.roles or group.guests for group in groups):
            return
        if not all(isinstance(each, str) for each in people):
            return
        most = len({each.lower() for each in people}) + self.assignees.starter
        for index, action in enumerate(self.actions):
            if (action.quorum or 1) > max(most, 1):
                fault = Message("lint.quorum", "is more than the {count:,} whom the task names", count=most)
                yield Problem((*at, index, "quorum"), fault)

    def _audience_faults(self, draft: Draft, audience: Audience, at: Path) -> Iterator[Problem]:
        if audience == Audience():
            yield Problem.at(at, "lint.nobody", "names nobody. Give `roles` or `people`")
        yield from draft.role_faults(audience.roles, (*at, "roles"))
        yield from email_faults(audience.people, (*at, "people"))
        yield from template_faults(draft, audience.people, Moment(self.id), (*at, "people"))

    def _guest_faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        guests_at = (*at, "assignees", "guests")
        yield from email_faults(self.assignees.guests, guests_at)
        yield from template_faults(draft, self.assignees.guests, Moment(self.id), guests_at)
        if draft.known and not draft.known.may_send_mail():
            yield Problem.at(
                guests_at,
                "lint.guests_permission",
                "guests are mailed, so the author needs the permission mail.send. An administrator can add "
                "it to a role",
            )
        for index, action in enumerate(self.actions):
            for key in ("sign", "quorum"):
                if getattr(action, key):
                    fault = Message("lint.guests_cannot", "a task for guests cannot have `{key}`", key=key)
                    yield Problem((*at, "actions", index, key), fault)
        if self.actions and all(action.roles for action in self.actions):
            fault = Message("lint.guests_no_action", "guests have no roles. Leave one action without `roles`")
            yield Problem((*at, "actions"), fault)

    def _not_by_faults(self, draft: Draft, name: str, at: Path) -> Iterator[Problem]:
        if (other := draft.steps.get(name)) is None:
            yield unknown(at, STEP, name, [STARTER, *draft.steps])
        elif "admitted" not in other.events:
            yield Problem.at(
                at,
                "lint.no_doer",
                '"{id}" is a step of the kind "{kind}", which nobody does',
                id=name,
                kind=other.kind,
            )
        elif self.id not in draft.order.repeatable and (
            (name == self.id and self.for_each is None) or draft.comes_after(name, self.id)
        ):
            fault = Message(
                "lint.undone", 'nobody can have finished "{id}" yet. Put `not_by` on the later step', id=name
            )
            yield Problem(at, fault)

    def _prefill_faults(self, draft: Draft, name: str, at: Path) -> Iterator[Problem]:
        if name in draft.steps and not isinstance(draft.steps[name], Ai | AgentCall):
            yield Problem.at(
                at,
                "lint.prefill",
                '"{id}" is not answered by an AI or an agent. Use `show` for its output',
                id=name,
            )
        elif name in draft.steps and not self._follows_items_of(draft.steps[name]):
            yield Problem.at(
                at,
                "lint.prefill_items",
                'only a task for each item of "{id}" can be filled in from it. Give both the same '
                "`for_each`, or neither",
                id=name,
            )
        else:
            yield from output_faults(draft, name, Moment(self.id), at)
        if self.submit is None:
            yield Problem.at(at, "lint.needs_form", "needs a `form` to fill in")

    def _follows_items_of(self, other: Step) -> bool:
        """Tells whether each of the task's items has the other step's item of the same index behind it."""
        if self.for_each is None or other.for_each is None:
            return self.for_each is other.for_each
        return self.for_each.items in (other.for_each.items, PathBinding(("steps", other.id, "items")))

    def _action_faults(self, draft: Draft, at: Path) -> Iterator[Problem]:
        so_far = [key for key in draft.steps if draft.graph.order[key] <= draft.graph.order[self.id]]
        for index, action in enumerate(self.actions):
            earlier = self.actions[:index]
            if any(each.id == action.id for each in earlier):
                fault = Message(
                    "lint.action_twice", '"{id}" is already the id of an action of this step', id=action.id
                )
                yield Problem((*at, index, "id"), fault)
            if action.sign and any(each.sign for each in earlier):
                fault = Message("lint.one_sign", "at most one action of a step can be signed")
                yield Problem((*at, index, "sign"), fault)
            yield from draft.role_faults(action.roles or (), (*at, index, "roles"))
            if self.for_each is not None and (action.end or action.back_to):
                yield Problem((*at, index, "end" if action.end else "back_to"), ONE_ACTION_EACH)
            if action.back_to is None or action.back_to in so_far:
                continue
            if action.back_to in draft.steps:
                yield Problem.at(
                    (*at, index, "back_to"),
                    "lint.ahead",
                    '"{id}" comes later. To pass over steps, give them an `if`',
                    id=action.back_to,
                )
            else:
                yield unknown((*at, index, "back_to"), STEP, action.back_to, so_far)


def signed_digest(shown: Json, payload: JsonObject) -> str:
    """Hashes what a signature covers: what the task showed, and what was answered."""
    return sha256(canonical({"shown": shown, "payload": payload}))
