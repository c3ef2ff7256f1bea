"""The share of lm-evaluation-harness's tasks whose output type, filters and metrics we support.

Every task's file is read as a run reads it, and its outline is declared. No data is loaded and no
task's own Python is imported, so this says what is refused, and not that the rest has been run.
"""

import argparse
from collections import Counter, defaultdict

from pytest_edueval.benchmarks import harness
from pytest_edueval.benchmarks._harness.index import installed_index
from pytest_edueval.benchmarks._harness.loaded import unsupported
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.errors import UsageError, some

OUTPUT_TYPES = ("multiple_choice", "generate_until", "loglikelihood", "loglikelihood_rolling")


def examine(name: str) -> tuple[bool, str]:
    """Whether a task is supported. Then how its metrics are aggregated, or else the cause."""
    benchmark = harness(name)
    try:
        [task] = outline_of(benchmark).tasks
    except UsageError as error:
        return False, f"its file cannot be read: {str(error).replace(name, 'it'):.100}"
    [member] = benchmark.definition.members.values()
    if need := unsupported(member):
        return False, f"it needs {need}"
    if member.config.get("output_type", "generate_until") not in OUTPUT_TYPES:
        return False, f"it has the output type {member.config['output_type']}"
    if "class" in member.config:
        return True, "a Python class, whose metrics are known once it is loaded"
    if any(metric.aggregate == "custom" for metric in task.metrics):
        return True, "some metric is aggregated by the task's own function, without an interval"
    return True, "every metric has an interval"


def unreadable_groups(names: list[str]) -> list[str]:
    failures = []
    for name in names:
        try:
            outline_of(harness(name))
        except UsageError as error:
            failures.append(f"{name}: {error}")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", action="store_true", help="declare every group and tag too")
    args = parser.parse_args()
    index = installed_index()
    tasks = [name for name, listing in index.items() if listing.kind.endswith("task")]
    found = defaultdict(list)
    for name in tasks:
        found[examine(name)].append(name)
    for supported, heading in ((True, "supported"), (False, "not supported")):
        counts = Counter({why: len(names) for (ok, why), names in found.items() if ok == supported})
        print(f"{heading}: {counts.total():,} of {len(tasks):,}, {counts.total() / len(tasks):.2%}")
        for why, count in counts.most_common():
            print(f"  {count:6,}  {why}: {some(found[supported, why])}", flush=True)
    if args.groups:
        groups = [name for name, listing in index.items() if listing.kind in ("group", "tag")]
        failures = unreadable_groups(groups)
        print(f"groups and tags that cannot be declared: {len(failures)} of {len(groups):,}")
        for failure in failures:
            print(f"  {failure:.200}")


if __name__ == "__main__":
    main()
