"""The `chat_template` setting: a built-in format's name, a Jinja file, or a template itself."""

from pathlib import Path

from pytest_edueval.core.errors import UsageError, suggest
from pytest_edueval.data.tables import read_text

BUILT_IN = {
    # For base models, which have no turns: the messages one after another.
    "plain": "{% for m in messages %}{{ m.content }}{{ '\\n\\n' }}{% endfor %}",
}


def resolve_template(setting: str | None) -> str | None:
    if setting is None or "{{" in setting:
        return setting
    if setting in BUILT_IN:
        return BUILT_IN[setting]
    if Path(setting).is_file():
        return read_text(Path(setting))
    raise UsageError(
        f"chat_template {setting!r} is neither a file nor a built-in format. "
        + suggest(setting, BUILT_IN)
    )
