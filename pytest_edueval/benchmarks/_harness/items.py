"""A document as an item, and its responses as an answer, for people and reports to read."""

import warnings
from collections.abc import Sequence
from typing import Any

from pytest_edueval.benchmarks._harness.evaluating import Answered, filtered
from pytest_edueval.benchmarks._harness.loaded import LoadedTask
from pytest_edueval.benchmarks._harness.prompting import Document
from pytest_edueval.core.errors import DataWarning, some
from pytest_edueval.core.items import Item

_NO_MATCH = "[invalid]"  # what lm-eval's filters give when they find no answer
_LONGEST_QUESTION = 2000  # of a text that is scored whole, and saved whole as the continuation


def items_of(loaded: LoadedTask) -> list[Item]:
    """The task's items. Each has its `LoadedTask` and its `Document` in `meta`."""
    items = [_item(loaded, document) for document in loaded.documents]
    if loaded.task.config.process_results is None:
        keyless = [item.id for item in items if item.options and not _has_key(item)]
        if keyless:
            warnings.warn(
                f"{len(keyless):,} of {loaded.name}'s items have an answer that is not among "
                f"their options, and count as wrong, as they do in lm-eval: {some(keyless)}",
                DataWarning,
                stacklevel=1,
            )
    return items


def answer_of(loaded: LoadedTask, item: Item, answered: Sequence[Answered]) -> Any:
    """The likeliest option, the reply as the first filter reads it, or else a log-likelihood."""
    response = answered[0].responses[0]
    if answered[0].kind == "generate_until":
        return _extracted(loaded, item, answered) if _has_stock_filters(loaded) else response
    if answered[0].kind == "loglikelihood_rolling":
        return response
    if 0 < len(item.options) <= len(answered):
        return likeliest(item.options, [each.responses[0][0] for each in answered])
    return response[0]


def likeliest(options: Sequence[str], logprobs: Sequence[float]) -> str:
    """The option with the highest of the first log-likelihoods. It is never empty text."""
    best = max(range(len(options)), key=logprobs.__getitem__)
    return options[best].strip() or "(empty)"


def filtered_answer(result: Any) -> Any:
    """The answer in what a filter made of a request's replies, or None if it found none."""
    answer = result[0] if isinstance(result, list) and result else result
    return None if answer == _NO_MATCH else answer


def _item(loaded: LoadedTask, document: Document) -> Item:
    task, row, target = loaded.task, document.row, document.target
    question, first = task.doc_to_text(row), document.requests[0]
    options: tuple[str, ...] = ()
    if task.OUTPUT_TYPE == "multiple_choice" and task.config.doc_to_choice is not None:
        options = tuple(map(str, task.doc_to_choice(row)))
        if getattr(task, "multiple_input", False):  # the options are contexts for one ending
            question, target = f"... {target}", question
        target = as_options(target, options)
    elif first.kind == "loglikelihood_rolling":
        question, target = first.continuation[:_LONGEST_QUESTION], None
    return Item(
        id=f"{loaded.name}-{document.number}",
        question=str(question),
        target=target,
        options=options,
        meta={"task": loaded, "document": document},
        row=row if isinstance(row, dict) else {},
    )


def as_options(target: Any, options: Sequence[str]) -> Any:
    """A target that is the position of an option, or several, as their text."""
    if isinstance(target, list):
        return [as_options(each, options) for each in target]
    if isinstance(target, int) and 0 <= target < len(options):
        return options[target]
    return target


def _has_key(item: Item) -> bool:
    targets = item.target if isinstance(item.target, list) else [item.target]
    return any(target in item.options for target in targets)


def _has_stock_filters(loaded: LoadedTask) -> bool:
    """Those are safe to run while solving. A task's own may be slow, or need the main thread."""
    steps = (step for each in loaded.task.config.filter_list or () for step in each["filter"])
    stock = ("regex", "multi_choice_regex", "remove_whitespace", "take_first", "take_first_k")
    return all(step["function"] in (*stock, "majority_vote", "lowercase", "map") for step in steps)


def _extracted(loaded: LoadedTask, item: Item, answered: Sequence[Answered]) -> Any:
    by_filter = filtered(loaded.task, item.meta["document"].row, answered)
    return filtered_answer(next(iter(by_filter.values()))[0])
