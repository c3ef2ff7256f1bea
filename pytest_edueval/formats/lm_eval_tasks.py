"""The tasks of a log of lm-evaluation-harness, as the benchmarks that `--edueval-task` makes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_edueval.benchmarks._harness import identity
from pytest_edueval.benchmarks._harness.benchmark import Logged
from pytest_edueval.benchmarks._harness.building import SEED
from pytest_edueval.benchmarks._harness.definitions import Definition, Group, GroupScore, Member
from pytest_edueval.benchmarks._harness.items import as_options, filtered_answer, likeliest
from pytest_edueval.benchmarks._harness.measures import Measure, Measures, declared_measures
from pytest_edueval.benchmarks._harness.names import scope_name
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.errors import DataError, explain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Task
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.requests import Reply, TextScore
from pytest_edueval.formats.lm_eval_logs import Document, Log, Part, Summary, read_documents
from pytest_edueval.results.lines import Line, item_line
from pytest_edueval.results.recording import check_recorded

_LONGEST_QUESTION = 2000


def read_tasks(log: Log, tasks: Sequence[str], name: str | None) -> list[Part]:
    """A benchmark for each outermost group, and for each task that is in none.

    With a `name`, they are all one benchmark, as a tag's tasks are.
    """
    summary = log.summary
    members = {task: Member(task, summary.configs[task], entry=None) for task in tasks}
    groups = summary.group_subtasks if log.whole else {}
    groups = {group: inner for group, inner in groups.items() if inner and group not in members}
    inside = {child for inner in groups.values() for child in inner}
    definitions = []
    for root in (each for each in (*groups, *members) if each not in inside):
        own = {
            members[task].name: members[task] for task in _leaves(root, groups) if task in members
        }
        if own:
            definitions.append(
                Definition(scope_name(root), own, tuple(_groups(root, groups, summary)))
            )
    if name and len(definitions) > 1:
        definitions = [Definition(name, {member.name: member for member in members.values()})]
    return [_part(log, definition, name) for definition in definitions]


def _leaves(name: str, groups: Mapping[str, Sequence[str]]) -> list[str]:
    if name not in groups:
        return [name]
    others = {group: inner for group, inner in groups.items() if group != name}
    return [task for child in groups[name] for task in _leaves(child, others)]


def _groups(name: str, groups: Mapping[str, Sequence[str]], summary: Summary) -> Iterator[Group]:
    if name not in groups:
        return
    tasks = _leaves(name, groups)
    filters: dict[tuple[str, bool], list[str]] = {}
    for (key, filter_name), value in summary.scores(name).items():
        parts = [summary.scores(task).get((key, filter_name)) for task in tasks]
        sizes = [summary.sizes.get(task, {}).get("effective", 1) for task in tasks]
        filters.setdefault((key, _is_by_size(value, parts, sizes)), []).append(filter_name)
    scores = (GroupScore(key, tuple(own), by_size) for (key, by_size), own in filters.items())
    yield Group(scope_name(name), tuple(map(scope_name, tasks)), tuple(scores))
    others = {group: inner for group, inner in groups.items() if group != name}
    for child in groups[name]:
        yield from _groups(child, others, summary)


def _is_by_size(value: float, parts: Sequence[float | None], sizes: Sequence[int]) -> bool:
    """A log does not say how a group weighs its tasks, but its score shows it."""
    pairs = [(part, size) for part, size in zip(parts, sizes, strict=True) if part is not None]
    total = sum(size for _, size in pairs)
    return math.isclose(value * total, sum(part * size for part, size in pairs), rel_tol=1e-9)


def _part(log: Log, definition: Definition, name: str | None) -> Part:
    summary, members = log.summary, definition.members.values()
    documents = {each.name: read_documents(log, each.task_name) for each in members}
    measures = {each.name: _measures(each, documents[each.name], summary) for each in members}
    chat = summary.chat_template is not None
    benchmark = Logged(
        definition,
        measures,
        name=name or definition.name,
        chat=chat,
        multiturn=bool(summary.fewshot_as_multiturn) if chat else None,
        system=summary.system_instruction,
        first=summary.config.limit,
    )
    outline = outline_of(benchmark)
    tasks, data, lines, reported = [], {}, [], {}
    for task, member in zip(outline.tasks, members, strict=True):
        own, metrics = documents[member.name], measures[member.name]
        tasks.append(replace(task, size=len(own)))
        data[task.name] = _fingerprint(own, chat)
        lines += [_line(outline.name, task, member, metrics, document) for document in own]
        for (key, filter_name), value in summary.scores(member.task_name).items():
            reported[outline.task_scope(task.name), metrics.name(key, filter_name)] = value
    settings = dict(outline.settings)
    if settings["shots"] and summary.config.fewshot_seed != SEED:
        settings["fewshot_seed"] = summary.config.fewshot_seed
    outline = replace(outline, tasks=tuple(tasks), settings=settings)
    return Part(outline, [member.task_name for member in members], data, lines, reported=reported)


def _fingerprint(documents: Sequence[Document], chat: bool) -> str:
    """A run here hashes its messages before any template, which a log does not have."""
    rows = identity.documents_fingerprint(
        (each.number, each.row, each.target) for each in documents
    )
    if chat:
        return rows
    texts = ([text for t in each.turns for text in (t.prompt, *t.options)] for each in documents)
    return f"{rows}+{identity.prompts_fingerprint(texts)}"


def _measures(member: Member, documents: Sequence[Document], summary: Summary) -> Measures:
    """The metrics that the log has. For any that we cannot aggregate, lm-eval's value is kept."""
    try:
        declared = declared_measures(member.config)
    except (AttributeError, KeyError, TypeError) as error:
        raise DataError(
            f"the log's settings of {member.name} are damaged: {explain(error)}"
        ) from None
    listed = {measure.key: measure for measure in declared.measures}
    reported, measures = summary.scores(member.task_name), []
    values = [document.values for document in documents]
    filters = tuple(values[0])
    for key in dict.fromkeys(key for each in values for own in each.values() for key in own):
        given = [each[filters[0]][key] for each in values if key in each[filters[0]]]
        higher = summary.higher_is_better.get(member.task_name, {}).get(key) is not False
        measure = listed.get(key) or Measure(key, higher_is_better=higher)
        is_known = key in listed or _is_mean(reported.get((key, filters[0])), given)
        if not (is_known and _can_record(measure, given)):
            measure = replace(measure, aggregation="custom")
        measures.append(replace(measure, optional=len(given) < len(values)))
    return replace(declared, measures=tuple(measures), filters=filters).with_examples(values)


