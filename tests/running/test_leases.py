import heapq
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from pytest_edueval.running.leases import Holder, Leases


def simulate(items, seconds_each, concurrency, family=lambda position: position // 250):
    """Workers that finish an item at a steady pace. Returns the time taken, and who did what."""
    now, done, events = 0.0, {}, []
    leases = Leases(family, lambda: now)
    leases.holders = {worker: Holder(concurrency) for worker in range(len(seconds_each))}
    leases.add(range(items))

    def supply(worker):
        leases.lease(worker)
        if leases.holders[worker].held:
            heapq.heappush(events, (now + seconds_each[worker], worker))

    for worker in leases.holders:
        supply(worker)
    while events:
        now, worker = heapq.heappop(events)
        position = next(iter(leases.holders[worker].held))
        assert position not in done
        done[position] = worker
        leases.finish(worker, position)
        supply(worker)
    return now, done


@given(st.integers(0, 300), st.lists(st.floats(0.1, 9), min_size=1, max_size=5), st.integers(1, 64))
def test_every_item_is_done_exactly_once(items, paces, concurrency):
    assert sorted(simulate(items, paces, concurrency)[1]) == list(range(items))


def test_fast_workers_take_more_and_all_end_together():
    seconds, done = simulate(14_042, [3] + [1] * 7, concurrency=512)
    assert seconds < 14_042 / (7 + 1 / 3) / 0.9
    assert Counter(done.values())[0] < Counter(done.values())[1] / 2


def test_a_family_mostly_stays_with_one_worker():
    _, done = simulate(10_000, [1] * 4, concurrency=32)
    assert len({(position // 250, worker) for position, worker in done.items()}) <= 40 + 8
