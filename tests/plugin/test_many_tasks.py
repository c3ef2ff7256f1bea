"""Work grows in line with the number of tasks. Calls are counted, so that no clock is involved."""

import cProfile
import pstats


def calls_made(function, *arguments):
    with cProfile.Profile() as profile:
        function(*arguments)
    return pstats.Stats(profile).total_calls


def test_gates_the_page_and_compare_are_linear_in_the_tasks(project):
    def gate(size):
        options = [f"quiz{size}.csv", project.replies({f"q{n}": "7" for n in range(size)})]
        assert project.run(*options, f"--edueval-out=base{size}").status == 0
        options += [f"--edueval-baseline=base{size}", f"--edueval-out=next{size}"]
        gate = f"--edueval-gate=quiz{size}/*.accuracy drop <= 0"
        assert project.run(*options, gate, "--edueval-html=page.html").status == 0

    def compare(size):
        assert project.edueval("compare", f"base{size}", f"next{size}")[0] == 0

    calls = {}
    for size in (5, 20, 160):  # the first pays for the imports
        rows = (f"q{n},subject{n},What is {n} + 7 - {n}?,7\n" for n in range(size))
        project.write(f"quiz{size}.csv", "id,subject,question,answer\n" + "".join(rows))
        calls[size] = [calls_made(gate, size), calls_made(compare, size)]
    assert [many / few <= 8.5 for few, many in zip(calls[20], calls[160], strict=True)] == [
        True
    ] * 2, calls
