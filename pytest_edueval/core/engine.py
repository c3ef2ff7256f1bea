"""The seam between benchmarks and back ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pytest_edueval.core import background
from pytest_edueval.core.capabilities import Capability, cannot
from pytest_edueval.core.errors import FatalEngineError
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.model import AnyPrompt, Model
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    RenderRequest,
    Reply,
    Request,
    RoomRequest,
    TextRequest,
    TextScore,
)

# Settings that say where something lies, which each job of one run may have in its own place.
_LOCATIONS = {"base_url", "tokenizer"}


@dataclass(frozen=True)
class ModelInfo:
    """What a saved run says of its model. It never holds a credential."""

    spec: str
    settings: dict[str, Any] = field(default_factory=dict)
    fingerprint: str | None = None
    name: str = ""

    def same_as(self, other: "ModelInfo") -> bool:
        """Whether both give the same answers, as far as anyone can tell.

        Without fingerprints, names and settings are compared, but not where the model is served.
        """
        if self.fingerprint or other.fingerprint:
            return self.fingerprint == other.fingerprint
        keys = {*self.settings, *other.settings} - _LOCATIONS
        ours, theirs = ({key: each.settings.get(key) for key in keys} for each in (self, other))
        return self.spec == other.spec and plain(ours) == plain(theirs)


class Engine:
    """A model behind a few requests. Batching and prefix sharing are the engine's own business.

    Making one is cheap: weights load at the first request. Many requests are awaited at once,
    all on one event loop, which they must not block for long.
    """

    concurrency: int = 64
    """How many items to work on at once, so that this engine stays busy."""

    uses_gpus: bool = False
    """It would load its weights onto a GPU, if it saw one."""

    gpu_share: float | None = None
    """The share of each GPU's memory that it reserves. None if it takes only what it needs."""

    computed_tokens: int | None = None
    """How many tokens the model has really computed, if the engine counts them."""

    timed: bool = False
    """Each item's `seconds` is saved even if no gate asks for it, as for an application."""

    async def start(self) -> None:
        """Load the weights. A run awaits it before the first request, with no time limit."""

    async def generate(self, request: GenerateRequest) -> Reply:
        """Continue a string, or reply to messages. Plain text may be returned, too."""
        raise FatalEngineError(cannot(self, "generate"))

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        """The log-probability of each option. A plain list may be returned, too."""
        raise FatalEngineError(cannot_score(self.spec, request))

    async def score_text(self, request: TextRequest) -> TextScore:
        """The log-likelihood of a continuation, or of a whole text."""
        raise FatalEngineError(cannot(self, "score_text"))

    async def render_chat(self, request: RenderRequest) -> str:
        """The text that the model's chat template makes of messages."""
        raise FatalEngineError(cannot(self, "render_chat"))

    async def room(self, request: RoomRequest) -> int | None:
        """The tokens left in the window after a prompt, below 0 if it overflows. None: unknown."""
        return None

    def supports(self, capability: Capability) -> bool:
        """Whether it can do this, so that a run is refused before any weights load.

        By default an engine can do what it has a method for. One that reads a request's `tools`
        or `query` says so by overriding this.
        """
        method = getattr(self, capability, None)
        inherited = getattr(Engine, capability, None)
        return inherited is not None and getattr(method, "__func__", method) is not inherited

    def remedy(self, capability: Capability) -> str:
        """A sentence on what a user can do about a capability that it lacks. It may be empty."""
        return ""

    def check(self) -> None:
        """Raise `UsageError` if the model cannot exist. It must be quick, and load no weights."""

    def fingerprint(self) -> str | None:
        """A string that changes whenever any answer could, or None if there is no telling."""
        return None

    def vocabulary(self) -> str | None:
        """A fingerprint of its tokenizer's vocabulary, if it can tell without loading weights."""
        return None

    def service(self) -> str | None:
        """For a model whose weights cannot be seen: a string for all else that shapes an answer.

        Without a fingerprint, its answers are kept only to resume a run that did not finish.
        """
        return None

    def share(self, workers: int, gpus: int) -> None:
        """Told before any request: this is one of `workers` copies, and was given `gpus` devices.

        `gpus` is 0 unless devices were assigned. It may raise `UsageError`.
        """

    # Unlike a property, each of these two can be assigned in `__init__`.
    @cached_property
    def spec(self) -> str:
        """The engine and its model, as reports name them."""
        return type(self).__name__

    @cached_property
    def name(self) -> str:
        """The model alone, as other tools' files name it."""
        return str(self.spec).split(":", 1)[-1]

    def expect_rounds(self) -> None:
        """Told before any request: items come in several rounds, so prefixes will recur."""

    def is_outdated(self, request: Request[Any], answer: Any) -> bool:
        """Whether an earlier release got this cached answer wrong, so that it is asked again."""
        return False

    def run_notes(self) -> Sequence[str]:
        """What a run should tell of how it computed. It is asked after every item."""
        return ()

    def public_settings(self) -> dict[str, Any]:
        """The settings to save with a run."""
        return {}

    async def close(self) -> None:
        """Abandon unfinished requests and free the model. A later request starts it again."""

    def ask(self, prompt: AnyPrompt, **sampling: Any) -> Reply:
        """Generate a reply and wait for it, as an ordinary test would."""
        return background.wait_for(Model(self).generate(prompt, **sampling))

    def choose(self, prompt: AnyPrompt, options: Sequence[str]) -> OptionScores:
        """Score options and wait for the scores, as an ordinary test would."""
        return background.wait_for(Model(self).score_options(prompt, options))


def describe(engine: Engine) -> ModelInfo:
    """What a saved run says of this engine."""
    return ModelInfo(engine.spec, engine.public_settings(), engine.fingerprint(), engine.name)


def cannot_score(who: str, request: OptionsRequest, why: str = "") -> str:
    benchmark = request.origin.benchmark if request.origin else "BENCHMARK"
    return (
        f"{who} cannot score options{why and ': '}{why}. Use a protocol that generates a reply: "
        f"--edueval-set {benchmark}.protocol=chat"
    )
