"""Steps that ask AMD's runtime a question. One fails when krec relies on a different answer."""

from probes import ARENA
from suite.recording import record
from suite.step import Workspace, judge, probe


def reservation_cost(space: Workspace) -> str:
    """Does a slot take as much host memory as it has addresses?"""
    found = space.run(probe("hip.reserve", "cost")).json()
    judge(found["granted"], "a slot of 1 GiB was not granted")
    return f"a slot of 1024 MiB makes {found['growth'] >> 20} MiB of host memory resident"


def static_globals(space: Workspace) -> str:
    """Does the loader move a `static` variable as far as one that can be found by name?"""
    found = space.run(probe("hip.kernels", "addresses")).json()
    judge(found["found by name"], "hipModuleGetGlobal gives another address than a kernel sees")
    exported, hidden = found["moves"]
    answer = f"an exported variable moved by {exported:#x}, and a static one by {hidden:#x}"
    return judge(exported == hidden, answer)


def large_bar(space: Workspace) -> str:
    """Can the host read device memory? If so, can it under krec, with the arena and without?"""
    command = probe("hip.host_access")
    if (plain := space.run(command).json()["seen"]) != "the data":
        return f"no large BAR: without krec, the host gets {plain} from device memory"
    usual = record(space, command, {})[0].json()
    without = record(space, command, {"KREC_ARENA": "off"})[0].json()
    where = "in" if usual["address"] in ARENA else "outside"
    answer = f"large BAR; under krec the host gets {usual['seen']} {where} the arena"
    answer += f", and {without['seen']} with KREC_ARENA=off"
    return judge(without["seen"] == "the data", answer)
