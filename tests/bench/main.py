"""The benchmarks. Each gives the ratio of two times that it measures in one run."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    """The product, the test programs, and an empty folder to work in."""

    krec: Path
    programs: Path
    folder: Path

    def run(self, *words: str) -> tuple[float, str]:
        """Runs krec, which must succeed, and returns the seconds that it took and its stdout."""
        start = time.perf_counter()
        done = subprocess.run([self.krec, *words], cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"krec {' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
        return time.perf_counter() - start, done.stdout


@dataclass(frozen=True)
class Result:
    what: str
    device: str
    seconds: float
    baseline_seconds: float
    most: float


def sweep(bench: Bench) -> Result:
    """A sweep of 200 shapes, which verifies each, beside a plain replay of each."""
    grids, blocks = range(1, 26), range(32, 257, 32)
    bench.run("record", "-o", "pool", "--", str(bench.programs / "needs"), "pool", "256")
    replays, device = 0.0, ""
    for grid in grids:
        for block in blocks:
            seconds, printed = bench.run(
                "replay", "pool", "--json", f"--grid={grid}", f"--block={block}"
            )
            replays, device = replays + seconds, json.loads(printed)[0]["device"]["name"]
    lists = [f"--grids={','.join(map(str, grids))}", f"--blocks={','.join(map(str, blocks))}"]
    seconds, printed = bench.run("tune", "pool", "--json", *lists)
    verified = sum(trial["status"] == "ok" for trial in json.loads(printed)["trials"])
    if verified != len(grids) * len(blocks):
        sys.exit(f"the sweep verified {verified} shapes")
    return Result(
        "200 shapes of a 256 MiB capture, beside 200 replays", device, seconds, replays, 0.1
    )


BENCHMARKS: dict[str, Callable[[Bench], Result]] = {"sweep": sweep}


def main() -> int:
    krec, programs, *names = sys.argv[1:]
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"no benchmark is named {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    missed = 0
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            result = BENCHMARKS[name](Bench(Path(krec), Path(programs), Path(folder)))
        ratio = result.seconds / result.baseline_seconds
        missed += ratio > result.most
        print(f"{name}: {result.what}, on {result.device}")
        print(
            f"  {result.seconds:.2f} s / {result.baseline_seconds:.2f} s = {ratio:.3f}, "
            f"which {'MISSES' if ratio > result.most else 'meets'} the goal of {result.most}"
        )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
