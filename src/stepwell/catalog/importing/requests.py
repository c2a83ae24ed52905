"""Laying the path, query and body of an operation side by side, as the keys of one tool's input."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from stepwell.catalog.endpoints import PLACEHOLDER
from stepwell.catalog.importing.drafts import Note, Unconvertible
from stepwell.catalog.importing.parts import Content, Encoding, Media, Parameter
from stepwell.catalog.importing.schemas import Schemas
from stepwell.core.jsondata import Json, JsonObject, dumps
from stepwell.schemas.attachments import ATTACHMENT

JSON = "application/json"
_ENCODINGS = {"multipart/form-data": "multipart", "application/x-www-form-urlencoded": "form"}
_SEPARATORS = {"spaceDelimited": "spaces", "pipeDelimited": "|"}
_OUR_HEADERS = ("accept", "accept-encoding", "content-type", "content-length", "host", "idempotency-key")
_FILE = {"type": "string", "format": ATTACHMENT}
_DEEPEST_BRACKETS = 3


class _Key(NamedTuple):
    name: str
    schema: Json
    is_required: bool


def is_json(media_type: str) -> bool:
    return bool(re.fullmatch(r"\*/\*|[\w*]+/(.+\+)?json", _bare(media_type)))


def _bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


class Request:
    """Is given the body, then the other parameters, then the path, whose keys alone can be renamed."""

    def __init__(self, schemas: Schemas, note: Note) -> None:
        self._schemas, self._note = schemas, note
        self._keys: dict[str, _Key] = {}
        self._files: dict[str, JsonObject] = {}
        self._others: Json = False
        self.query: list[str] = []
        self.headers: dict[str, str] = {}
        self.encoding = "json"

    def input_schema(self) -> JsonObject:
        keys = self._keys.values()
        schema = {"properties": {key.name: key.schema for key in keys}, "additionalProperties": self._others}
        schema = self._schemas.input(schema, self._note)
        schema["properties"] |= {name: file for name, file in self._files.items() if name not in self.query}
        required = [key.name for key in keys if key.is_required]
        return {"type": "object", **({"required": required} if required else {}), **schema}

    def add_body(self, body: Content, method: str) -> None:
        if not body.content:
            return
        if method != "GET":
            self._add_body(body.content)
        elif body.required:
            raise Unconvertible("It has a body, which a GET cannot send.")
        else:
            self._note("Its optional body is left out, as a GET cannot send one.")

    def _add_body(self, content: dict[str, Media]) -> None:
        usable = [each for each in content if is_json(each) or _bare(each) in _ENCODINGS]
        if not usable:
            raise Unconvertible(f"Its body is {' or '.join(content)}, and a tool sends JSON or a form.")
        # Only multipart can carry a file, and otherwise JSON loses least.
        media_type = min(
            usable, key=lambda each: (not self._files_of(each, content[each]), not is_json(each))
        )
        media, self.encoding = content[media_type], _ENCODINGS.get(_bare(media_type), "json")
        if (types := self._schemas.types(media.schema_)) and "object" not in types:
            raise Unconvertible(f"Its body is of the type {min(types)}, and a tool sends an object.")
        if self.encoding == "json" and _bare(media_type) != JSON and "*" not in media_type:
            self.headers["Content-Type"] = media_type
        properties, required, others = self._schemas.members(media.schema_)
        self._others = not properties if others is None else others
        self._files = self._files_of(media_type, media)
        for name, schema in properties.items():
            key, how = _Key(name, schema, name in required), media.encoding.get(name, Encoding())
            is_styled = self.encoding != "json" and name not in self._files and how != Encoding()
            self._keys |= {each.name: each for each in (self._spread(key, how) if is_styled else [key])}

    def _files_of(self, media_type: str, media: Media) -> dict[str, JsonObject]:
        if _ENCODINGS.get(_bare(media_type)) != "multipart":
            return {}
        files: dict[str, JsonObject] = {}
        for name, schema in self._schemas.members(media.schema_).properties.items():
            parts = list(self._schemas.alternatives(schema))
            if self._is_file(schema):
                files[name] = _described(_FILE, parts[0].get("description"))
            elif any("items" in part and self._is_file(part["items"]) for part in parts):
                files[name] = _described({"type": "array", "items": _FILE}, parts[0].get("description"))
        return files

    def _is_file(self, schema: Json) -> bool:
        # In OpenAPI 3.1, raw bytes have no type.
        return self._schemas.resolved(schema).keys() <= {"description", "title"} or any(
            part.get("format") == "binary"
            or part.get("type") == "file"
            or ("contentMediaType" in part and not {"contentEncoding", "properties"} & part.keys())
            for part in self._schemas.alternatives(schema)
        )

    def add_parameter(self, parameter: Parameter) -> None:
        if parameter.place == "query":
            for key in self._query_keys(parameter):
                self._add_to_query(key)
        elif parameter.place in ("header", "cookie"):
            self._add_header(parameter)
        elif parameter.place != "path":
            self._leave_out(self._key(parameter), f'is "in: {parameter.place}"')

    def _key(self, parameter: Parameter) -> _Key:
        schema = next((each.schema_ for each in parameter.content.values()), parameter.schema_)
        return _Key(parameter.name, _described(schema, parameter.description), parameter.required)

    def _query_keys(self, parameter: Parameter) -> Iterator[_Key]:
        key = self._key(parameter)
        if not parameter.content:
            yield from self._spread(key, parameter)
        elif any(map(is_json, parameter.content)) and self._schemas.types(key.schema) & {"array", "string"}:
            # A tool would repeat the key for a list, and send text without its quotes.
            yield self._as_text(key, "Written as JSON.")
        else:
            yield key

    def _spread(self, key: _Key, how: Encoding) -> Iterator[_Key]:
        """Gives the keys by which a value is sent in its style. A tool can only repeat a key for a list."""
        types, style = self._schemas.types(key.schema), how.style or "form"
        explodes = style == "form" if how.explode is None else how.explode
        if style == "deepObject" and "object" in types:
            yield from self._members(key, how)
        elif style == "deepObject" and "array" in types:
            parts = self._schemas.alternatives(key.schema)
            if any("object" in self._schemas.types(part.get("items")) for part in parts):
                self._leave_out(key, "is a list of objects in brackets")
            else:
                yield key._replace(name=f"{key.name}[]")
        elif types & {"array", "object"} and not explodes:
            yield self._as_text(key, f"Separated by {_SEPARATORS.get(style, 'commas')}.")
        elif types == {"object"}:
            yield from self._members(key, how)
        else:
            yield key

    def _members(self, key: _Key, how: Encoding) -> Iterator[_Key]:
        properties, required, _ = self._schemas.members(key.schema)
        if not properties or key.name.count("[") >= _DEEPEST_BRACKETS:
            self._leave_out(key, "is an object whose keys cannot be listed")
            return
        for name, schema in properties.items():
            member = _Key(name, schema, key.is_required and name in required)
            if how.style == "deepObject":
                yield from self._spread(member._replace(name=f"{key.name}[{name}]"), how)
            else:
                yield member

    def _as_text(self, key: _Key, how: str) -> _Key:
        about = str(self._schemas.resolved(key.schema).get("description") or "").strip()
        return key._replace(schema={"type": "string", "description": f"{about}\n{how}".strip()})

    def _leave_out(self, key: _Key, why: str) -> None:
        if key.is_required:
            raise Unconvertible(f'It needs "{key.name}", which {why}.')
        self._note(f'The optional "{key.name}" is left out, as it {why}.')

    def _add_to_query(self, key: _Key) -> None:
        if (other := self._keys.get(key.name)) is not None:
            if other.is_required or not key.is_required:
                self._leave_out(key, "is in the query, and has the name of another input")
                return
            self._leave_out(other, "has the name of an input in the query")
        self._keys[key.name] = key
        if key.name not in self.query:
            self.query.append(key.name)

    def _add_header(self, parameter: Parameter) -> None:
        name, place, schema = parameter.name, parameter.place, self._schemas.resolved(parameter.schema_)
        if place == "header" and name.lower() in _OUR_HEADERS:
            return
        match schema:
            case _ if not parameter.required:
                self._note(f"The optional {place} {name} is left out. A fixed value can go under `headers`.")
            case {"const": value} | {"enum": [value]} | {"default": value} if place == "header":
                self.headers[name] = value if isinstance(value, str) else dumps(value)
            case _:
                self._note(f"It needs the {place} {name}, which no input can fill. Add it under `headers`.")

    def path(self, template: str, parameters: list[Parameter]) -> str:
        """Adds the keys that fill a path, and gives the path with their names."""
        declared = {each.name: each for each in parameters if each.place == "path"}
        keys, placeholders = {}, {}
        for name in dict.fromkeys(PLACEHOLDER.findall(template)):
            parameter = declared.get(name) or Parameter.of({"name": name, "in": "path"})
            key = self._key(parameter)._replace(is_required=True)
            if self._schemas.types(key.schema) & {"array", "object"}:
                raise Unconvertible(f'Its path takes a list or an object as "{name}".')
            while key.name in self._keys:
                key = key._replace(name=f"path_{key.name}")
            keys[key.name] = key
            start = {"label": ".", "matrix": f";{name}="}.get(parameter.style or "", "")
            placeholders[name] = f"{start}{{{key.name}}}"
        self._keys = keys | self._keys
        pieces = PLACEHOLDER.split(template.partition("#")[0])
        return "".join(
            placeholders[piece] if at % 2 else quote(piece, safe="/%:@!$&'()*+,;=?")
            for at, piece in enumerate(pieces)
        )


def _described(schema: Json, description: Json) -> JsonObject:
    return {
        **(schema if isinstance(schema, dict) else {}),
        **({"description": description} if description else {}),
    }
