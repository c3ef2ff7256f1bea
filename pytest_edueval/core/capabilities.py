"""What an engine may be able to do, and how to say that it cannot."""

from typing import Literal, Protocol

Capability = Literal[
    "generate", "score_options", "score_text", "render_chat", "tools", "token_distributions"
]
_ABILITIES: dict[Capability, str] = {
    "generate": "generate text",
    "score_options": "score options",
    "score_text": "give the log-likelihood of a text",
    "render_chat": "show what its chat template makes of messages",
    "tools": "call tools",
    "token_distributions": "give its next-token distributions",
}


class Answering(Protocol):
    """What `Model` needs of an engine, beside the method that each request names."""

    @property
    def spec(self) -> str: ...

    @property
    def name(self) -> str: ...

    def supports(self, capability: Capability) -> bool: ...

    def remedy(self, capability: Capability) -> str: ...


def cannot(engine: Answering, capability: Capability) -> str:
    """The sentences that say that an engine lacks a capability."""
    return f"{engine.spec} cannot {_ABILITIES[capability]}. {engine.remedy(capability)}".strip()
