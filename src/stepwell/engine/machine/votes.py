"""A step that counts votes. Each is checked as an output is, and the one that decides closes the step."""

from typing import cast

from stepwell.engine.machine.entries import Actor, Admitted, Feedback, Voted
from stepwell.engine.machine.recorder import Recorder
from stepwell.engine.machine.state import OPEN
from stepwell.engine.machine.step import Step


def count(move: Recorder, step: Step, seq: int) -> int | None:
    """Takes the vote in an entry. If it decides the step, writes the output and gives its position."""
    state, index = move.state, move.graph.order[step.id]
    earlier = state.answers[index]
    move.admit(step, seq, state.open[step.address], [])
    # The vote stood only for its gates to see it.
    state.phases[index], state.answers[index] = OPEN, earlier
    votes = state.votes[step.address] = [*state.votes.get(step.address, ()), seq]
    entries = [cast(Voted, move.entry(at)) for at in votes]
    if (output := step.decision([each["output"] for each in entries])) is None:
        return None
    last_voter = {key: value for key, value in entries[-1].items() if key in Actor.__optional_keys__}
    decided = {"kind": "admitted", **last_voter, "output": output, "votes": votes}
    return move.write_about(step, cast(Admitted, decided))


def with_reasons(move: Recorder, speaker: Step, feedback: Feedback) -> Feedback:
    """Adds to a step's feedback what those who voted for its output filled in, which that output lacks."""
    decided = move.entry(move.state.answers[move.graph.order[speaker.id]])
    given = (cast(Voted, move.marked_entry(seq)) for seq in cast(Admitted, decided).get("votes", ()))
    votes = [
        {"by": vote["by"], "output": vote["output"]}
        for vote in given
        if speaker.choice(vote["output"]) == speaker.choice(feedback["output"])
    ]
    if len(votes) == 1:
        return {**feedback, "output": votes[0]["output"]}
    return {**feedback, "votes": votes} if votes else feedback
