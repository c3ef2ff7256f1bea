import json
from statistics import fmean

import numpy as np
import pytest

from pytest_edueval.adaptive.bank_file import read_bank, write_bank
from pytest_edueval.adaptive.fitting import fit_bank
from pytest_edueval.adaptive.matching import shipped_banks
from pytest_edueval.adaptive.simulation import replay
from pytest_edueval.adaptive.strategies import find_strategy
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import draw
from tests.adaptive.support import play, population
from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE

SUITE = NUMBERS.replace("size: int = 10", "size: int = 300")
COUNT_LOADS = """
import os, pytest

@pytest.fixture(scope="session", autouse=True)
def count_loads():
    from pytest_edueval.engines.huggingface import loading

    def logged(*arguments, load=loading.load_model):
        with open({log!r}, "a") as log:
            print(os.getpid(), file=log)
        return load(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "load_model", logged)
        yield
"""


@pytest.fixture
def adaptive(project, bank_file, typical):
    """Runs the 300 numbers adaptively, with the typical newcomer's answers."""
    right = sorted(int(id_) for id_, answer in typical.items() if answer)
    project.script(f"return str(n) if n in {right} else 'no'", suite=SUITE)
    options = ["test_numbers.py", "--edueval-adaptive", f"--edueval-bank={bank_file}"]
    return lambda *more, **how: project.run(*options, *more, **how)


def notes_of(run):
    return "\n".join(run.results().notes)


def test_a_hundred_items_run_and_the_rest_are_deselected(adaptive, project, typical):
    ran = adaptive("--edueval-html=page.html")

    scores, report = ran.scores["numbers"], ran.results["plan"]["benchmarks"]["numbers"]
    assert ran.status == 0
    assert scores["n"] == len(project.asked) == len(ran.junit) == 100
    assert "200 deselected" in ran.text
    accuracy, ability = scores["accuracy"], scores["ability"]
    assert accuracy["estimated"]
    assert accuracy["low"] < fmean(typical.values()) < accuracy["high"] < accuracy["low"] + 0.15
    assert -1.5 < ability["low"] < ability["value"] < ability["high"] < 1.5
    assert "macro_accuracy" not in scores
    assert [point["items"] for point in report["trace"]] == list(range(1, 101))
    assert report["trace"][-1]["estimate"] == pytest.approx(accuracy["value"])
    assert f"rank {report['rank']} of 41" in ran.text
    assert 10 < report["rank"] < 30
    assert "<svg" in (project.path / "page.html").read_text()


def test_a_run_gives_the_items_that_a_simulation_gives(bank_file, typical):
    answers, strategy = np.array(list(typical.values())), find_strategy(None)
    simulated = replay(read_bank(bank_file), strategy, answers, [100], draw(0, "quiz"))[100]
    assert {int(key.id) for key in play(typical, bank_file).given} == set(simulated.answers)


def test_workers_are_given_the_same_items(adaptive):
    serial, parallel = (adaptive("--edueval-limit=40", *n, process=bool(n)) for n in ([], ["-n2"]))
    assert parallel.status == 0
    assert parallel.outcomes == serial.outcomes
    assert parallel.scores == serial.scores


def test_k_narrows_the_items_and_the_estimate(adaptive, typical):
    ran = adaptive("-k", "numbers/1", "--edueval-limit=60")
    wanted = {id_: answer for id_, answer in typical.items() if id_.startswith("1")}
    assert len(ran.outcomes) == 60
    assert ran.outcomes.keys() < wanted.keys()
    accuracy = ran.scores["numbers"]["accuracy"]
    assert accuracy["low"] < fmean(wanted.values()) < accuracy["high"]


def test_a_budget_that_covers_everything_gives_the_exact_score(bank_file, typical):
    accuracy = play(typical, bank_file, budget=1000).results().scores["quiz"]["accuracy"]
    assert accuracy.value == pytest.approx(fmean(typical.values()))
    assert not accuracy.estimated


def test_precision_ends_the_test_or_is_reported_as_missed(bank_file, typical):
    reached = play(typical, bank_file, budget=300, precision=0.08)
    accuracy = reached.results().scores["quiz"]["accuracy"]
    assert 20 <= len(reached.given) < 100
    assert accuracy.high - accuracy.low <= 0.16
    missed = play(typical, bank_file, budget=30, precision=0.001)
    assert len(missed.given) == 30
    assert "Raise --edueval-limit to reach 0.001" in notes_of(missed)


def test_items_outside_the_bank_are_sampled_and_weighted(bank_file, typical):
    answers = typical | {f"new-{n}": n % 10 == 0 for n in range(600)}
    runs = [
        play(
            answers,
            bank_file,
            seed=seed,
            budget=300,
            task_of=lambda i: "new" if "-" in i else "old",
        )
        for seed in range(4)
    ]
    results = [run.results() for run in runs]
    assert {len(run.given) for run in runs} == {300}
    for scope, truth in (("quiz", fmean(answers.values())), ("quiz/new", 0.1)):
        estimates = [each.scores[scope]["accuracy"].value for each in results]
        assert fmean(estimates) == pytest.approx(truth, abs=0.025)
    assert "600 items outside the bank were sampled" in results[0].notes[0]


