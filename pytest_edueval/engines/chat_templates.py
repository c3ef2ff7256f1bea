"""The `chat_template` setting: a built-in format's name, a Jinja file, or a template itself."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pytest_edueval.core.errors import UsageError, suggest
from pytest_edueval.data.text import read_text


@dataclass(frozen=True)
class ChatFormat:
    template: str
    ends: tuple[str, ...] = ()
    """What the model writes when its turn is over, besides its end-of-text token."""
    opened: bool = False
    """It starts as plain text does: with the tokenizer's own BOS, or GLM's `[gMASK]` and `sop`."""


def _turns(system: str, user: str, assistant: str, cue: str = "''") -> str:
    """A template, from a Jinja expression for each role's `text`, and for what invites a reply."""
    return (
        "{% for m in messages %}{% set text = m.content %}"
        f"{{{{ ({system}) if m.role == 'system' else ({user}) if m.role == 'user' "
        f"else ({assistant}) }}}}"
        f"{{% endfor %}}{{{{ {cue} if add_generation_prompt }}}}"
    )


def _tagged(turn: str, cue: str) -> str:
    """For formats that treat all roles alike."""
    return _turns(turn, turn, turn, cue)


def _without_system(text: str) -> str:
    return f"{{{{ {text!r} if messages[0].role != 'system' }}}}"


_CHATML = _tagged(
    r"'<|im_start|>' ~ m.role ~ '\n' ~ text ~ '<|im_end|>\n'", r"'<|im_start|>assistant\n'"
)
_CHATML_ENDS = ("<|im_end|>", "<|im_start|>", "<|endoftext|>")
_GLM_ENDS = ("<|user|>", "<|observation|>")
_ROUND = "(messages[:loop.index] | selectattr('role', 'eq', 'user') | list | length)"
# The system prompt that Vicuna was tuned with, and so part of its format.
_VICUNA_SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. The assistant "
    "gives helpful, detailed, and polite answers to the user's questions. "
)

BUILT_IN = {
    # For base models, which have no turns: the messages one after another.
    "plain": ChatFormat(_tagged(r"text ~ '\n\n'", "''"), opened=True),
    "chatml": ChatFormat(_CHATML, _CHATML_ENDS),
    "yi": ChatFormat(_CHATML, _CHATML_ENDS),
    "qwen": ChatFormat(
        _without_system("<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n") + _CHATML,
        _CHATML_ENDS,
    ),
    "glm": ChatFormat(
        _tagged(r"'<|' ~ m.role ~ '|>\n' ~ text", "'<|assistant|>'"), _GLM_ENDS, opened=True
    ),
    "chatglm2": ChatFormat(
        _turns(
            r"text ~ '\n\n'",
            rf"'[Round ' ~ {_ROUND} ~ ']\n\n问：' ~ text ~ '\n\n答：'",
            r"text ~ '\n\n'",
        ),
        ("\n\n[Round ",),
        opened=True,
    ),
    "baichuan": ChatFormat(
        _turns(
            "text",
            "'<reserved_102>' ~ text",
            "'<reserved_103>' ~ text ~ '</s>'",
            "'<reserved_103>'",
        ),
        ("<reserved_102>",),
    ),
    "baichuan2": ChatFormat(
        _turns("text", "'<reserved_106>' ~ text", "'<reserved_107>' ~ text", "'<reserved_107>'"),
        ("<reserved_106>",),
    ),
    "llama2": ChatFormat(
        _turns(
            r"'<s>[INST] <<SYS>>\n' ~ text ~ '\n<</SYS>>\n\n'",
            "('<s>[INST] ' if loop.first or loop.previtem.role != 'system') ~ text | trim"
            " ~ ' [/INST]'",
            "' ' ~ text | trim ~ ' </s>'",
        ),
        ("</s>", "[INST]"),
    ),
    "llama3": ChatFormat(
        "<|begin_of_text|>"
        + _tagged(
            r"'<|start_header_id|>' ~ m.role ~ '<|end_header_id|>\n\n' ~ text | trim"
            " ~ '<|eot_id|>'",
            r"'<|start_header_id|>assistant<|end_header_id|>\n\n'",
        ),
        ("<|eot_id|>", "<|end_of_text|>"),
    ),
    "vicuna": ChatFormat(
        _without_system(_VICUNA_SYSTEM)
        + _turns(
            "text ~ ' '", "'USER: ' ~ text ~ ' '", "'ASSISTANT: ' ~ text ~ '</s>'", "'ASSISTANT:'"
        ),
        ("</s>", "USER:"),
        opened=True,
    ),
}


def resolve_template(setting: str | None) -> str | None:
    if setting is None:
        return None
    if setting in BUILT_IN:
        return BUILT_IN[setting].template
    if "{{" in setting:
        return _checked(setting, "chat_template")
    if Path(setting).is_file():
        return _checked(read_text(Path(setting)), setting)
    raise UsageError(
        f"chat_template {setting!r} is neither a file nor a built-in format. "
        + suggest(setting, BUILT_IN)
    )


def built_in(template: str | None) -> ChatFormat | None:
    return next((each for each in BUILT_IN.values() if each.template == template), None)


def with_fixed_date(template: str) -> str:
    """Some templates write today's date into the prompt, which would change scores every day."""
    if "strftime_now" not in template:
        return template
    day = datetime(2025, 1, 1)
    filled = "".join(f" | replace('%{code}', '{day:%{code}}')" for code in "aAbBdmyYHIMSp")
    return f"{{% macro strftime_now(form) %}}{{{{ form{filled} }}}}{{% endmacro %}}{template}"


def _checked(template: str, where: str) -> str:
    # Such a template would give every item the same prompt, and the model a chance score.
    if "messages" not in template:
        raise UsageError(f"{where} is no chat template: it never reads `messages`.")
    return template
