"""The step for a whole application: are its launches all seen, and do its captures verify?"""

import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from suite.packed import KREC
from suite.recording import captures, record
from suite.step import Command, Failed, Workspace, judge

LEAST_PERCENT = 95
REPLAYS_AT_ONCE = 4

#: CUPTI reports a graph's small copies and fills as kernels with names like `memcpy32_post`.
COPY_NODE = re.compile(r"mem(cpy|set)\d+\w*")
#: This warning says that a match proves little. It explains no mismatch.
NO_EXCUSE = "changed no byte"

Launch = dict[str, Any]
Shape = tuple[int, ...]
Kernels = set[tuple[str, Shape]]


class Count(NamedTuple):
    answer: str
    problems: list[str]
    #: What krec saw, and what the profiler saw in graphs.
    seen: Kernels
    in_graphs: Kernels


class Miss(NamedTuple):
    """A capture that does not verify."""

    kernel: str
    trouble: str
    explanations: list[str]

    def __str__(self) -> str:
        return (
            f"{self.kernel[:60]} {self.trouble} ({' / '.join(self.explanations) or 'no warning'})"
        )


def _shape(launch: Launch) -> Shape:
    return *launch["grid"], *launch["block"]


def _keys(launches: list[Launch]) -> Kernels:
    return {(it["kernel"], _shape(it)) for it in launches}


def _names(kernels: set[str]) -> str:
    return ", ".join(name[:60] for name in sorted(kernels)[:3])


def _replay(space: Workspace, capture: Launch) -> Miss | None:
    replay = space.attempt([KREC, "replay", "--verify", "--json", space.folder / capture["path"]])
    outcome = replay.json()[0] if replay.stdout.strip() else {}
    if replay.status == 0 and outcome.get("verified") is True:
        return None
    # A replay's own warnings are guesses that any failure gets, so they do not count.
    explanations = [it for it in capture["warnings"] if NO_EXCUSE not in it]
    if (outcome.get("diagnosis") or {}).get("cause") == "non-deterministic":
        explanations.append("it is non-deterministic")
    trouble = "differs" if replay.status == 1 else f"ends with status {replay.status}"
    return Miss(capture["kernel"], trouble, explanations)


def _count(space: Workspace, command: Command, env: Mapping[str, str]) -> Count:
    """Runs the profiler and krec in one process, so that both see the same launches."""
    try:
        output, listing = record(
            space, [*command, "profile"], {**env, "KREC_MEMORY": "none"}, "count"
        )
        ran, seen = output.json(), captures(space, listing)
    except Failed as failure:
        return Count("launches not counted", [str(failure)], set(), set())
    ran = [it for it in ran if not (it["graph"] and COPY_NODE.fullmatch(it["kernel"]))]
    # By shape, so that the verdict does not rest on how CUPTI spells a name.
    expected, counted = Counter(map(_shape, ran)), Counter[Shape]()
    for it in seen:
        counted[_shape(it)] += it["occurrences"]
    problems = []
    if unseen := expected - counted:
        suspects = {it["kernel"] for it in ran if _shape(it) in unseen}
        suspects = suspects - {it["kernel"] for it in seen} or suspects
        problems.append(f"{unseen.total()} unseen, of {_names(suspects)}")
    if extra := counted - expected:
        problems.append(f"{extra.total()} that the profiler lacks")
    answer = f"{counted.total()} launches seen of the profiler's {len(ran)}"
    return Count(answer, problems, _keys(seen), _keys([it for it in ran if it["graph"]]))


def survey(
    space: Workspace, command: Command, env: Mapping[str, str], only_graphs: bool = False
) -> str:
    """Runs `command` bare, recorded, and with `profile` under a krec that only counts.

    With `only_graphs`, the recording is of the region in which it replays its graphs.
    """
    # The bare run fills these, so that the later two make the same choices of kernels.
    caches = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR")
    env = {**{name: str(space.folder / name.lower()) for name in caches}, **env}
    plain = space.run(command, env)
    region = {"KREC_START": "profiler"} if only_graphs else {}
    recorded, recording = record(space, command, {**env, **region})
    found = captures(space, recording)
    counts, problems, seen, in_graphs = _count(space, command, env)
    space.log(counts)
    if recorded.stdout != plain.stdout:
        problems.append("the output under krec is not the same")
    wanted = seen & in_graphs if only_graphs else seen
    if seen and not wanted:
        problems.append("no kernel was seen in a graph")
    if absent := wanted - _keys(found):
        problems.append(f"{len(absent)} not captured, of {_names({name for name, _ in absent})}")

    with ThreadPoolExecutor(REPLAYS_AT_ONCE) as pool:
        misses = [it for it in pool.map(partial(_replay, space), found) if it]
    misses.sort(key=lambda it: len(it.explanations))
    space.log("\n".join(map(str, misses)))
    verified = len(found) - len(misses)
    if 100 * verified < LEAST_PERCENT * len(found):
        problems.append(f"under {LEAST_PERCENT}% verify")
    if unexplained := sum(not it.explanations for it in misses):
        problems.append(f"{unexplained} unexplained")
    answer = f"{counts}; {len(found)} kernels captured, {verified} verified"
    return judge(not problems, "; ".join([answer, *problems, *map(str, misses[:3])]))
