"""Truncation, retries, and the way down the tree."""

import asyncio
from itertools import count

import pytest

from pytest_edueval import PromptTooLong, Reply
from pytest_edueval.benchmarks import mathfish_tagging, mathfish_traversal, mathfish_verification
from tests.support.mathfish import Oracle, attempt, items_of


def solve(benchmark, id_, **oracle):
    item, engine = items_of(benchmark)[id_], Oracle(**oracle)
    done = attempt(benchmark, item, engine)
    return done, benchmark.scores(item, done), item


def length(prompt):
    return sum(len(message.content) for message in prompt)


@pytest.mark.parametrize(
    ("benchmark", "id_", "buffer"),
    [
        (mathfish_verification(shots=3), "sample_lesson_03_pos_0", 10),
        (mathfish_tagging(shots=3), "sample_lesson_03_domain_0", 100),
        (mathfish_tagging(mode="multi_tree"), "sample_lesson_03_standard_0", 100),
    ],
)
def test_only_the_end_of_the_problem_is_cut_and_exemplars_count(benchmark, id_, buffer):
    whole, _, item = solve(benchmark, id_)
    fitting, scores, _ = solve(benchmark, id_, window=length(whole.prompt) + buffer)
    assert (fitting.prompt, scores["truncated"]) == (whole.prompt, 0)

    cut, scores, _ = solve(benchmark, id_, window=length(whole.prompt) + buffer - 40)
    shortened = whole.prompt[0].content.replace(item.question, item.question[:-40])
    assert (cut.prompt[0].content, cut.prompt[1:]) == (shortened, whole.prompt[1:])
    assert (scores["truncated"], cut.details["questions"][0]["characters_cut"]) == (1, 40)


def test_a_prompt_that_cannot_fit_is_an_error():
    with pytest.raises(PromptTooLong, match="even without its problem"):
        solve(mathfish_tagging(shots=3), "sample_task_00_domain_0", window=900)


def test_the_score_uses_the_last_retry_and_the_first_format_is_kept():
    calls = count()
    done, scores, item = solve(
        mathfish_tagging(retries=5),
        "sample_task_00_domain_0",
        plan=lambda asked: "Hmm." if next(calls) < 2 else None,
    )
    assert (done.answer, len(done.turns)) == (item.target, 3)
    assert (scores["ok_format"], scores["first_ok_format"]) == (1, 0)


def test_retries_are_sampled_afresh_and_are_bounded():
    benchmark, engine = mathfish_verification(retries=3), Oracle(plan=lambda asked: "Hmm.")
    assert attempt(benchmark, items_of(benchmark)["sample_task_00_pos_0"], engine).answer is None
    assert [request.sampling.temperature > 0 for request in engine.requests] == [0, 1, 1, 1]
    assert len(set(engine.requests)) == 4


def test_none_is_an_answer_and_is_not_retried():
    done, _, _ = solve(
        mathfish_tagging(retries=3), "sample_task_00_domain_0", plan=lambda a: "none"
    )
    assert (done.answer, len(done.turns)) == ((), 1)


def test_without_retries_a_malformed_reply_is_just_no_answer():
    done, scores, _ = solve(mathfish_tagging(), "sample_task_00_domain_0", plan=lambda a: "Hmm.")
    assert (done.answer, len(done.turns), scores["ok_format"]) == (None, 1, 0)


def test_a_traversal_keeps_the_picks_of_every_branch():
    done, _, _ = solve(mathfish_traversal(), "sample_lesson_03")
    assert len(done.details["groups"]) == 2
    assert done.answer == ("4.MD.B.4", "4.NF.B.3")


def test_one_cluster_option_leads_to_every_cluster_that_it_describes():
    done, scores, _ = solve(mathfish_traversal(), "sample_task_01")
    assert done.details["clusters"] == ["3.MD.B", "4.MD.B"]
    assert (done.answer, scores["dead_end_standard"]) == (("3.MD.B.3",), 1)


def test_a_malformed_domain_reply_ends_a_traversal_without_an_answer():
    reply = Reply("Let me think about", cut_off=True)
    done, scores, _ = solve(mathfish_traversal(), "sample_task_00", plan=lambda asked: reply)
    assert (done.answer, done.cut_off, scores["predicted_size"]) == (None, True, 0)


def test_letters_beyond_a_question_s_own_options_are_ignored():
    # G is an option among the seven groups, and of no later question.
    done, _, item = solve(
        mathfish_traversal(),
        "sample_lesson_03",
        plan=lambda a: ", ".join([*a.right, "Z" if a.level == "domain" else "G"]),
    )
    assert done.answer == item.target


def test_turns_are_numbered_alike_however_replies_arrive():
    class Uneven(Oracle):
        async def _wait(self):
            for _ in range(next(self.delays)):
                await asyncio.sleep(0)

        async def room(self, request):
            await self._wait()

        async def generate(self, request):
            await self._wait()
            return await super().generate(request)

    def transcript(delays):
        engine = Uneven(plan=lambda asked: None if asked.sampled else "Hmm.")
        engine.delays, benchmark = delays, mathfish_traversal(retries=1)
        done = attempt(benchmark, items_of(benchmark)["sample_lesson_03"], engine)
        return done.turns, [asked["turn"] for asked in done.details["questions"]]

    turns, firsts = transcript(count())
    assert (turns, firsts) == transcript(count(99, -3))
    assert firsts == [0, 2, 3, 6, 7, 8]
