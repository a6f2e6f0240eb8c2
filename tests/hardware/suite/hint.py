"""The step that asks many processes for the arena's addresses."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from suite.step import Command, OutOfTime, Workspace, judge


def address_hint(space: Workspace, command: Command, processes: int) -> str:
    """Is the arena's address granted in every fresh process?"""

    def reserve(_: int) -> Any:
        try:
            return space.run(command).json()
        except OutOfTime:
            return None

    with ThreadPoolExecutor(4) as pool:
        results = [result for result in pool.map(reserve, range(processes)) if result]
    judge(bool(results), "no process finished in time")
    misses = [result for result in results if not result["granted"]]
    answer = f"{len(misses)} misses in {len(results)} processes"
    answer += f" (no time for all {processes})" if len(results) < processes else ""
    answer += f"; granularity {results[0]['granularity'] // 1024} KiB"
    if misses and "instead" in misses[0]:
        answer += f"; granted instead: {', '.join(misses[0]['instead']) or 'nothing'}"
    return judge(not misses, answer)
