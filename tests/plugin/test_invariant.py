"""Whatever the flags, plugins, faults and workers, a model that should fail passes no gate."""

import random

import pytest

from tests.support.project import NUMBERS, suite_with

SAME = "\ndef same(a, b):\n    assert a == b\n"
ASSERTION = "assert attempt.answer == item.target"
SUITES = [
    NUMBERS,
    suite_with("record(length=1)\nsame(attempt.answer, item.target)", "record") + SAME,
    suite_with(f"with check:\n    {ASSERTION}", "check"),
    suite_with("check.equal(attempt.answer, item.target)", "check"),
    suite_with("if attempt.answer != item.target:\n    pytest.xfail('wrong')"),
    suite_with(f"if attempt.answer != item.target:\n    pytest.skip('odd')\n{ASSERTION}"),
    NUMBERS.replace("@pytest.mark.evaluate", "@pytest.mark.xfail\n@pytest.mark.evaluate"),
    NUMBERS.replace("@pytest.mark.evaluate", "@pytest.mark.flaky(reruns=1)\n@pytest.mark.evaluate"),
    NUMBERS + "\ndef test_unit():\n    assert 1\n",
]
# What the model does with the six items that it cannot answer. The first four items are right.
FAULTS = [
    "return 'no'",
    "return ''",
    "return Reply('', cut_off=True)",
    "raise EngineError('busy')",
    "raise FatalEngineError('gone')",
    "assert False",
    "pytest.skip('cannot')",
    "pytest.xfail('cannot')",
    "pytest.exit('enough', returncode=0)",
    "raise SystemExit(0)",
]
FLAGS = [
    ["-x"],
    ["--maxfail=3"],
    ["--lf"],
    ["--ff"],
    ["--sw"],
    ["--runxfail"],
    ["--assert=plain"],
    ["-p", "no:terminal"],
    ["-W", "error::RuntimeWarning"],
    ["--reruns=1"],
    ["--timeout=60"],
    ["-p", "pytest_randomly"],
    ["--edueval-fail-wrong"],
    ["--edueval-early-stop"],
    ["--edueval-inconclusive=pass"],
    ["--edueval-require-complete"],
    ["--edueval-no-cache"],
]
PLUGINS = ["-p", "pytest_check.plugin", "-p", "pytest_rerunfailures", "-p", "pytest_timeout"]


@pytest.mark.parametrize("seed", range(48))
def test_a_model_that_should_fail_is_never_green(project, monkeypatch, seed):
    # pytest-randomly looks for xdist under the name of its entry point.
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_edueval.plugin.entry")
    draw = random.Random(seed)
    suite, fault = draw.choice(SUITES), draw.choice(FAULTS + FAULTS[:1] * 4)
    flags = [word for flag in draw.sample(FLAGS, draw.randint(0, 4)) for word in flag]
    # Workers take seconds to start, so few draws have them.
    workers = draw.choice([1, 2]) if seed % 12 == 0 else 0
    identity = draw.choice([{}, {"fingerprint": "weights"}, {"service": "server"}])
    project.script(f"if n < 4:\n    return str(n)\n{fault}", suite=suite, **identity)
    gate = "numbers.accuracy >= 0.8"
    if draw.random() < 0.5:
        project.configure(f'gates = ["{gate}"]')
    else:
        flags.append(f"--edueval-gate={gate}")
    for _ in range(1 if workers else 2):  # as `pytest || pytest` would
        ran = project.run("test_numbers.py", "-p", "xdist", *PLUGINS, *flags, f"-n{workers}")
        assert ran.status in (1, 2), (suite, fault, flags, ran.text)
        assert not (ran.folder.exists() and "passed" in ran.verdicts), (suite, fault, flags)


def test_the_same_plugins_let_a_good_model_pass(project):
    project.script(suite=SUITES[2])
    flags = ("--reruns=1", "-p", "pytest_randomly", "--edueval-gate=numbers.accuracy >= 0.8")
    assert project.run("test_numbers.py", *PLUGINS, *flags).verdicts == ["passed"]
