"""Finding a model's files, in a folder, in a GGUF file or on the Hub, without loading them."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError, FatalEngineError, UsageError, explain
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.settings import locate
from pytest_edueval.data.digests import digest_files
from pytest_edueval.data.downloads import gated_repository
from pytest_edueval.data.paths import missing_path, nearest_path
from pytest_edueval.data.text import read_utf8

_CONFIG, _ADAPTER_CONFIG, _TOKENIZER_CONFIG = (
    "config.json",
    "adapter_config.json",
    "tokenizer_config.json",
)
_GGUF, _NAME = ".gguf", "pretrained_model_name_or_path"
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_WEIGHTS = {".safetensors", ".bin", ".pt", ".pth", ".gguf"}
_MODEL_FILES = _WEIGHTS | {".json", ".jinja", ".model", ".py", ".spm", ".tiktoken", ".txt"}
_VOCABULARY = re.compile(r"token|vocab|tekken|\.(model|spm)$")
# What trainers and evaluations leave beside a model, and no loader reads.
_BYSTANDERS = re.compile(
    r"(optimizer|scheduler|scaler|rng_state|training_args|trainer_state|(\w+_)?results)(\b|_).*"
)


@dataclass(frozen=True)
class Source:
    """A folder, a GGUF file, or a Hub repository held to one commit."""

    location: str
    commit: str | None
    marker: Path
    """The file by which it was found."""
    token: str | None = field(default=None, repr=False, compare=False)
    """The Hub token to use in place of the one that the user is logged in with."""

    @property
    def is_gguf(self) -> bool:
        """Whether it is one file, which holds the config, the weights and the tokenizer."""
        return self.marker.suffix == _GGUF

    @contextmanager
    def opened(self) -> Iterator[dict[str, Any]]:
        """The arguments by which transformers' `from_pretrained` finds it."""
        if not self.is_gguf:
            yield {_NAME: self.location, "revision": self.commit, "token": self.token}
            return
        # In the file's own folder, transformers would also read another model's files.
        with tempfile.TemporaryDirectory() as empty:
            yield {_NAME: empty, "gguf_file": str(self.marker.absolute())}

    def fingerprint(self) -> str:
        """A hash of its commit, or of the files that a loader reads."""
        if self.is_gguf:
            return digest_files([self.marker], named=False)
        if self.commit:
            return fingerprint(self.commit)
        files = [
            path
            for path in sorted(Path(self.location).iterdir())
            if path.is_file() and path.suffix in _MODEL_FILES
            if not _BYSTANDERS.fullmatch(path.name)
        ]
        templates = sorted(Path(self.location).glob("additional_chat_templates/*.jinja"))
        return digest_files(files + templates, named=True)

    def read(self, name: str) -> bytes:
        """One of its files, or nothing if it has none of that name."""
        path = self._download(name) if self.commit else Path(self.location, name)
        return path.read_bytes() if path and path.is_file() else b""

    def read_marker(self) -> dict[str, Any]:
        """The settings in the file by which it was found. Those of a GGUF file are not read."""
        if self.is_gguf:
            return {}
        try:
            return dict(json.loads(read_utf8(self.marker)))
        except (ValueError, TypeError) as error:
            raise DataError(f"{self.marker} is not a JSON object ({error}).") from None

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # The cache also knows which files a commit lacks, which spares asking the Hub again.
        if known := try_to_load_from_cache(self.location, name, revision=self.commit):
            return Path(known) if isinstance(known, str) else None
        try:
            found = hf_hub_download(self.location, name, revision=self.commit, token=self.token)
        except Exception:  # if the file is needed, loading the model says why it is not to be had
            return None
        return Path(found)


@dataclass(frozen=True)
class Checkpoint:
    """Where a model's weights, its tokenizer and its adapter are."""

    model: Source
    tokenizer: Source
    adapter: Source | None

    def fingerprint(self) -> str:
        """A hash of all three."""
        sources = (self.model, self.tokenizer, self.adapter)
        hashes = {source: source.fingerprint() for source in set(sources) if source}
        return fingerprint([source and hashes[source] for source in sources])

    def require_unchanged(self, expected: str) -> None:
        """Call it after loading. Else new weights' answers could be cached as the old weights'."""
        if self.fingerprint() != expected:
            raise FatalEngineError(
                "its files changed after the run began. Run again once they are written."
            )


