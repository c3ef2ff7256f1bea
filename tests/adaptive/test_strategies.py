"""Each strategy against its definition, computed the slow way."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.belief import PRIOR_SPREAD, Belief, forecast, infer
from pytest_edueval.adaptive.models import Logistic, Network, Neural, chances
from pytest_edueval.adaptive.selection import ItemSelector
from pytest_edueval.adaptive.strategies import find_strategy
from pytest_edueval.core.errors import UsageError

SIZE = 30
seeds = pytest.mark.parametrize("seed", range(4))


def sitting_after_eight(kind, strategy, seed):
    rng = np.random.default_rng(seed)
    concepts = np.maximum(rng.random((SIZE, 4)) < 0.2, np.eye(4)[np.arange(SIZE) % 4])
    if kind == "ncd":
        weights = tuple(rng.random(shape) for shape in [(4, 5), (5, 3), (3, 1)])
        network = Network(weights, tuple(-weight.sum(0) / 2 for weight in weights))
        difficulty, discrimination = rng.random((SIZE, 4)), rng.uniform(1, 9, SIZE)
        model = Neural(concepts, difficulty, discrimination, network, np.zeros(4), np.eye(4))
    else:
        loadings = rng.normal(1, 0.6, (SIZE, 2 if kind == "mirt" else 1))
        guessing = rng.uniform(0, 0.4, SIZE) * (kind == "3pl")
        model = Logistic(kind, loadings, rng.normal(0, 1.5, SIZE), guessing)
    ids = tuple(map(str, range(SIZE)))
    bank = Bank(ids, model, tuple("abcd"), concepts, rng.random(SIZE), np.ones(SIZE))
    selector = ItemSelector(bank, find_strategy(strategy, kind), np.ones(SIZE, dtype=bool), seed)
    selector.tell({item: float(rng.random() < 0.5) for item in selector.choose(8)})
    return selector, model, selector.posterior.belief.point


def check_a_round(selector, best_of):
    """`best_of(free, given)` is the item that should come next."""
    given = list(selector.given)
    for chosen in selector.choose(3):
        assert chosen == best_of([item for item in range(SIZE) if item not in given], given)
        given.append(chosen)


def gradient(function, point):
    steps = 1e-6 * np.eye(len(point))
    return np.array([(function(point + step) - function(point - step)) / 2e-6 for step in steps])


def divergence(p, q):
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


@seeds
@pytest.mark.parametrize("kind", ["2pl", "3pl"])
def test_mfi_takes_the_most_fisher_information(kind, seed):
    selector, model, point = sitting_after_eight(kind, "mfi", seed)
    p, slope = chances(model, point), gradient(lambda at: chances(model, at), point)[0]
    check_a_round(selector, lambda free, _: max(free, key=(slope**2 / (p * (1 - p))).__getitem__))


@seeds
@pytest.mark.parametrize("kind", ["2pl", "3pl"])
def test_kli_takes_the_greatest_integral(kind, seed):
    selector, model, point = sitting_after_eight(kind, "kli", seed)
    p, reach = chances(model, point), 3 / np.sqrt(8)
    integrals = [
        quad(lambda t, n=n: divergence(p[n], chances(model, point + t)[n]), -reach, reach)[0]
        for n in range(SIZE)
    ]
    check_a_round(selector, lambda free, _: max(free, key=integrals.__getitem__))


@seeds
def test_mkli_takes_the_greatest_integral_over_the_cube(seed):
    selector, model, point = sitting_after_eight("mirt", "mkli", seed)
    axis, p = (np.arange(40) - 19.5) / 20 * 3 / np.sqrt(8), chances(model, point)
    sums = sum(divergence(p, chances(model, point + np.array([x, y]))) for x in axis for y in axis)
    check_a_round(selector, lambda free, _: max(free, key=sums.__getitem__))


@seeds
def test_d_opt_takes_the_greatest_determinant(seed):
    selector, model, point = sitting_after_eight("mirt", "d-opt", seed)
    p = chances(model, point)
    each = [p[n] * (1 - p[n]) * np.outer(a, a) for n, a in enumerate(model.loadings)]

    def best_of(free, given):
        so_far = np.eye(2) / PRIOR_SPREAD**2 + sum(each[n] for n in given)
        return max(free, key=lambda n: np.linalg.det(so_far + each[n]))

    check_a_round(selector, best_of)


@seeds
@pytest.mark.parametrize("kind", ["2pl", "3pl", "mirt", "ncd"])
def test_maat_takes_the_best_coverage_among_the_ten_greatest_changes(kind, seed):
    selector, model, point = sitting_after_eight(kind, "maat", seed)
    right = np.linalg.norm(gradient(lambda at: np.log(chances(model, at)), point), axis=0)
    wrong = np.linalg.norm(gradient(lambda at: np.log(1 - chances(model, at)), point), axis=0)
    change = chances(model, point) * right + (1 - chances(model, point)) * wrong

    def coverage(items):
        counts = selector.bank.concepts[items].sum(0)
        return round(np.mean(counts / (counts + 1)), 12)

    def best_of(free, given):
        return max(sorted(free, key=lambda n: -change[n])[:10], key=lambda n: coverage([*given, n]))

    check_a_round(selector, best_of)


@seeds
@pytest.mark.parametrize("strategy", ["variance", "mixed"])
@pytest.mark.parametrize("kind", ["3pl", "mirt", "ncd"])
def test_variance_leaves_the_least_variance_in_the_total(kind, strategy, seed):
    selector, model, _ = sitting_after_eight(kind, strategy, seed)
    belief = selector.posterior.belief
    p = forecast(model, belief).chances
    slopes = gradient(lambda at: forecast(model, replace(belief, mean=at)).chances, belief.mean)
    answers = slopes.T @ belief.covariance @ slopes + np.diag(p * (1 - p))

    def left(known):
        """The variance of the sum of the unanswered items, given these too."""
        rest = [n for n in range(SIZE) if n not in selector.posterior.answers]
        shared = answers[np.ix_(known, rest)].sum(1)
        explained = shared @ np.linalg.solve(answers[np.ix_(known, known)], shared)
        return answers[np.ix_(rest, rest)].sum() - explained

    check_a_round(selector, lambda free, given: min(free, key=lambda n: left([*given[8:], n])))


def test_every_fourth_item_of_mixed_is_the_next_stratified_one(bank):
    pool = np.ones(len(bank.ids), dtype=bool)
    mixed, stratified = (
        ItemSelector(bank, find_strategy(n), pool, 1) for n in ("mixed", "stratified")
    )
    assert mixed.choose(12)[3::4] == stratified.choose(3)


@pytest.mark.parametrize("strategy", ["random", "stratified"])
def test_a_baseline_gives_every_item_of_the_pool_the_same_chance(bank, strategy):
    pool, counts = np.arange(len(bank.ids)) < 20, np.zeros(len(bank.ids))
    for seed in range(1000):
        counts[ItemSelector(bank, find_strategy(strategy), pool, seed).choose(5)] += 1
    assert counts[:20] == pytest.approx(np.full(20, 250), abs=50)
    assert not counts[20:].any()


def test_a_stratified_sample_is_spread_over_the_pass_rates(bank):
    bank = replace(bank, pass_rates=np.linspace(0, 1, 300))
    chosen = ItemSelector(bank, find_strategy("stratified"), np.ones(300, dtype=bool), 0).choose(50)
    assert np.bincount(np.array(chosen) // 30) == pytest.approx(np.full(10, 5), abs=1)


def test_the_belief_is_the_most_probable_point_given_all_the_answers(bank, typical):
    items, answers = np.arange(60), np.array(list(typical.values())[:60])
    prior = Belief.prior(bank.model)

    def log_posterior(mean):
        p = forecast(bank.model, replace(prior, mean=mean), items).chances
        return np.log(np.where(answers, p, 1 - p)).sum() - mean**2 @ (
            0.5 / np.diag(prior.covariance)
        )

    belief = infer(bank.model, items, answers)
    assert np.abs(belief.covariance @ gradient(log_posterior, belief.mean)).max() < 0.03


@pytest.mark.parametrize(
    ("strategy", "kind"), [("mfi", "mirt"), ("KLI", "ncd"), ("dopt", "2pl"), ("mkli", "3pl")]
)
def test_a_pair_that_does_not_fit_is_refused(strategy, kind):
    with pytest.raises(UsageError, match=f"does not fit this {kind} bank. Choose from mixed"):
        find_strategy(strategy, kind)