def _is_mean(value: float | None, given: Sequence[Any]) -> bool:
    with suppress(TypeError):
        return math.isclose(value * len(given), sum(given), rel_tol=1e-6)  # type: ignore[operator]
    return False


def _can_record(measure: Measure, given: Sequence[Any]) -> bool:
    """A log has some values only as their printed form."""
    metrics = {"value": replace(measure, examples=tuple(given)).metric("value")}
    try:
        for value in given:
            _recorded(measure.recorded("value", value), metrics)
    except (TypeError, ValueError):
        return False
    return True


def _recorded(
    values: Mapping[str, Any], metrics: Mapping[str, Metric]
) -> tuple[dict[str, float], dict[str, Any]]:
    """An item's scores and stats."""
    recorded = [check_recorded(name, value, metrics) for name, value in values.items()]
    return (
        {name: score for each in recorded for name, score in each.scores.items()},
        {name: stats for each in recorded for name, stats in each.stats.items()},
    )


def _line(
    benchmark: str, task: Task, member: Member, measures: Measures, document: Document
) -> Line:
    item = _item(member, document)
    answer = _answer(item, document)
    values = measures.scores(document.values)
    if task.graded:
        outcome = Outcome.SCORED
    else:
        outcome = Outcome.RIGHT if measures.is_right(values) else Outcome.WRONG
    if outcome != Outcome.RIGHT and not str("" if answer is None else answer).strip():
        outcome = Outcome.NO_ANSWER
    scores, stats = _recorded(values, {metric.name: metric for metric in task.metrics})
    attempt = Attempt(answer, turns=document.turns)
    line = item_line(
        Key(benchmark, task.name, item.id), outcome, item, attempt, scores, stats=stats
    )
    del line["digest"]  # its question is cut from the prompt, and may not be the task's own
    return line


def _item(member: Member, document: Document) -> Item:
    config, first = member.config, document.turns[0]
    question = str(first.prompt) or first.options[0]
    if config.get("num_fewshot") and (between := config.get("fewshot_delimiter")):
        question = question.rpartition(between)[2] or question
    options: tuple[str, ...] = ()
    if config.get("output_type") == "multiple_choice":
        asked = (turn for turn in document.turns if turn.prompt == first.prompt)
        options = tuple(turn.options[0].strip() for turn in asked)
    target = int(document.target) if document.target.isdecimal() else document.target
    return Item(
        id=f"{member.name}-{document.number}",
        question=question[-_LONGEST_QUESTION:],
        target=as_options(target, options) if len(options) > 1 else document.target,
        options=options if len(options) > 1 else (),
    )


def _answer(item: Item, document: Document) -> Any:
    results = [turn.result for turn in document.turns]
    if isinstance(results[0], Reply):
        return filtered_answer(document.filtered)
    logprobs = [each.logprob for each in results if isinstance(each, TextScore)]
    return likeliest(item.options, logprobs) if item.options else logprobs[0]
