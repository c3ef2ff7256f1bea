import numpy as np
import pytest

from pytest_edueval.adaptive.comparison import area_under_curve, run_trials, summarise
from pytest_edueval.adaptive.concepts import concepts_of
from pytest_edueval.adaptive.fit_logistic import fit_logistic
from pytest_edueval.adaptive.fit_neural import fit_neural
from pytest_edueval.adaptive.fitting import conformal_scale, fit_bank
from pytest_edueval.adaptive.models import KINDS, chances, sigmoid
from pytest_edueval.adaptive.responses import Responses, folds_of
from pytest_edueval.adaptive.strategies import find_strategy
from tests.adaptive.support import draw_answers, population


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.mark.parametrize("kind", ["1pl", "2pl", "3pl"])
def test_irt_recovers_its_parameters_with_a_fifth_of_the_responses_missing(kind):
    rng = np.random.default_rng(1)
    abilities, intercepts = rng.normal(size=3000), rng.normal(-0.5, 1, 80)
    slopes = np.full(80, 1.6) if kind == "1pl" else rng.uniform(1, 2.6, 80)
    guessing = rng.uniform(0.02, 0.4, 80) * (kind == "3pl")
    curve = sigmoid(np.outer(abilities, slopes) + intercepts)
    values = draw_answers(guessing + (1 - guessing) * curve, rng)
    values[rng.random(values.shape) < 0.2] = np.nan

    fitted = fit_logistic(values, kind)

    model, slack = fitted.model, 2 if kind == "3pl" else 1
    assert fitted.converged
    assert np.abs(model.loadings[:, 0] - slopes).mean() < 0.11 * slack
    assert np.abs(model.intercepts - intercepts).mean() < 0.1 * slack
    assert np.abs(model.guessing - guessing).mean() < 0.04
    assert correlation(fitted.points[:, 0], abilities) > 0.93
    assert (np.ptp(model.loadings) < 1e-9) == (kind == "1pl")


def test_mirt_recovers_its_loadings_up_to_a_rotation_and_shrinks_spare_dimensions():
    rng = np.random.default_rng(2)
    points, intercepts = rng.normal(size=(400, 3)), rng.normal(size=500)
    loadings = rng.normal(0, 0.6, (500, 3)) + np.array([1.2, 0, 0])

    fitted = fit_logistic(draw_answers(sigmoid(points @ loadings.T + intercepts), rng), "mirt", 6)

    assert fitted.converged
    assert np.sum(fitted.model.loadings[:, 3:] ** 2) < 0.03 * np.sum(loadings**2)
    u, _, v = np.linalg.svd(fitted.model.loadings.T @ loadings, full_matrices=False)
    assert np.abs(fitted.model.loadings @ u @ v - loadings).mean() < 0.15
    assert np.abs(fitted.points @ u @ v - points).mean() < 0.2
    assert correlation(fitted.model.intercepts, intercepts) > 0.97


def test_ncd_recovers_mastery_and_difficulty_and_is_monotone():
    rng = np.random.default_rng(3)
    skills, difficulty, concept = rng.normal(size=(80, 3)), rng.normal(size=180), np.arange(180) % 3
    values = draw_answers(sigmoid(2 * (skills[:, concept] - difficulty)), rng)
    hidden = rng.random(values.shape) < 0.1

    model, points = fit_neural(np.where(hidden, np.nan, values), np.eye(3, dtype="f")[concept])

    mastery = np.array([model.mastery(point) for point in points])
    assert min(correlation(mastery[:, k], skills[:, k]) for k in range(3)) > 0.9
    assert correlation(model.difficulty.sum(1), difficulty) > 0.9
    predicted = np.array([chances(model, point) for point in points])
    assert area_under_curve(predicted[hidden], values[hidden]) > 0.87
    assert all((weight >= 0).all() for weight in model.network.weights)
    logits, slopes = model.logits(points[0])
    nudged = model.logits(points[0] + 1e-6 * np.eye(3)[1])[0]
    assert (nudged - logits) / 1e-6 == pytest.approx(slopes[:, 1], abs=1e-4)


def test_new_models_are_estimated_better_than_by_a_random_sample_and_are_covered(bank, newcomers):
    default, random = (
        summarise(run_trials(bank, newcomers, find_strategy(name), [50]))[0]
        for name in (None, "random")
    )
    assert default.error < 0.75 * random.error
    assert default.half_width < random.half_width
    assert min(default.coverage, random.coverage) >= 0.9


def test_the_conformal_scale_needs_nineteen_models():
    assert conformal_scale(range(1, 19)) is None
    assert conformal_scale(range(1, 20)) == 19
    assert conformal_scale(range(1, 66)) == 63


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("values", [[[1.0]], [[0.0, 1.0]] * 2, [[1.0] * 12] * 6, [[0.0]] * 7])
def test_degenerate_responses_fit_with_a_warning(kind, values):
    models, items = (tuple(map(str, range(size))) for size in np.shape(values))
    bank, notes = fit_bank(Responses(models, items, np.array(values)), kind, strategies=())
    predicted = chances(bank.model, np.zeros(bank.model.dimensions))
    assert list(predicted > 0.5) == list(np.array(values[0]) > 0.5)
    assert "takes 19 models" in notes[-1]


def test_an_organisation_stays_in_one_fold_unless_it_is_most_of_the_models():
    models = population(40, 1).models
    assert (
        len({(name[:4], fold) for name, fold in zip(models, folds_of(models), strict=True)}) == 10
    )
    assert set(folds_of([f"ours/step-{n}" for n in range(20)])) == set(range(5))


def test_concepts_are_given_or_read_from_ids_or_else_clusters():
    values = population(20, 120).values
    models, plain = tuple(map(str, range(20))), tuple(map(str, range(120)))
    subjects = tuple(
        f"{s}-{split}-{n}" for s in "ab" for split in ("test", "val") for n in range(30)
    )
    given = {id_: ("x", "y") if int(id_) % 2 else ("y",) for id_ in plain}
    assert concepts_of(Responses(models, plain, values, given))[0] == ("x", "y")
    assert concepts_of(Responses(models, subjects, values))[0] == ("a", "b")
    one_each = concepts_of(Responses(models, plain, values, {id_: (id_,) for id_ in plain}))
    assert one_each[0] == tuple(f"cluster-{n}" for n in range(1, 9))


def test_a_large_matrix_is_cross_validated_on_a_part_but_banked_whole(monkeypatch):
    monkeypatch.setattr("pytest_edueval.adaptive.fitting._MOST_CELLS", 300)
    monkeypatch.setattr("pytest_edueval.adaptive.fitting._FEWEST_ITEMS", 20)
    bank, _ = fit_bank(population(10, 80), "1pl", strategies=[find_strategy("random")])
    assert len(bank.ids) == 80
    assert [each.items for each in bank.calibration["random"]] == [10, 25]
