from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.core.records import Key
from pytest_edueval.core.sampling import sample_items


def keys_of(sizes, samples=1):
    return [
        Key("b", str(task), f"{task}-{n}", sample)
        for task, size in enumerate(sizes)
        for n in range(size)
        for sample in range(samples)
    ]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 300), st.integers())
def test_each_task_gets_its_share_with_all_samples_in_any_order(sizes, limit, seed):
    keys, wanted = keys_of(sizes, samples=2), min(limit, sum(sizes))
    chosen = sample_items(keys, limit, seed)
    assert len(chosen) == 2 * wanted
    assert chosen == sample_items(reversed(keys), limit, seed)
    for task, size in enumerate(sizes):
        taken = sum(key.task == str(task) for key in chosen) / 2
        assert abs(taken - wanted * size / sum(sizes)) < 1


def test_every_item_is_equally_likely():
    keys = keys_of([1, 3, 6])
    counts = Counter(key for seed in range(2000) for key in sample_items(keys, 3, seed))
    assert all(520 < counts[key] < 680 for key in keys)
