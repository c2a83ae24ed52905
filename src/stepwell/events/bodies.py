"""Reading the payload from the body of a delivery."""

from collections import defaultdict
from io import BytesIO
from urllib.parse import parse_qsl

from python_multipart import parse_form
from python_multipart.multipart import Field

from stepwell.core.errors import Problem, invalid
from stepwell.core.jsondata import JsonObject, loads, require_size, require_storable
from stepwell.core.messages import Declarer
from stepwell.events.schemes import Post

_WHAT = "the request's body"
_MOST_FIELDS = 1000
_bad_body = Declarer(lambda fault: invalid(_WHAT, [Problem((), fault)]))


def read_payload(post: Post, wraps_forms: bool) -> JsonObject:
    """Reads a JSON object or a form. JSON is JSON under any content type, since no sender signs that."""
    media_type = post.header("content-type").partition(";")[0].strip().lower()
    is_form = media_type in ("application/x-www-form-urlencoded", "multipart/form-data")
    if is_form and not post.body.lstrip().startswith((b"{", b"[")):
        payload = _form(post, media_type)
        if wraps_forms and payload.keys() == {"payload"} and isinstance(payload["payload"], str):
            payload = loads(payload["payload"], _WHAT)
    else:
        payload = loads(post.body or b"{}", _WHAT)
    if not isinstance(payload, dict):
        raise _bad_body("events.not_an_object", 'It must be a JSON object, such as {{"items": []}}.')
    require_storable(payload, _WHAT)
    require_size(payload, "The payload")
    return payload


def _form(post: Post, media_type: str) -> JsonObject:
    """Gives each field's text, or a list of them where its name is repeated."""
    try:
        pairs = _parts(post) if media_type == "multipart/form-data" else _pairs(post)
    except ValueError:
        raise _bad_body(
            "events.bad_form",
            "A form must be in UTF-8, with up to {limit:,} fields and no files.",
            limit=_MOST_FIELDS,
        ) from None
    fields = defaultdict(list)
    for name, value in pairs:
        fields[name].append(value)
    return {name: values if values[1:] else values[0] for name, values in fields.items()}


def _pairs(post: Post) -> list[tuple[str, str]]:
    return parse_qsl(post.body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS)


def _parts(post: Post) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []

    def on_field(field: Field) -> None:
        if len(pairs) == _MOST_FIELDS:
            raise ValueError
        pairs.append(((field.field_name or b"").decode(), (field.value or b"").decode()))

    def on_file(_: object) -> None:
        raise ValueError

    headers = {"Content-Type": post.header("content-type").encode("latin-1")}
    parse_form(headers, BytesIO(post.body), on_field, on_file)
    # The parser takes a body that is cut short for a whole one.
    if not post.body.rstrip().endswith(b"--"):
        raise ValueError
    return pairs
