"""The step that runs `krec doctor`."""

from suite.packed import KREC
from suite.step import Step, Workspace, judge


def doctor(api: str) -> Step:
    """The doctor passes. Its answer is the versions, and each finding that is not `ok`."""

    def action(space: Workspace) -> str:
        output = space.attempt([KREC, "doctor", "--json", "--api", api, "--timeout", "25"])
        report = output.json()
        checks = [it for part in (report, *report["vendors"]) for it in part["checks"]]
        told = [it for it in checks if it["status"] != "ok" or it["check"] == "versions"]
        answer = "; ".join(f"{it['check']} {it['status']}: {it['detail']}" for it in told)
        return judge(output.status == 0, answer)

    return Step("doctor", 80, action)
