"""The step that checks the verdicts of `survey`, on an application whose flaws are known."""

from functools import partial

from suite.cuda.application import survey
from suite.step import Step, Workspace, judge, perform, probe

#: A flaw, the number of sound kernels beside it, the verdict, and words of the answer.
CASES = [
    ("none", 3, "PASS", "6 launches seen of the profiler's 6; 3 kernels captured, 3 verified"),
    ("unseen", 3, "FAIL", "6 launches seen of the profiler's 8; 3 kernels captured, 3 verified; 2"),
    (
        "unprofiled",
        1,
        "FAIL",
        "launches not counted; 1 kernels captured, 1 verified; exit status 1",
    ),
    ("graph", 3, "PASS", "7 launches seen of the profiler's 7; 1 kernels captured, 1 verified"),
    ("changed", 1, "FAIL", "1 verified; the output under krec is not the same"),
    ("uncaptured", 1, "FAIL", "1 verified; 1 not captured, of noisy"),
    ("noisy", 19, "PASS", "20 kernels captured, 19 verified; noisy differs (it is non-determ"),
    ("noisy", 18, "FAIL", "19 kernels captured, 18 verified; under 95% verify; noisy differs"),
    ("aliased", 19, "PASS", "20 kernels captured, 19 verified; aliased differs"),
    ("masked", 19, "FAIL", "20 kernels captured, 19 verified; 1 unexplained; masked"),
]


def rules(space: Workspace) -> str:
    wrong = []
    for flaw, count, verdict, words in CASES:
        command = probe("cuda.flawed", flaw, str(count))
        action = partial(survey, command=command, env={}, only_graphs=flaw == "graph")
        result = perform(Step(f"{flaw}-{count}", 60, action), space.folder, space.deadline)
        space.log((space.folder / result.name / "log.txt").read_text())
        if result.verdict != verdict or words not in result.answer:
            wrong.append(
                f"{result.name} should {verdict}, and gave {result.verdict}: {result.answer}"
            )
    answer = f"{len(CASES) - len(wrong)} of {len(CASES)} applications get the right verdict"
    return judge(not wrong, "; ".join([answer, *wrong]))
