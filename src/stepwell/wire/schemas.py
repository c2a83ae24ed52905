"""Operations as JSON Schema: written out with no references, which some MCP hosts cannot follow."""

from functools import cache
from typing import Any, NotRequired

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from typing_extensions import TypedDict

from stepwell.core.errors import Code
from stepwell.core.jsondata import JsonObject

_UNIONS = ("anyOf", "oneOf", "allOf", "prefixItems")


class _Problem(TypedDict):
    path: list[str | int]
    message: str
    says: NotRequired[str]


class _Error(TypedDict):
    code: Code
    message: str
    request_id: str
    problems: NotRequired[list[_Problem]]
    retry_after: NotRequired[int]


class ArgumentSchemas(GenerateJsonSchema):
    """A generator of schemas without null, since an optional argument is simply left out."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if key != "default" or value is not None}

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def arguments_schema(shape: Any) -> JsonObject:
    return _schema_of(shape, ArgumentSchemas)


def result_schema(result: Any) -> JsonObject:
    return _schema_of(result, GenerateJsonSchema)


def error_schema() -> JsonObject:
    return result_schema(_Error)


def without(schema: JsonObject, *names: str) -> JsonObject:
    """Returns an object's schema without the named properties."""
    properties = {name: each for name, each in schema.get("properties", {}).items() if name not in names}
    rest = {**schema, "properties": properties}
    if required := [name for name in rest.pop("required", ()) if name not in names]:
        rest["required"] = required
    return rest


@cache
def _schema_of(shape: Any, generator: type[GenerateJsonSchema]) -> JsonObject:
    """Makes a schema once. All callers share it, so none may change it."""
    schema = TypeAdapter(shape).json_schema(schema_generator=generator)
    return _inline(schema, schema.pop("$defs", {}), ())


def _inline(node: JsonObject, shared: JsonObject, within: tuple[str, ...]) -> JsonObject:
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        again = {"type": "object", "description": "The same shape as the object that holds it."}
        node = {**(again if name in within else shared[name]), **node}
        within = (*within, name)
    inlined = {key: value for key, value in node.items() if key not in ("$ref", "title", "discriminator")}
    if "description" in node:
        inlined["description"] = " ".join(node["description"].split())
    if "properties" in node:
        properties = node["properties"].items()
        inlined["properties"] = {name: _inline(each, shared, within) for name, each in properties}
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(node.get(key), dict):
            inlined[key] = _inline(node[key], shared, within)
    for key in _UNIONS:
        if key in node:
            inlined[key] = [_inline(each, shared, within) for each in node[key]]
    if node.get("type") == "array":
        inlined.setdefault("items", {})
    if inlined.get("additionalProperties") is True:
        del inlined["additionalProperties"]
    return inlined
