"""Tools whose schemas are as pydantic, zod and MCP servers write them."""

import pytest

from support.product import act

# The form of pydantic's model_json_schema().
PYDANTIC = {
    "$defs": {
        "Cat": {
            "properties": {
                "kind": {"const": "cat", "title": "Kind", "type": "string"},
                "lives": {"default": 9, "maximum": 9, "title": "Lives", "type": "integer"},
            },
            "required": ["kind"],
            "type": "object",
        },
        "Dog": {
            "additionalProperties": False,
            "properties": {
                "kind": {"const": "dog", "type": "string"},
                "pups": {"items": {"$ref": "#/$defs/Dog"}, "type": "array"},
            },
            "required": ["kind"],
            "type": "object",
        },
    },
    "properties": {
        "pet": {
            "discriminator": {"mapping": {"cat": "#/$defs/Cat"}, "propertyName": "kind"},
            "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}],
        },
        "born": {
            "anyOf": [{"format": "date", "type": "string"}, {"type": "null"}],
            "default": None,
        },
    },
    "required": ["pet"],
    "title": "Adopt",
    "type": "object",
}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
# A schema for `x`, a value that fits it, and one that does not.
KEYWORDS = [
    ({"allOf": [{"minimum": 1}, {"maximum": 2}]}, 2, 3),
    ({"oneOf": [{"minimum": 1}, {"maximum": 2}]}, 3, 2),
    ({"not": {"const": 1}}, 2, 1),
    ({"if": {"minimum": 5}, "then": {"multipleOf": 5}, "else": {"const": 1}}, 10, 7),
    ({"multipleOf": 0.01, "maximum": 1e308}, 19.99, 19.995),
    ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
    ({"gt": 1, "x-unit": "kg"}, 2, 1),
    ({"items": {"type": "string", "nullable": True}}, [None], [{}]),
    ({"prefixItems": [{"const": 1}], "items": False}, [1], [1, 2]),
    ({"items": [{"const": 1}], "additionalItems": {"const": 2}}, [1, 2], [1, 1]),
    ({"allOf": [{"prefixItems": [True]}], "unevaluatedItems": False}, [1], [1, 2]),
    ({"contains": {"const": 1}, "maxContains": 1}, [2, 1], [1, 1]),
    ({"uniqueItems": True}, [1, "1"], [{"a": 1}, {"a": 1.0}]),
    ({"patternProperties": {"^a": True}, "additionalProperties": False}, {"ab": 1}, {"b": 1}),
    ({"propertyNames": {"maxLength": 1}, "minProperties": 1}, {"a": 1}, {"ab": 1}),
    ({"anyOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
    ({"dependentRequired": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
    ({"dependencies": {"a": {"maxProperties": 1}}}, {"a": 1}, {"a": 1, "b": 1}),
    ({"pattern": r"^[\w-.]+\u0031[^]$"}, "a-b.1\n", "a b1c"),
    ({"format": "uri", "minLength": 2}, "corp.example/page", "a"),
    ({"maxItems": 2.0, "minContains": 1.0}, [1, 2], [1, 2, 3]),
]


def tool(parameters, **keys):
    return {"description": "d", "parameters": parameters, **keys}


def errors(run):
    return [None if result["ok"] else result["output"] for result in run.results]


def test_a_pydantic_schema_is_enforced_in_words_that_name_the_fault(cage):
    world = cage.world(tools={"adopt": tool(PYDANTIC, output="{{args.pet.kind}}")})
    dog = {"kind": "dog"}
    calls = [
        ({"pet": {**dog, "pups": [dog]}, "born": None}, None),
        ({"pet": {"kind": "cat", "lives": 10}}, "'pet.lives' must be at most 9"),
        ({"pet": {**dog, "pups": [{**dog, "age": 1}]}}, "'pet.pups[0].age' is not known"),
        ({"pet": {"kind": "eel"}}, "'pet.kind' must be cat; or 'pet.kind' must be dog"),
        ({"pet": dog, "born": {}}, "'born' must be of type string; or 'born' must be of type null"),
    ]
    run = cage.play(*(act("adopt", **args) for args, _ in calls), world=world)
    assert run.outputs[0] == "dog"
    for (_, words), error in zip(calls[1:], errors(run)[1:], strict=True):
        assert words in error


def test_each_keyword_passes_what_fits_and_nothing_else(cage):
    tools, acts = {}, []
    for number, (schema, *values) in enumerate(KEYWORDS):
        tools[f"t{number}"] = tool({"$schema": DRAFT_7, "properties": {"x": schema}})
        acts += [act(f"t{number}", x=value) for value in values]
    found = errors(cage.play(*acts, world=cage.world(tools=tools)))
    for case, fits, misfit in zip(KEYWORDS, found[::2], found[1::2], strict=True):
        assert fits is None and "'x" in (misfit or ""), case


def test_the_arguments_may_be_declared_through_a_reference(cage):
    schema = {"$ref": "#/definitions/a~1b%20c", "definitions": {"a/b c": PYDANTIC["$defs"]["Cat"]}}
    world = cage.world(tools={"t": tool(schema, output="{{args.kind}}")})
    assert cage.play(act("t", kind="cat"), world=world).outputs == ["cat"]
    misspelt = cage.world(tools={"t": tool(schema, output="{{args.kidn}}")})
    assert "kind, lives" in cage.fails("BAD_VALUE", "world", "check", misspelt)


def test_numbers_listed_for_a_text_are_the_texts_that_were_typed(cage):
    text = "name: w\nversion: 1\ntask: T\ntools:\n  t:\n    description: d\n"
    text += "    parameters: {properties: {x: {type: string, enum: [1.10, 2]}}}"
    world = cage.write("w/world.yaml", text).parent
    run = cage.play(*(act("t", x=value) for value in ("1.10", "2", "1.1")), world=world)
    assert [result["ok"] for result in run.results] == [True, True, False]


@pytest.mark.parametrize(
    ("schema", "code", "words"),
    [
        ({"$ref": "https://schemas.example/a"}, "BAD_VALUE", "not supported"),
        ({"$ref": "#/$defs/Absent"}, "BAD_VALUE", "no schema"),
        ({"$ref": "#/properties"}, "BAD_VALUE", "no schema"),
        ({"anyOf": [{"$ref": "#/properties/x"}]}, "BAD_VALUE", "leads back"),
        ({"$dynamicRef": "#a"}, "BAD_VALUE", "$dynamicRef"),
        ({"$id": "a"}, "BAD_VALUE", "$id"),
        ({"maxItems": 2.5}, "BAD_VALUE", "a whole number"),
        ({"multipleOf": 0}, "BAD_VALUE", "multipleOf"),
        ({"patternProperties": {"(": True}}, "BAD_VALUE", "pattern"),
        ({"not": {"requird": []}}, "UNKNOWN_KEY", "'required'"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(cage, schema, code, words):
    world = cage.world(tools={"t": tool({"properties": {"x": schema}})})
    assert words in cage.fails(code, "world", "check", world)


def nested(depth):
    return [nested(depth - 1)] if depth else 1


LIST_OF_X = {"type": "array", "items": {"$ref": "#/properties/x"}}
LONG = "n" * 1_000_000


def each_item(schema, **defs):
    return {"items": schema, "$defs": defs}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "easy", "hostile"),
    [
        ({"anyOf": [LIST_OF_X, LIST_OF_X]}, [[]], nested(55)),
        ({"items": {"not": {"pattern": "^(a+)+$"}}}, ["ab"], ["a" * 17 + "b"] * 5000),
        ({"uniqueItems": True}, [1, 2], list(range(20000))),
        (each_item({"$ref": f"#/properties/x/$defs/{LONG}"}, **{LONG: {}}), [1], [1] * 1000),
        (each_item({"dependentRequired": {LONG: []}}), [{}], [{}] * 1000),
        (each_item({"type": ["integer"] * 100_000}), [1], [1] * 1000),
    ],
    ids=["unions", "patterns", "unique", "reference", "names", "types"],
)
def test_arguments_that_would_take_for_ever_fail_and_never_pass(cage, schema, easy, hostile):
    world = cage.world(tools={"t": tool({"properties": {"x": schema}})})
    found = errors(cage.play(act("t", x=easy), act("t", x=hostile), world=world))
    assert found[0] is None and "too long to check" in found[1]


@pytest.mark.slow
def test_many_deep_paths_under_a_recursive_union_are_read_in_time(cage):
    node = {"additionalProperties": {"$ref": "#/properties/x"}}
    schema = {"properties": {"x": {"anyOf": [node, node]}}}
    deep = {f"k{i}": 1 for i in range(4000)}
    for _ in range(20):
        deep = {"a": deep}
    run = cage.play(act("t", x=deep), world=cage.world(tools={"t": tool(schema)}))
    assert run.outputs == ["Done."]


@pytest.mark.slow
def test_a_world_with_long_lists_of_choices_loads_in_time(cage):
    defs = {"d0": {"enum": list(range(50_000))}}
    defs |= {f"d{i + 1}": {"allOf": [{"$ref": f"#/$defs/d{i}"}] * 2} for i in range(12)}
    schema = {"$defs": defs, "properties": {"x": {"$ref": "#/$defs/d12"}}}
    run = cage.play(act("t", x=0), world=cage.world(tools={"t": tool(schema)}))
    assert run.outputs == ["Done."]
