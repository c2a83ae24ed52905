"""Background work that a test runs when it chooses."""

from stepwell.registry import FEATURES

_HANDLERS = {effect.name: effect.handler for feature in FEATURES for effect in feature.effects}


class HeldEffects:
    """Takes the place of a world's queue. Timers are dropped, and each other effect runs twice."""

    def __init__(self, world):
        self.services, self.waiting = world.services, []
        world.services.queue = self

    def put(self, ctx, name, payload, at):
        if at is None:
            ctx.after_commit.append(lambda: self.waiting.append((name, payload)))

    def run(self):
        while self.waiting:
            name, payload = self.waiting.pop(0)
            for _ in range(2):
                _HANDLERS[name](self.services, payload)


def queued(world, *statuses):
    """The name and payload of each effect that the real queue holds: by default, the unfinished ones."""
    status = list(statuses or ("DELAYED", "ENQUEUED", "PENDING"))
    listed = world.services.queue.client.list_workflows(name="effect", status=status)
    return [tuple(each.input["args"][1:3]) for each in listed]