def test_with_15_percent_spoiled_an_accuracy_gate_errs_within_the_risk(bank_file, newcomers):
    rng, wrong = np.random.default_rng(0), 0
    for seed, row in enumerate(newcomers.values):
        spoiled, margin = row * (rng.random(len(row)) >= 0.15), 0.015 if seed % 3 else -0.015
        answers = dict(zip(newcomers.items, spoiled, strict=True))
        gate = f"quiz.accuracy >= {spoiled.mean() + margin:.4f}"
        (result,) = play(answers, bank_file, gates=[gate], seed=seed, budget=20).results().gates
        wrong += (result.verdict == "passed") != (margin < 0)
    assert wrong <= 0.05 * len(newcomers.models)


def test_a_gate_is_not_fooled_by_a_model_that_knows_only_the_chosen_items(bank_file, typical):
    chosen = {key.id for key in play(typical, bank_file).given}
    hollow = {id_: answer and id_ in chosen for id_, answer in typical.items()}
    results = play(hollow, bank_file, gates=["quiz.accuracy >= 0.4"]).results()
    assert results.plan["benchmarks"]["quiz"]["trace"][-1]["estimate"] > 0.45
    assert results.gates[0].verdict == "failed"
    assert results.scores["quiz"]["accuracy"].value < 0.3


def test_gates_decide_the_exit_status_and_only_accuracy_costs_more_items(adaptive):
    ability = adaptive("--edueval-gate=numbers.ability >= -2", "--edueval-require-complete")
    assert (ability.status, ability.verdicts, len(ability.lines)) == (0, ["passed"], 100)
    both = adaptive(
        "--edueval-gate=numbers.ability >= 2",
        "--edueval-gate=numbers.accuracy >= 0.3",
        "--edueval-limit=30",
    )
    assert (both.status, both.verdicts) == (1, ["failed", "passed"])
    assert 30 < len(both.lines) < 300


def test_an_ability_gate_with_a_confidence_is_judged_on_its_bounds(bank_file, typical):
    value = play(typical, bank_file).results().scores["quiz"]["ability"].value
    gates = [f"quiz.ability >= {value - gap:.3f} at 95%" for gap in (0.01, 1.5)]
    verdicts = [gate.verdict for gate in play(typical, bank_file, gates=gates).results().gates]
    assert verdicts == ["inconclusive", "passed"]


def test_an_error_fails_the_ability_gate(project, bank_file):
    project.script("if n % 5 == 0:\n    raise EngineError('down')\nreturn str(n)", suite=SUITE)
    options = [f"--edueval-bank={bank_file}", "--edueval-gate=numbers.ability >= -5"]
    ran = project.run("test_numbers.py", "--edueval-adaptive", "--edueval-limit=30", *options)
    assert (ran.status, ran.verdicts) == (1, ["failed"])


def test_an_interrupted_test_reports_no_accuracy(project, bank_file):
    project.script("if n % 5 == 0:\n    raise EngineError('down')\nreturn str(n)", suite=SUITE)
    ran = project.run("test_numbers.py", "-x", "--edueval-adaptive", f"--edueval-bank={bank_file}")
    assert ran.status == 1
    assert "accuracy" not in ran.scores["numbers"]


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        (lambda n, usual: 1, "outside the bank's range"),
        (lambda n, usual: 0, "outside the bank's range"),
        (lambda n, usual: not usual, "fit the bank badly"),
        (lambda n, usual: draw(n) % 2, "fit the bank badly"),
    ],
)
def test_a_model_unlike_the_banks_gets_a_warning(bank_file, typical, answer, warning):
    assert warning not in notes_of(play(typical, bank_file))
    odd = {id_: answer(int(id_), usual) for id_, usual in typical.items()}
    assert warning in notes_of(play(odd, bank_file))


def test_ncd_reports_mastery_by_concept(tmp_path, typical):
    responses = population(12)
    responses.concepts.update({id_: ("odd" if int(id_) % 2 else "even",) for id_ in typical})
    write_bank(fit_bank(responses, "ncd", strategies=())[0], path := tmp_path / "ncd.json")
    run = play({id_: int(id_) % 2 for id_ in typical}, path, strategy="maat", budget=30)
    mastery = run.results().plan["benchmarks"]["quiz"]["mastery"]
    assert mastery["odd"] > 0.6 > 0.4 > mastery["even"]
    assert "quiz mastery: even 0." in notes_of(run)


