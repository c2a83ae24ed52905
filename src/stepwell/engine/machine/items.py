"""A step with `for_each`: its list is frozen into the history, and its items open a few at a time.

A move reads only the entries of the items that it opens or closes, so it costs the same however long the
list is.
"""

from typing import cast

from stepwell.core import limits
from stepwell.core.errors import format_path
from stepwell.core.jsondata import JsonObject, brief, exceeds
from stepwell.engine.machine.entries import Failed, Feedback, Listed, Opened, about
from stepwell.engine.machine.recorder import Recorder
from stepwell.engine.machine.state import OPEN
from stepwell.engine.machine.step import ForEach, RunFailure, Step
from stepwell.engine.values.bindings import BindingError, PathBinding
from stepwell.engine.values.paths import non_lists


def list_items(move: Recorder, step: Step, feedback: Feedback | None) -> None:
    """Opens a step as a whole. Anything but a list fails the run, or a slip would skip all of its work."""
    template = cast(ForEach, step.for_each).items
    try:
        items = move.fill(template)
    except BindingError as error:
        raise RunFailure(f'In the for_each of step "{step.id}", {error}') from None
    where = f'The for_each of step "{step.id}"'
    if not isinstance(items, list):
        raise RunFailure(
            f"{where} must give a list, but gave {'nothing' if items is None else brief(items)}."
        )
    if isinstance(template, PathBinding) and (found := next(non_lists(template.path, move.scope()), None)):
        at, value = found
        raise RunFailure(f"{where} needs a list at {format_path(at)}, but found {brief(value)}.")
    if len(items) > limits.ITEMS:
        raise RunFailure(f"{where} gave {len(items):,} items, and the limit is {limits.ITEMS:,}.")
    if exceeds(items, limits.COMPUTED_BYTES):
        raise RunFailure(f"{where} gave more than the limit of 16 MiB.")
    opened: Opened = {"kind": "opened", "count": len(items)}
    if feedback:
        opened["feedback"] = feedback
    move.set_phase(step.id, OPEN)
    move.state.open[step.id] = move.write_about(step, opened | move.take_resumption(step, but=opened))
    move.state.items[step.id] = [0] * len(items)
    this_round = move.state.round_of(move.graph, step)
    for index, item in enumerate(items):
        move.write(about({**this_round, "index": index}, Listed(kind="listed", item=item)))


def note_closed(move: Recorder, item: Step, seq: int, *, given_up: bool) -> None:
    closings = move.state.items[item.id] = move.state.items[item.id].copy()
    closings[cast(int, item.index)] = -seq if given_up else seq


def open_or_gather(move: Recorder, step: Step) -> bool:
    """Opens the items that there is room for. With none left, the step's output stands and it gives True."""
    state, closings = move.state, move.state.items[step.id]
    if not (left := closings.count(0)):
        _gather(move, step)
        return True
    # Items open in their order, so those that are closed or open are the first ones.
    closed, now_open = len(closings) - left, sum(each.startswith(f"{step.id}[") for each in state.open)
    for index in range(closed + now_open, closed + min(left, cast(ForEach, step.for_each).at_once)):
        item = step.item(index)
        feedback = cast(Opened, move.marked_entry(state.open[step.id])).get("feedback")
        try:
            move.open(item, cast(Opened, move.arrival(item)), feedback)
        except BindingError as error:
            raise RunFailure(f'In step "{item.address}", {error}') from None
    return False


def _gather(move: Recorder, step: Step) -> None:
    closings, opened = move.state.items.pop(step.id), move.state.open.pop(step.id)
    failed: list[JsonObject] = [
        {"index": index, "reason": cast(Failed, move.entry(-seq))["reason"]}
        for index, seq in enumerate(closings)
        if seq < 0
    ]
    answers = [max(seq, 0) for seq in closings]
    move.stand(
        step,
        move.write_about(step, {"kind": "gathered", "opened": opened, "answers": answers, "failed": failed}),
    )
