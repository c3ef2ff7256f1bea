"""A model's outputs, as `replay` holds them."""

from dataclasses import dataclass, field

# The benchmark (None for any), the item's id, and the sample.
Place = tuple[str | None, str, int]


@dataclass(frozen=True, slots=True)
class Output:
    text: str = ""
    reasoning: str = ""
    cut_off: bool = False
    logprobs: tuple[float, ...] | None = None
    error: str | None = None
    options: str = ""
    """The lettered options that its prompt listed, if the file says."""


@dataclass
class Outputs:
    turns: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    judgements: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    questions: dict[Place, str] = field(default_factory=dict)
    """Where a file does not say which task an id is from: the question that an output is for."""
    model: str | None = None
    """The name of the model that wrote them, if the file gives one."""
