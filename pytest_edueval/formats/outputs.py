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


@dataclass
class Outputs:
    turns: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    judgements: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    model: str | None = None
    """The name of the model that wrote them, if the file gives one."""
