"""Reading the files of an OpenAPI description, and following its references."""

import json
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from stepwell.catalog.importing.drafts import Unconvertible, refusal
from stepwell.core import limits
from stepwell.core.jsondata import Json, JsonObject

_MOST_GROWTH = 20


class Description:
    """Each `$ref` in it is made absolute as its file is read, so that a part can be followed on its own."""

    def __init__(self, file: Path) -> None:
        self._folder = file.parent.resolve()
        self._files: dict[str, Json] = {}
        try:
            root = self._read((self._folder / file.name).as_uri(), file)
        except Unconvertible as error:
            raise refusal(str(error)) from None
        if isinstance(root, dict) and "swagger" in root:
            raise refusal(f"{file} is Swagger 2. Convert it to OpenAPI 3 first.")
        if not (isinstance(root, dict) and str(root.get("openapi")).startswith("3.")):
            raise refusal(
                f'{file} is not an OpenAPI 3 description, which has a key such as "openapi: 3.1.0".'
            )
        self.root: JsonObject = root

    def target(self, reference: str) -> Json:
        address, _, pointer = reference.partition("#")
        found = self._files[address] if address in self._files else self._read_beside(address)
        if pointer and not pointer.startswith("/"):
            raise Unconvertible(f"The $ref to #{pointer} names an anchor. Write its path instead.")
        for token in unquote(pointer).split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            if isinstance(found, list) and key.isdecimal() and int(key) < len(found):
                found = found[int(key)]
            elif isinstance(found, dict) and key in found:
                found = found[key]
            else:
                raise Unconvertible(f"The $ref to #{pointer} leads nowhere.")
        return found

    def resolved(self, part: Json) -> Json:
        """Gives what a part refers to, with the keys that stand beside its `$ref`."""
        seen = set()
        while isinstance(part, dict) and isinstance(reference := part.get("$ref"), str):
            if reference in seen:
                raise Unconvertible(f"The $ref to #{reference.partition('#')[2]} leads back to itself.")
            seen.add(reference)
            beside, target = {key: part[key] for key in part if key != "$ref"}, self.target(reference)
            part = target | beside if isinstance(target, dict) else target
        return part

    def _read_beside(self, address: str) -> Json:
        parts = urlsplit(address)
        if parts.scheme != "file" or parts.netloc:
            raise Unconvertible(
                f"A $ref leads to {address}, and nothing is fetched. Copy that into the file."
            )
        file = Path(url2pathname(parts.path))
        try:
            # A stranger's description must not draw other files of this machine into a tool.
            if not file.resolve().is_relative_to(self._folder):
                raise Unconvertible(f"A $ref leads to {file}, which is outside the description's folder.")
            if file.exists() and not file.is_file():
                raise Unconvertible(f"A $ref leads to {file}, which is not a file.")
            return self._read(address, file)
        except OSError as error:
            raise Unconvertible(f"A $ref leads to {file}, which cannot be read: {error.strerror}.") from None

    def _read(self, address: str, file: Path) -> Json:
        def with_absolute_reference(part: JsonObject) -> JsonObject:
            if isinstance(reference := part.get("$ref"), str):
                part["$ref"] = address + reference if reference[:1] == "#" else urljoin(address, reference)
            return part

        content = file.read_bytes()
        try:
            try:
                self._files[address] = json.loads(content, object_hook=with_absolute_reference)
            except ValueError as error:
                text = _yaml_as_json(content, error)
                self._files[address] = json.loads(text, object_hook=with_absolute_reference)
        except (ValueError, TypeError, RecursionError) as error:
            raise Unconvertible(f"{file} cannot be read as JSON or YAML: {error}") from None
        return self._files[address]


class _DatesAsText(SafeConstructor):
    pass


for _tag in ("timestamp", "value", "binary"):
    _DatesAsText.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def _yaml_as_json(content: bytes, as_json: ValueError) -> str:
    """Reads a description's YAML, which unlike a workflow's may have aliases, and numbers as keys."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsText
    try:
        value = yaml.load(content)
    except (YAMLError, AssertionError) as error:
        if content.lstrip().startswith(b"{"):
            raise as_json from None
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        raise ValueError(f"line {mark.line + 1}: {problem}" if mark else problem) from None
    pieces, room = [], _MOST_GROWTH * len(content) + limits.MIB
    for piece in json.JSONEncoder().iterencode(value):
        pieces.append(piece)
        if (room := room - len(piece)) < 0:
            raise ValueError(f"its aliases make it over {_MOST_GROWTH} times as large")
    return "".join(pieces)
