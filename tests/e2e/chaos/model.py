"""What a client's arrays must hold, and which of their elements must be spoiled.

A round of requests is sent without waiting. Once all have ended they are replayed here in order,
so that each outcome is held against the serial meaning: a task must fail if it reads what is
spoiled, and may otherwise fail only by being interrupted.
"""

import collections
import dataclasses
from collections.abc import Callable

import numpy as np


class Array:
    def __init__(self, id, values):
        self.id = id
        self.values = np.array(values, "uint32")
        self.spoiled = np.zeros(self.values.size, bool)

    def part(self, offset=0, count=None):
        return Part(self, offset, self.values.size - offset if count is None else count)


class Part:
    def __init__(self, array, offset, count):
        self.count = count
        self.values = array.values[offset : offset + count]
        self.spoiled = array.spoiled[offset : offset + count]
        self.fields = {"array": array.id, "offset": offset, "count": count}

    def expect(self, seen):
        assert len(seen) == self.count, f"{len(seen)} elements came for {self.fields}"
        [wrong] = np.nonzero(seen != self.values)
        assert not wrong.size, (
            f"{self.fields}: {wrong.size} wrong values from {wrong[0]} to {wrong[-1]}: "
            f"{seen[wrong[:4]]} should be {self.values[wrong[:4]]}"
        )


@dataclasses.dataclass
class Step:
    """If it has succeeded, `effect` takes its reply, checks it and gives each write's values."""

    request: dict
    reads: list[Part]
    writes: list[Part]
    effect: Callable
    is_task: bool = True


def replay(steps, replies, has_restarted):
    """Takes the steps' replies out of `replies`, and counts the tasks by outcome."""
    counts = collections.Counter()
    story = []
    for step in steps:
        reply = replies.pop(step.request["id"], None)
        story.append(f"{step.request} -> {reply}"[:600])
        try:
            outcome = settle(step, reply, has_restarted)
        except AssertionError as error:
            raise AssertionError("\n".join([*story, str(error)])) from None
        counts[outcome] += step.is_task
    return counts


def settle(step, reply, has_restarted):
    code = (reply or {}).get("error", {}).get("code")
    is_doomed = any(part.spoiled.any() for part in step.reads)
    if code == "interrupted":
        assert has_restarted and step.is_task, "no restart explains this"
    elif code == "dependency_failed":
        assert is_doomed, "nothing that it reads is spoiled"
    else:
        assert not code, "no restart explains this error"
        assert not is_doomed, "it succeeded on spoiled data"
        assert bool(reply) != step.request.get("quiet", False), "a reply too many or too few"
        for part, values in zip(step.writes, step.effect(reply) or [], strict=True):
            part.values[:] = values
    for part in step.writes:
        part.spoiled[:] = bool(code)
    return code or "done"
