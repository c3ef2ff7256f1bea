"""Work grows in line with the number of tasks. Calls are counted, so that no clock is involved."""

import cProfile
import pstats

import pytest

from tests.results.runs import finish, first, quiz, saved, start, task


def calls_made(work):
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


def test_glob_gates_compare_and_the_page_are_linear_in_the_tasks(project):
    def costs(size):
        outline = quiz(*(task(f"subject{n}", 1) for n in range(size)))
        old, new = project.path / f"old{size}", project.path / f"new{size}"
        run = start(outline, "quiz/*.accuracy drop <= 0", baseline=saved(old, outline, first(1)))

        def command(*words):
            assert project.edueval(*words)[0] == 0

        return [
            calls_made(lambda: finish(run, first(0), new)),
            calls_made(lambda: command("compare", old, new)),
            calls_made(lambda: command("report", new, "--out=page.html")),
        ]

    costs(2)  # this pays for the imports
    for few, more, most in zip(costs(50), costs(100), costs(150), strict=True):
        assert most - more == pytest.approx(more - few, rel=0.05)
