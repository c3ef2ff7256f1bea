"""What one benchmark's adaptive test found, beside its accuracy: ability, rank and warnings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_edueval.adaptive.exam import Evidence, Exam, Records
from pytest_edueval.adaptive.models import Neural
from pytest_edueval.adaptive.selection import ItemSelector, Posterior, ability_of
from pytest_edueval.results.scores import Estimate


@dataclass(frozen=True)
class Findings:
    evidence: Evidence
    ability: Estimate | None
    notes: tuple[str, ...]
    report: dict[str, Any]


def findings_of(exam: Exam, records: Records) -> Findings:
    name, selector = exam.name, exam.selector
    evidence = exam.evidence(records, dict.fromkeys([*exam.given, *exam.keys]))
    trace = exam.trace(records)
    report: dict[str, Any] = {
        "strategy": selector.strategy.name if selector else "stratified",
        "items": len(exam.given),
        "selected": len(exam.keys),
        "in_bank": len(exam.match.places),
        "trace": trace,
    }
    notes = list(exam.match.notes)
    if exam.precision and trace:
        reached = (trace[-1]["high"] - trace[-1]["low"]) / 2
        if reached > exam.precision:
            notes.append(
                f"{name}: the half-width is still {reached:.3f} after {len(exam.given):,} items. "
                f"Raise --edueval-limit to reach {exam.precision:g}"
            )
    if selector is None:
        notes.append(
            f"{name} has no item bank, so it ran a stratified sample. To make one from full runs "
            "of several models: edueval irt fit RUN... --out BANK, then pass --edueval-bank BANK"
        )
    if not (selector and (posterior := evidence.posterior) and posterior.answers):
        return Findings(evidence, None, tuple(notes), report)

    ability = ability_of(selector.bank, posterior.total(selector.pool), selector.pool)
    report |= {"model": selector.bank.model.kind, "sources": selector.bank.origin.sources}
    summary = f"{name}: estimated from {len(evidence.answers):,} of {len(exam.keys):,} items"
    if references := selector.bank.references:
        above = sum(each.accuracy > posterior.bank_accuracy for each in references)
        report |= {"rank": above + 1, "among": len(references) + 1}
        summary += f"; it would rank {above + 1} of {len(references) + 1} with the bank's models"
    if outside := len(exam.keys) - len(exam.match.places):
        summary += f"; the {outside:,} items outside the bank were sampled at random"
    if isinstance(model := selector.bank.model, Neural):
        levels = model.mastery(posterior.belief.point).tolist()
        mastery = report["mastery"] = dict(zip(selector.bank.concept_names, levels, strict=True))
        notes.append(f"{name} mastery: " + ", ".join(f"{k} {v:.2f}" for k, v in mastery.items()))
    if selector.strategy.adaptive and len(posterior.answers) < selector.pool.sum():
        notes += (f"{name}: {warning}" for warning in _warnings(selector, posterior))
    estimate = Estimate(*ability, len(posterior.answers), estimated=True)
    return Findings(evidence, estimate, (summary, *notes), report)


def _warnings(selector: ItemSelector, posterior: Posterior) -> Iterator[str]:
    bank, remedy = selector.bank, "For a fair sample, pass --edueval-strategy stratified"
    if posterior.out_of_range and bank.range:
        yield (
            f"the model is outside the bank's range ({bank.range[0]:.1%} to {bank.range[1]:.1%} "
            f"on its items), so the estimate is an extrapolation. {remedy}"
        )
    if posterior.misfit:
        yield (
            "the answers fit the bank badly (easy items wrong, or hard ones right), as those of "
            f"a damaged or contaminated model do, so the estimate may be far off. {remedy}"
        )
    if bank.scale(selector.strategy.name, len(posterior.answers)) is None:
        yield f"the bank has no calibration for {selector.strategy.name}, so the interval is rough"
