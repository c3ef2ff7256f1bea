"""Options that only make sense together, and the plan that they ask for."""

from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.results.plan import Plan, Rerun
from pytest_edueval.results.run import Run


def check_options(configuration: Configuration) -> None:
    typed = configuration.command.values
    adaptive, early = configuration.get("adaptive"), configuration.get("early_stop")
    for key in ("strategy", "bank", "precision"):
        if key in typed and not adaptive:
            raise UsageError(f"--edueval-{key} has no effect without --edueval-adaptive.")
    if (page := configuration.get("html")) and page.is_dir():
        raise UsageError(f"--edueval-html names a file to write, and {page} is a folder.")
    if "risk" in typed and not (adaptive or early):
        raise UsageError("--edueval-risk has no effect without --edueval-early-stop.")
    if "early_stop" in typed and not configuration.gates():
        raise UsageError("--edueval-early-stop needs a gate to settle.")
    if configuration.get("shard") and (adaptive or "early_stop" in typed):
        raise UsageError("a shard sees a part of the answers, so it cannot stop early or adapt.")
    if "require_complete" in typed and (waiver := {"no_gates", "rerun"} & typed.keys()):
        flag = min(waiver).replace("_", "-")
        raise UsageError(
            f"--edueval-require-complete needs gates, and --edueval-{flag} drops them."
        )
    ungated = not configuration.has_gates and configuration.judges_gates
    if "require_complete" in typed and ungated and not configuration.get("shard"):
        why = (
            f"{configuration.path} has none"
            if configuration.path
            else "no [tool.edueval] was found"
        )
        raise UsageError(f"--edueval-require-complete needs a gate, but {why}.")
    if "gates" in typed and "rerun" in typed:
        raise UsageError("--edueval-rerun runs a biased sample, so it can judge no --edueval-gate.")
    if adaptive and configuration.get("rerun"):
        raise UsageError("--edueval-rerun runs a biased sample, so it cannot be adaptive.")


def choose_plan(configuration: Configuration, run: Run) -> Plan:
    # These need NumPy, which a full run can do without.
    if configuration.get("adaptive"):
        from pytest_edueval.adaptive.plan import AdaptivePlan

        return AdaptivePlan(
            run,
            budget=configuration.get("limit"),
            strategy=configuration.get("strategy"),
            bank=configuration.get("bank"),
            precision=configuration.get("precision"),
        )
    if configuration.get("early_stop") and run.manifest.gates:
        from pytest_edueval.results.early_stop import EarlyStop

        return EarlyStop(run)
    return Rerun(run.candidates) if configuration.get("rerun") else run.plan
