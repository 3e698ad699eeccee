"""Holds the daemon's replies and events against protocol/protocol.json."""

import json
from pathlib import Path

PROTOCOL = json.loads((Path(__file__).parents[2] / "protocol/protocol.json").read_text())
DEFINITIONS = PROTOCOL["definitions"]
OPERATIONS = {row["name"]: row for row in PROTOCOL["operations"]}
EVENTS = {row["name"]: row for row in PROTOCOL["events"]}
# An event may have the fields of a type, or of an operation's reply.
LIKENESSES = {name: row.get("reply") for name, row in OPERATIONS.items()} | {
    name: rule.get("fields") for name, rule in DEFINITIONS.items()
}
DTYPES = [row["name"] for row in PROTOCOL["types"]]
ERRORS = [row["name"] for row in PROTOCOL["errors"]]

LEAVES = {
    "integer": lambda value: type(value) is int and 0 <= value < 2**53,
    "number": lambda value: type(value) in (int, float),
    "string": lambda value: type(value) is str,
    "boolean": lambda value: type(value) is bool,
    "null": lambda value: value is None,
    "dtype": lambda value: value in DTYPES,
    "error_code": lambda value: value in ERRORS,
    "value": lambda value: type(value) in (int, float, str, bool, list),
}


def problems(value, rule, path):
    """Yields each way in which a value breaks a rule."""
    kind = rule["type"]
    if kind in DEFINITIONS:
        yield from problems(value, DEFINITIONS[kind], path)
    elif kind == "either":
        if all(any(problems(value, option, path)) for option in rule["of"]):
            yield f"{path} matches no alternative"
    elif kind == "list" and type(value) is list:
        for index, item in enumerate(value):
            yield from problems(item, rule["of"], f"{path}[{index}]")
    elif kind == "map" and type(value) is dict:
        for key, item in value.items():
            yield from problems(item, rule["of"], f"{path}.{key}")
    elif kind == "object" and type(value) is dict:
        for key in value.keys() - rule["fields"].keys():
            yield f"{path}.{key} is not described"
        for key, field in rule["fields"].items():
            if key in value:
                yield from problems(value[key], field, f"{path}.{key}")
            elif field.get("required"):
                yield f"{path}.{key} is missing"
    elif kind not in LEAVES or not LEAVES[kind](value):
        yield f"{path} is not of type {kind}"
    elif "choices" in rule and value not in rule["choices"]:
        yield f"{path} is not one of {rule['choices']}"


def check(message, operation):
    """Asserts that a message is a well-formed event, or a reply to this operation."""
    if "event" in message:
        event = EVENTS[message["event"]]
        fields = LIKENESSES[event["like"]] if "like" in event else event["fields"]
        fields = {"event": {"type": "string"}, **fields}
    else:
        fields = DEFINITIONS["reply"]["fields"]
        if "error" not in message:
            fields = {**fields, **OPERATIONS[operation].get("reply", {})}
    found = list(problems(message, {"type": "object", "fields": fields}, "message"))
    assert not found, f"{found} in {message}"
