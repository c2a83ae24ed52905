import pytest

from stepwell.schemas.forms import MOST_FIELDS, form_fields

TEXT = {"type": "string"}


def keys(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def listed(schema):
    return [(field["name"], field["type"], field["required"]) for field in form_fields(schema)]


def test_objects_are_flattened_in_their_order_and_required_only_if_all_above_them_are():
    address = {"$ref": "#/$defs/address"}
    schema = keys("to", to=address, lines={"type": "array", "items": keys(sku=TEXT)}, bill=address, old=False)
    assert listed({**schema, "$defs": {"address": keys("city", zip=TEXT, city=TEXT)}}) == [
        ("to.zip", "string", False),
        ("to.city", "string", True),
        ("lines", "array", False),
        ("bill.zip", "string", False),
        ("bill.city", "string", False),
    ]


def test_the_nearest_title_and_description_are_shown():
    size = {"title": "Size", "description": "As on the label", "enum": ["S", "M"]}
    schema = {**keys("a", a={"$ref": "#/$defs/size", "title": "Shirt"}), "$defs": {"size": size}}
    (field,) = form_fields(schema)
    assert (field["title"], field["description"], field["options"]) == (
        "Shirt",
        "As on the label",
        ["S", "M"],
    )


@pytest.mark.parametrize(
    ("schema", "kind", "options"),
    [
        ({"type": ["integer", "null"]}, "integer", None),
        ({"anyOf": [TEXT, {"type": "null"}]}, "string", None),
        ({"type": ["string", "number"]}, "any", None),
        (True, "any", None),
        ({"type": "object"}, "object", None),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, "number", [1, 2]),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, "array", ["a", "b"]),
    ],
)
def test_the_type_and_options_of_a_field(schema, kind, options):
    (field,) = form_fields(keys(a=schema))
    assert (field["title"], field["type"], field["options"]) == ("a", kind, options)


def test_the_parts_of_all_of_make_one_form():
    schema = {"allOf": [keys(a=TEXT), keys("a", b=TEXT)]}
    assert listed(schema) == [("a", "string", True), ("b", "string", False)]


def test_an_object_that_contains_itself_is_one_field():
    assert listed(keys(name=TEXT, boss={"$ref": "#"})) == [
        ("name", "string", False),
        ("boss", "object", False),
    ]


@pytest.mark.parametrize(("leaf", "count"), [(TEXT, MOST_FIELDS), (False, 0)])
def test_a_form_that_references_multiply_is_cut_short(leaf, count):
    levels = {str(at): keys(**{key: {"$ref": f"#/$defs/{at + 1}"} for key in "abcd"}) for at in range(14)}
    assert len(form_fields({"$defs": {**levels, "14": keys(a=leaf)}, "$ref": "#/$defs/0"})) == count