def find_checkpoint(
    name: str,
    base: Path,
    *,
    revision: str | None = None,
    adapter: str | None = None,
    tokenizer: str | None = None,
    token: str | None = None,
    gguf: bool = False,
) -> Checkpoint:
    """Resolve a model. One that is itself an adapter runs on the base model that it names.

    `gguf` says that the engine can open such a file.
    """
    if gguf and name.endswith(_GGUF) and not (base / locate(name, base)).is_dir():
        model = _find_gguf(base / locate(name, base), revision)
    else:
        model = _find("model", name, base, revision, (_CONFIG, _ADAPTER_CONFIG), token)
    tuned = _find("adapter", adapter, base, None, (_ADAPTER_CONFIG,), token) if adapter else None
    if model.marker.name == _ADAPTER_CONFIG:
        if tuned:
            raise UsageError(f"{name} is itself an adapter, so it cannot take another.")
        tuned, config = model, model.read_marker()
        if not (parent := config.get("base_model_name_or_path")):
            raise UsageError(f"{name} names no base model. Give that, and this as adapter=.")
        model = _find("base model", parent, base, config.get("revision"), (_CONFIG,), token)
    in_folder = not model.commit and not model.is_gguf
    if in_folder and not any(p.suffix in _WEIGHTS for p in Path(model.location).iterdir()):
        raise UsageError(f"{model.location} holds no weights.")
    if tokenizer:
        words = find_tokenizer(tokenizer, base, token)
    elif tuned and not tuned.commit and Path(tuned.location, _TOKENIZER_CONFIG).exists():
        words = tuned
    else:
        words = model
        if in_folder and not any(
            _VOCABULARY.search(p.name) for p in Path(model.location).iterdir()
        ):
            raise UsageError(
                f"{model.location} holds no tokenizer. Save it with the model, or name one with "
                "--edueval-model-arg tokenizer=NAME_OR_DIR."
            )
    return Checkpoint(model, words, tuned)


def find_tokenizer(name: str, base: Path, token: str | None = None) -> Source:
    """Resolve a tokenizer's folder or Hub name."""
    return _find("tokenizer", name, base, None, (_TOKENIZER_CONFIG, "tokenizer.json"), token)


def _find_gguf(path: Path, revision: str | None) -> Source:
    if not path.is_file():
        raise UsageError(f"the model {missing_path(path)}")
    if revision:
        raise UsageError(f"{path} is a file, so it has no revision {revision!r}.")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF file. Was it downloaded whole?")
    if re.search(r"-\d{5}-of-\d{5}$", path.stem):
        raise UsageError(f"{path} is one part of several. Join them with llama-gguf-split --merge.")
    return Source(str(path), None, path)


def _find(
    what: str,
    name: str,
    base: Path,
    revision: str | None,
    markers: tuple[str, ...],
    token: str | None,
) -> Source:
    folder = base / locate(name, base)
    if folder.is_dir():
        if revision:
            raise UsageError(f"{name} is a folder, so it has no revision {revision!r}.")
        # transformers applies an adapter that it finds beside a config, and checks nothing.
        for marker in sorted(markers, key=lambda marker: marker != _ADAPTER_CONFIG):
            if (folder / marker).is_file():
                return Source(str(folder), None, folder / marker)
        inner = sorted(path.parent for path in folder.glob(f"*/{markers[0]}"))
        inner = inner or sorted(folder.glob(f"*{_GGUF}"))
        hint = f" Did you mean {inner[-1]}?" if inner else ""
        raise UsageError(f"the {what} folder {folder} has no {markers[0]}.{hint}")
    if folder.exists():
        raise UsageError(f"the {what} {name} is a file. Name the folder that holds it.")
    if not _HUB_NAME.fullmatch(name):
        raise UsageError(f"the {what} {missing_path(folder)}")
    return _find_on_hub(what, name, base, revision, markers, token)


def _find_on_hub(
    what: str,
    name: str,
    base: Path,
    revision: str | None,
    markers: tuple[str, ...],
    token: str | None,
) -> Source:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    causes = []
    for marker in markers:
        try:
            path = Path(hf_hub_download(name, marker, revision=revision, token=token))
        except GatedRepoError:
            raise UsageError(gated_repository(name, "model")) from None
        except Exception as error:  # the Hub's client raises those of its HTTP library too
            causes.append(explain(error.__cause__ or error).splitlines()[0])
        else:
            return Source(name, path.parent.name, path, token)
    cached = [
        path.name.removeprefix("models--").replace("--", "/")
        for path in Path(constants.HF_HUB_CACHE).glob("models--*")
        if any(path.glob("snapshots/*/*"))
    ]
    near = nearest_path(base / name) or next(
        iter(get_close_matches(name, set(cached) - {name}, n=1, cutoff=0.75)), None
    )
    at = f" at revision {revision!r}" if revision else ""
    raise UsageError(
        f"the {what} {name!r}{at} is neither a folder nor to be had from the Hugging Face Hub "
        f"({causes[0]})." + (f" Did you mean {str(near)!r}?" if near else "")
    )
