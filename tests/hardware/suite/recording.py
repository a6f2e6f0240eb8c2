"""Steps that run programs under krec."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from suite.packed import KREC
from suite.step import Command, Failed, Output, Step, Workspace, judge, probe

#: A framework's first import may come from a cold disk.
FRAMEWORK_SECONDS = 150


def record(
    space: Workspace, command: Command, env: Mapping[str, str], name: str = "krec-out"
) -> tuple[Output, Path]:
    """Runs a command that succeeded without the shim. Gives its output and its recording."""
    recording = space.recordings / name
    env = {"KREC_LOG": "debug", **env}
    output = space.attempt([KREC, "record", "-o", recording, "--", *command], env)
    if output.status != 0:
        own = [line for line in output.stderr.splitlines() if not line.startswith(("krec", " "))]
        words = own[-1] if own else output.last_words()
        raise Failed(f"exit status {output.status} under krec alone: {words}")
    return output, recording


def captures(space: Workspace, recording: Path) -> list[dict[str, Any]]:
    listing = space.attempt([KREC, "list", "--json", recording])
    if listing.status != 0 or not listing.json():
        raise Failed(f"nothing was captured: {listing.last_words()}")
    return list(listing.json())


def round_trip(
    space: Workspace,
    command: Command,
    env: Mapping[str, str] | None = None,
    names_its_kernels: bool = False,
) -> str:
    """A program prints the same under the shim, and each of its captures verifies."""
    plain = space.run(command, env)
    recorded, recording = record(space, command, env or {})
    judge(recorded.stdout == plain.stdout, "the output under krec is not the same")
    found = captures(space, recording)
    problems = []
    if names_its_kernels:
        names = [line.split()[0] for line in plain.stdout.splitlines()]
        missing = [name for name in names if not any(name in it["kernel"] for it in found)]
        problems += [f"{name} was not captured" for name in missing]

    verified = linked = 0
    for capture in found:
        path = space.folder / capture["path"]
        linked += len(json.loads(path.read_text())["image"]["parts"]) > 1
        replay = space.attempt([KREC, "replay", "--verify", "--json", path])
        if replay.status == 0 and replay.json()[0]["verified"] is True:
            verified += 1
        else:
            words = "its output differs" if replay.status == 1 else replay.last_words()
            problems.append(f"{capture['kernel'][:60]}: {words}")
    warned = sum(bool(capture["warnings"]) for capture in found)
    answer = f"same output; {verified} of {len(found)} captures verify"
    wrappers = f"{linked} from version 2 wrappers, " if linked else ""
    answer += f" ({wrappers}{warned} with warnings)"
    return judge(not problems, "; ".join([answer, *problems[:3]]))


def framework(name: str, *arguments: str) -> Step:
    action = partial(round_trip, command=probe(*arguments))
    return Step(name, FRAMEWORK_SECONDS, action, needs_runtime=True)


def count_launches(space: Workspace, command: Command, reference: Command) -> str:
    """krec lists the same launches of `command` as `reference` prints."""
    expected = space.run(reference).json()
    judge(bool(expected), "the reference run recorded no kernel, so there is nothing to compare")
    _, recording = record(space, command, {"KREC_MEMORY": "none", "KREC_COUNT": "all"})
    seen = captures(space, recording)

    # CUPTI's names are demangled in its own way, so launches are matched by shape.
    def shape(launch: dict[str, Any]) -> tuple[int, ...]:
        return *launch["grid"], *launch["block"]

    gap = Counter(map(shape, expected)) - Counter(map(shape, seen))
    missed = sorted({launch["kernel"][:60] for launch in expected if shape(launch) in gap})
    answer = f"{len(expected)} kernels ran, krec saw {len(seen)}"
    answer += f"; missed {', '.join(missed)}" if missed else ""
    return judge(not gap and len(seen) == len(expected), answer)
