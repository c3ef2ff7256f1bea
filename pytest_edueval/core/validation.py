"""One wording for what pydantic found wrong."""

from pydantic import ValidationError


def first_problem(error: ValidationError, place: str = "", *, located: bool = True) -> str:
    """The first problem and where it is, with no full stop. `place` is where the value was."""
    problem = error.errors()[0]
    where = ".".join(filter(None, [place, *map(str, problem["loc"])]))
    if problem["type"] == "missing" and located:
        return f"{where} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where and located else message
