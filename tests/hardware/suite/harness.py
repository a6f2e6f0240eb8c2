"""The step that runs the end-to-end tests on the installed driver."""

import os
import re
import shutil
from pathlib import Path

from probes import ROOT, vendor
from suite.packed import BIN, PACKED, unpack
from suite.report import files_in, size_of
from suite.step import OutOfTime, Workspace, judge

#: What a test that passed may leave, so that the archive has room for the other steps' captures.
KEPT_BYTES = 128 << 10

#: How the names of each vendor's tests end, or nearly so.
SUFFIXES = {"cuda": "::cuda", "hip": "::hip", "level-zero": "::level_zero"}


def _unpacked_programs(space: Workspace) -> Path:
    """A copy of the programs, so that the built folder stays small and may be read-only."""
    programs = space.folder / "programs"
    shutil.copytree(ROOT / "programs", programs, symlinks=True)
    for packed in programs.glob("lib/*.xz"):
        unpack(packed, packed.with_suffix(""))
    return programs


def harness(space: Workspace, cases: list[str]) -> str:
    """Runs the tests with any of `cases` in their names, or all of them."""
    env = {
        "HARNESS_BIN": str(BIN),
        "HARNESS_PROGRAMS": str(_unpacked_programs(space)),
        "HARNESS_DEVICE": "installed",
        "HARNESS_KEEP": str(space.recordings),
    }
    # With one thread, a test's name and its verdict are not printed together.
    threads = min(12, max(2, len(os.sched_getaffinity(0))))
    tests = unpack(PACKED / "cases.xz", space.folder / "cases")
    # Captured messages are printed at the end, which a run that is out of time never reaches.
    command = [str(tests), f"--test-threads={threads}", "--nocapture", *cases]
    command += [f"--skip={suffix}" for name, suffix in SUFFIXES.items() if name != vendor()]
    try:
        output = space.attempt(command, env)
    except OutOfTime as stopped:
        output = stopped.output
    verdicts = dict(re.findall(r"^test (\S+) \.\.\. (ok|FAILED|ignored)", output.stdout, re.M))
    # To the test runner, a test that skips itself has passed.
    skipping = re.findall(r"SKIPPED (\S+): ", output.stderr)
    passed = [name for name, it in verdicts.items() if it == "ok" and name not in skipping]
    failed = [name for name, it in verdicts.items() if it == "FAILED"]
    skipped = len(verdicts) - len(passed) - len(failed)
    for name in passed:
        for folder in space.recordings.glob(name.replace("::", ".") + ".*"):
            if size_of(files_in(folder)) > KEPT_BYTES:
                shutil.rmtree(folder, ignore_errors=True)

    answer = f"{len(passed)} passed, {skipped} skipped, {len(failed)} failed"
    answer += f": {', '.join(failed[:5])}" if failed else ""
    if "\ntest result: " not in output.stdout:
        cause = f"exit status {output.status}" if space.seconds_left() > 0 else "out of time"
        answer += f"; the rest did not finish ({cause})"
    return judge(output.status == 0 and bool(passed), answer)
