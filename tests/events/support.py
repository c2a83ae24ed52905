"""A saved event, workflows that wait for it, and deliveries signed as their senders sign them."""

import base64
import hmac
import json

from stepwell.core import clock

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
PAID = {"id": "paid", "senders": {"roles": ["admin"]}, "authors": ["member"]}


def signed(verify, body, secret=SECRET, age=0, name="msg_1"):
    """The headers of a delivery."""
    time = int(clock.now().timestamp()) - age

    def sign(prefix, key=None):
        return hmac.digest(key or secret.encode(), prefix.encode() + body, "sha256")

    if verify == "standard":
        signature = base64.b64encode(sign(f"{name}.{time}.", base64.b64decode(secret[6:]))).decode()
        return {"webhook-id": name, "webhook-timestamp": str(time), "webhook-signature": f"v1,{signature}"}
    return {
        "github": {"x-hub-signature-256": f"sha256={sign('').hex()}"},
        "stripe": {"stripe-signature": f"t={time},v1={sign(f'{time}.').hex()}"},
        "slack": {
            "x-slack-request-timestamp": str(time),
            "x-slack-signature": f"v0={sign(f'v0:{time}:').hex()}",
        },
        "token": {"authorization": f"Bearer {secret}", "idempotency-key": name},
    }[verify]


def post(server, event, body, headers, account="default", **more):
    if not hasattr(server, "sender"):
        server.sender = server.rest()
    return server.sender.post(f"{server.url}/hooks/{account}/{event}", content=body, headers=headers, **more)


def deliver(server, event, payload, verify="github", **more):
    body = json.dumps(payload).encode()
    return post(server, event, body, signed(verify, body, **more))


def receive(step_id="paid", key="A-1", event="paid", **more):
    return {"id": step_id, "receive": {"event": event} | ({} if key is None else {"key": key}), **more}


def send(actor, key="A-1", event="paid", **payload):
    return actor.call("send_event", event=event, key=key, payload=payload)["delivery_id"]


def deliveries(world, event="paid"):
    return world.operator.call("list_deliveries", event_id=event, limit=100)["deliveries"]


def history(world, run_id, kind):
    entries = world.operator.call("get_run_history", run_id=run_id)["history"]
    return [entry for entry in entries if entry["kind"] == kind]