def test_without_a_bank_that_fits_the_data_the_sample_is_stratified(project):
    ran = project.run(MMLU, SAMPLE, REPLAY, "--edueval-adaptive", "--edueval-limit=16")
    assert ran.status == 0
    tasks = [line["task"] for line in ran.lines]
    assert [tasks.count(task) for task in set(tasks)] == [4] * 4
    assert ran.scores["mmlu"]["accuracy"]["value"] == fmean(
        o == "right" for o in ran.outcomes.values()
    )
    for words in ("made on other data", "stratified sample", "edueval irt fit"):
        assert words in ran.text


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--edueval-strategy=mfi", "does not fit this mirt bank"),
        ("--edueval-strategy=varience", "Did you mean 'variance'?"),
        ("--edueval-bank=nowhere.json", "does not exist"),
        ("--edueval-bank=conftest.py", "is not an item bank"),
    ],
)
def test_a_bad_option_is_refused_before_any_request(adaptive, project, option, message):
    ran = adaptive(option)
    assert (ran.status, project.asked) == (4, [])
    assert message in ran.text


def test_a_bank_or_an_ability_gate_that_cannot_apply_is_refused(bank_file, typical):
    with pytest.raises(UsageError, match="holds none of the selected items"):
        play({"other": 1}, bank_file)
    with pytest.raises(UsageError, match="ability needs an item bank"):
        play(typical, None, gates=["quiz.ability >= 0"])
    with pytest.raises(UsageError, match="once for each benchmark"):
        play(typical, bank_file, gates=["quiz/t1.ability >= 0"], task_of=lambda i: f"t{i[0]}")


def test_a_bank_from_saved_runs_notices_another_protocol_and_other_data(irt, project):
    project.script("return str(n) if n % 3 else 'no'")
    suite = project.path / "test_numbers.py"
    runs = [project.run(suite, f"--edueval-name={name}").folder for name in "ab"]
    irt("fit", *runs, "--out", bank := project.path / "bank.json")
    assert [each.accuracy for each in read_bank(bank).references] == [0.6, 0.6]
    options = [suite, "--edueval-adaptive", f"--edueval-bank={bank}", "--edueval-limit=5"]

    warm = project.run(*options, "--edueval-set=numbers.temperature=0.5")
    assert "another protocol (temperature=0.0 there, 0.5 here)" in warm.text
    assert "ability" in warm.scores["numbers"]
    grown = project.run(*options, "--edueval-set=numbers.size=11")
    assert "made on other data" in grown.text
    assert "ability" not in grown.scores["numbers"]
    assert "chose its items adaptively" in irt("fit", warm.folder, "--out", "again.json")[2]


@pytest.mark.parametrize("name", ["gsm", "crux", "math-l5", "mmlu"])
def test_a_shipped_bank_is_calibrated_and_credited(name):
    bank = read_bank(shipped_banks()[name])
    assert bank.origin.benchmark == name
    assert all("github.com" in source for source in bank.origin.sources)
    assert bank.scale(find_strategy(None).name, 100) > 1


@pytest.mark.parametrize("name", ["gsm", "crux", "math-l5"])
def test_a_shipped_bank_serves_the_real_benchmark(project, real_data, name):
    replies = real_data / "zeroeval" / "outputs" / name / "gpt-4o-mini-2024-07-18.json.gz"
    ran = project.run(
        "suites/test_zeroeval.py",
        f"--edueval-select={name}",
        f"--edueval-data={real_data}",
        f"--edueval-model=replay:{replies}",
        "--edueval-adaptive",
    )
    references = read_bank(shipped_banks()[name]).references
    published = next(each.accuracy for each in references if each.name.startswith("gpt-4o-mini"))
    assert (ran.status, ran.scores[name]["n"]) == (0, 100)
    assert ran.scores[name]["accuracy"]["low"] < published < ran.scores[name]["accuracy"]["high"]
    assert "ability" in ran.scores[name]
    assert "another protocol" not in ran.text


def test_a_real_model_takes_the_same_test_on_two_workers_and_loads_once_on_each(
    irt, project, tiny_checkpoint
):
    lines = (project.path / "fixtures" / "replies.jsonl").read_text().splitlines()
    ids = [json.loads(line)["id"] for line in lines]
    rows = [["model", *ids], *([f"m{n}", *row] for n, row in enumerate(population(4, 32).values))]
    matrix = project.write("matrix.csv", "\n".join(",".join(map(str, row)) for row in rows))
    irt("fit", matrix, "--out", bank := project.path / "bank.json")
    project.write("conftest.py", COUNT_LOADS.format(log=str(log := project.path / "loads.log")))
    options = [MMLU, SAMPLE, f"--edueval-model=hf:{tiny_checkpoint}", "--edueval-no-cache"]
    options += ["--edueval-adaptive", f"--edueval-bank={bank}", "--edueval-limit=24"]
    options += ["--edueval-set=mmlu.shots=0"]

    serial = project.run(*options)
    assert len(log.read_text().split()) == 1
    parallel = project.run(*options, "-n2", process=True)

    assert (serial.status, parallel.status, len(serial.lines)) == (0, 0, 24)
    assert parallel.outcomes == serial.outcomes
    loads = log.read_text().split()[1:]
    assert 1 <= len(loads) == len(set(loads)) <= 2
