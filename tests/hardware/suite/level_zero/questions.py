"""Steps that ask Intel's driver a question. One fails when krec relies on a different answer."""

import signal

from probes import ROOT
from suite.step import Command, Workspace, judge

GRANULE = 2 << 20
DEVICE_LOST = 0x7000_0001


def ask(*words: str) -> Command:
    return [ROOT / "programs" / "questions", *words]


def _size(size: int) -> str:
    power = min(size.bit_length() - 1, 30) // 10
    return f"{size >> 10 * power} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"


def page_sizes(space: Workspace) -> str:
    """Which page size does the driver want for a mapping of each size?"""
    smallest: dict[int, int] = {}
    found = space.run(ask("page-sizes")).json()
    for size, page in found:
        smallest.setdefault(page, size)
    answer = "; ".join(f"{_size(page)} from {_size(size)}" for page, size in smallest.items())
    return judge(all(GRANULE % page == 0 for size, page in found if size <= 1 << 30), answer)


def engines(space: Workspace) -> str:
    """Which engines can copy while a compute list waits for an event? A paused launch needs one."""
    found = space.run(ask("engines")).json()

    def names(free: bool) -> str:
        chosen = [it for it in found if it["free"] == free]
        kinds = {True: "compute", False: "copy"}
        words = [f"{kinds[it['computes']]} {it['group']}.{it['index']}" for it in chosen]
        return ", ".join(words) or "none"

    answer = f"free: {names(True)}; held up: {names(False)}"
    return judge(any(it["free"] for it in found), answer)


def fault(space: Workspace) -> str:
    """What becomes of a process whose kernel writes to unmapped memory?"""
    output = space.attempt(ask("fault"))
    if output.status < 0:
        ending = signal.Signals(-output.status)
        return judge(ending == signal.SIGABRT, f"the process ends with {ending.name}")
    found = output.json()
    answer = f"the process lives; its wait gives {found['wait']:#x}"
    answer += f", and zeDeviceGetStatus {found['status']:#x}"
    return judge(found["wait"] == DEVICE_LOST, answer)


def addresses(space: Workspace) -> str:
    """Where does each kind of memory lie, and does a kernel see the pointer that the host has?"""
    found = space.run(ask("addresses")).json()
    places = [f"{kind} {found[kind]:#x}" for kind in ("device", "shared", "host", "global")]
    seen = "the same pointer" if found["unchanged"] else "another pointer"
    return judge(found["unchanged"], f"{', '.join(places)}; a kernel sees {seen}")
