"""Steps that ask the driver a question. One fails when krec relies on a different answer."""

from collections import Counter

from probes import ARENA
from suite.recording import record
from suite.step import Workspace, judge, probe


def resolver(space: Workspace) -> str:
    """Does cuGetProcAddress still answer with exports once cuInit has succeeded?"""
    found = space.run(probe("cuda.resolver")).json()
    foreign = found["foreign"]
    answer = f"{found['answers']} answers after cuInit; {len(foreign)} names are not exports"
    answer += f": {', '.join(foreign[:5])}" if foreign else ""
    return judge(found["answers"] > 0 and not foreign, answer)


def variables(space: Workspace, loading: str) -> str:
    """Do globals move between runs, and does the driver find the LOCAL ones by name?"""
    env = {"CUDA_MODULE_LOADING": loading}
    first, second = (space.run(probe("cuda.variables"), env).json() for _ in range(2))
    found = {name: it for name, it in first["addresses"].items() if isinstance(it, int)}
    missing = [name for name in first["addresses"] if name not in found]
    moved = sum(second["addresses"][name] != address for name, address in found.items())
    answer = f"{first['symbols']} variables, {first['local']} LOCAL: {len(found)} look-ups of "
    answer += f"{len(first['addresses'])} succeed, {moved} addresses move between runs"
    answer += f"; not found: {', '.join(missing)}" if missing else ""
    # No kernel can change a string literal or an unused variable, so a replay does without them.
    needed = [name for name in missing if not name.startswith(("$str", "unused"))]
    return judge(bool(found) and not needed, answer)


def _reload(space: Workspace, library: str) -> tuple[str, list[dict[str, str]]]:
    found = space.run(probe("cuda.wrappers", library)).json()
    judge(found["wrappers"] > 0, "no wrapper was found")
    ways = Counter(f"outer fatbin {it['outer']}, cuLink {it['relinked']}" for it in found["tried"])
    answer = [f"{found['linked']} of {found['wrappers']} wrappers are of version 2"]
    answer += [f"{count} tried: {way}" for way, count in ways.items()]
    return "; ".join(answer), found["tried"]


def own_wrapper(space: Workspace) -> str:
    """Does the code of a version 2 wrapper run without the wrapper? Replay loads the outer."""
    answer, [ways] = _reload(space, "own")
    return judge(ways["outer"] == "works", answer)


def cublas_wrappers(space: Workspace) -> str:
    """Has cuBLAS any version 2 wrapper, and does its code load in either way?"""
    answer, tried = _reload(space, "cublas")
    for_this_device = [it for it in tried if not all("NO_BINARY" in way for way in it.values())]
    return judge(all("works" in it.values() for it in for_this_device), answer)


def mapped_queries(space: Workspace) -> str:
    """What does the driver itself say of memory like the arena's, and can a copy span mappings?"""
    plain, mapped = (
        space.run(probe("cuda.queries", kind)).json()["answers"] for kind in ("allocated", "mapped")
    )
    copies = [f"{name} across two mappings {mapped[name]}" for name in ("copy", "peer copy")]
    answer = f"{', '.join(copies)}; unlike cuMemAlloc's: {_differences(plain, mapped)}"
    return judge(mapped["copy"] == mapped["peer copy"] == "works", answer)


def arena_queries(space: Workspace) -> str:
    """Does a small allocation answer under the shim as it does without?"""
    command = probe("cuda.queries", "allocated")
    plain = space.run(command).json()["answers"]
    output, _ = record(space, command, {"KREC_LOG": "warn"})
    address, arena = output.json()["address"], output.json()["answers"]
    judge(address in ARENA, f"the allocation at {address:#x} is not in the arena")
    differing = [name for name in plain if arena[name] != plain[name]]
    answer = f"{len(plain) - len(differing)} of {len(plain)} answers are the driver's own"
    answer += f"; not so: {_differences(plain, arena)}" if differing else ""
    return judge(not differing, answer)


def _differences(usual: dict[str, object], other: dict[str, object]) -> str:
    return ", ".join(f"{name} = {it}" for name, it in other.items() if it != usual[name]) or "none"


def legacy_stream(space: Workspace) -> str:
    """Does the legacy stream show work that is pending on another thread's per-thread stream?"""
    pending = space.run(probe("cuda.streams")).json()
    judge(not pending["idle"], "no answer: the legacy stream was busy before any launch")
    # Only a "no" needs the kernel to have outlasted the queries.
    is_sure = pending["kernel"] or (pending["stream"] and pending["event"])
    judge(is_sure, "no answer: the kernel ended before the queries did")
    stream, event = ("yes" if pending[name] else "no" for name in ("stream", "event"))
    answer = f"cuStreamQuery reports it: {stream}; an event recorded there waits for it: {event}"
    return judge(pending["event"], answer)
