"""lm-evaluation-harness's own results, and where one of our runs differs from them."""

import json
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

TOLERANCE = 1e-3
"""For a log-likelihood in float32."""
_TASKS = Path(__file__).parent.parent / "benchmarks/harness/tasks"
TASK_FILES = sorted(path.stem for path in _TASKS.glob("*.yaml"))


@dataclass
class Reference:
    """One run of lm-eval: the arguments of `simple_evaluate`, each document, and the scores."""

    settings: dict
    documents: list[dict]
    scores: dict[str, dict]

    def options(self, files=None):
        """Those that make the same run here. `files` has task files by name."""
        given = self.settings
        sampling = given.get("gen_kwargs") or {}
        settings = {
            "first": given.get("limit"),
            "shots": given.get("num_fewshot"),
            "chat": given.get("apply_chat_template"),
            "multiturn": given.get("fewshot_as_multiturn"),
            "system": given.get("system_instruction"),
            "max_tokens": sampling.get("max_gen_toks"),
        }
        return [
            *(f"--edueval-task={(files or {}).get(task, task)}" for task in given["tasks"]),
            *(
                f"--edueval-set=*.{key}={value if key == 'system' else json.dumps(value)}"
                for key, value in settings.items()
                if value is not None
            ),
            *(["--edueval-sandbox=bubblewrap"] if given.get("confirm_run_unsafe_code") else []),
        ]

    def replay(self, path):
        """Write its model's answers to a file, and return the option that replays them."""
        with Path(path).open("w") as file:
            for document in self.documents:
                line, requests = {"id": _id(document)}, document["requests"]
                if texts := [each["text"] for each in requests if "generation_kwargs" in each]:
                    line["output"] = texts
                if scored := [each for each in requests if "loglikelihood" in each]:
                    line["logprobs"] = [each["loglikelihood"] for each in scored]
                    line["is_greedy"] = [each.get("is_greedy", False) for each in scored]
                print(json.dumps(line), file=file)
        return f"--edueval-model=replay:{path}"

    def differences(self, folder, *, prompts=True):
        """A sentence for each prompt, answer and score of a saved run that is not lm-eval's."""
        lines = {line["id"]: line for line in _read_lines(folder / "items.jsonl")}
        found = [f"{id_} is extra" for id_ in lines.keys() - set(map(_id, self.documents))]
        for document in self.documents:
            line = lines.get(_id(document), {"error": "it did not run"})
            problems = [line["error"]] if "error" in line else _of_item(document, line, prompts)
            found += (f"{_id(document)}: {problem}" for problem in problems)
        ours = json.loads((folder / "results.json").read_text())["scores"]
        by_name = {scope.rpartition("/")[2]: scores for scope, scores in ours.items()}
        for name, scores in self.scores.items():
            for key, expected in scores.items():
                if "," in key and "_stderr" not in key:
                    value = (_metric(by_name.get(_scope(name), {}), key) or {}).get("value")
                    if not _is_close(value, expected):
                        found.append(f"{name} has {key} = {value}, not {expected}")
        return found

    def largest_gap(self, folder):
        """Between a log-likelihood of a saved run and lm-eval's."""
        ours = {
            line["id"]: line.get("logprobs", ()) for line in _read_lines(folder / "items.jsonl")
        }
        gaps = (
            abs(request["loglikelihood"] - logprob)
            for document in self.documents
            for request, logprob in zip(
                (each for each in document["requests"] if "loglikelihood" in each),
                ours.get(_id(document), ()),
                strict=False,
            )
        )
        return max(gaps, default=0.0)


def write_task_files(folder):
    """Copy our task files and their data. Returns each file by its name."""
    folder.mkdir(parents=True)
    for path in filter(Path.is_file, _TASKS.iterdir()):
        text = path.read_text(encoding="utf-8").replace("FOLDER", str(folder))
        (folder / path.name).write_text(text, encoding="utf-8")
    return {name: folder / f"{name}.yaml" for name in TASK_FILES}


def saved_references(folder):
    """The runs in a folder with a `scores.json`, and a file of documents for each, by name."""
    runs = json.loads((folder / "scores.json").read_text())
    return {
        name: Reference(run["settings"], _read_lines(folder / f"{name}.jsonl"), run["scores"])
        for name, run in runs.items()
    }


def run_lm_eval(model, manager, *, logs=None, **settings):
    """Run lm-eval in this process. With `logs`, it writes there what `--log_samples` would."""
    from lm_eval import evaluator
    from lm_eval.loggers import EvaluationTracker

    tracker = EvaluationTracker(output_path=str(logs)) if logs else None
    settings_of_command = {"fewshot_as_multiturn": bool(settings.get("apply_chat_template"))}
    # It would spend seconds on describing the machine.
    with patch.multiple(evaluator, add_env_info=id, get_git_commit_hash=str):
        results = evaluator.simple_evaluate(
            model=model,
            task_manager=manager,
            bootstrap_iters=0,
            torch_random_seed=None,
            evaluation_tracker=tracker,
            **settings_of_command | settings,
        )
    samples, documents = results.pop("samples"), {}
    for task, own in samples.items():
        for sample in own:
            blank = {"task": task, "doc_id": sample["doc_id"], "requests": _requests(sample)}
            document = documents.setdefault((task, sample["doc_id"]), blank | {"metrics": {}})
            for key in sample["metrics"]:
                document["metrics"][f"{key},{sample['filter']}"] = sample[key]
    if tracker:
        tracker.save_results_aggregated(results=results, samples=samples)
        for task, own in samples.items():
            tracker.save_results_samples(task_name=task, samples=own)
    return Reference(settings, list(documents.values()), results["results"])


def scripted_model(reply):
    """A model for lm-eval without weights, whose chat template is that of our `replay`.

    Its likelihoods are hashes. `reply(request, number)` gives the text for the numberth request.
    """
    from lm_eval.api.model import LM

    def hashed(request):
        return zlib.crc32(repr(request.args).encode())

    class Scripted(LM):
        tokenizer_name = "scripted"

        def loglikelihood(self, requests):
            return [(-0.1 - hashed(each) % 997 / 100, hashed(each) % 3 == 0) for each in requests]

        def loglikelihood_rolling(self, requests):
            return [-len(each.args[0]) * (1 + hashed(each) % 97 / 100) for each in requests]

        def generate_until(self, requests):
            replies = []
            for number, request in enumerate(requests):
                text = reply(request, number)
                for stop in filter(None, request.args[1].get("until", ())):
                    text = text.split(stop)[0]
                replies.append(text)
            return replies

        def chat_template(self, chat_template=False):
            return "role: content"

        def apply_chat_template(self, chat_history, add_generation_prompt=True):
            lines = [f"{message['role']}: {message['content']}" for message in chat_history]
            return "\n".join([*lines, "assistant:"] if add_generation_prompt else lines)

    return Scripted()


def _requests(sample):
    requests = []
    for arguments, responses in zip(sample["arguments"], sample["resps"], strict=True):
        if len(arguments) == 1:
            requests.append({"text": arguments[0], "loglikelihood": responses[0]})
        elif isinstance(arguments[1], dict):
            request = {"context": arguments[0], "generation_kwargs": arguments[1]}
            requests += (request | {"text": text} for text in responses)
        else:
            request = {"context": arguments[0], "continuation": arguments[1]}
            logprob, is_greedy = responses[0]
            requests.append(request | {"loglikelihood": logprob, "is_greedy": is_greedy})
    return requests


def _of_item(document, line, prompts):
    turns, requests = line.get("transcript", [line]), document["requests"]
    if len(turns) != len(requests):
        yield f"{len(turns)} requests, not {len(requests)}"
    for turn, request in zip(turns, requests, strict=False):
        if prompts and turn["prompt"] != request.get("context", ""):
            yield f"the prompt is {turn['prompt']!r}, not {request['context']!r}"
        if "generation_kwargs" in request:
            if turn["output"] != request["text"]:
                yield f"the reply is {turn['output']!r}, not {request['text']!r}"
            continue
        if turn["continuation"] != request.get("continuation", request.get("text")):
            yield f"it scored {turn['continuation']!r}"
        # A whole document's is a sum of thousands, so there the tolerance is also relative.
        ours, theirs = turn.get("logprobs", [math.nan])[-1], request["loglikelihood"]
        if not math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=TOLERANCE):
            yield f"the log-likelihood is {ours}, not {theirs}"
        if turn.get("is_greedy", False) != request.get("is_greedy", turn.get("is_greedy", False)):
            yield f"is_greedy is not {request['is_greedy']}"
    for key, expected in document["metrics"].items():
        value = _metric(line["scores"], key)
        is_mean = value is not None and _metric(line.get("stats", {}), key) is None
        if is_mean and isinstance(expected, int | float) and not _is_close(value, expected):
            yield f"{key} is {value}, not {expected}"


def _metric(scores, key):
    """The value for lm-eval's `metric,filter`."""
    names = (key, key.partition(",")[0])
    names = [re.sub(r"\W", "_", name.replace("@", "_at_")) for name in names]
    return next((scores[n] for name in names for n in (f"task_{name}", name) if n in scores), None)


def _is_close(value, expected):
    if value is None:
        return not math.isfinite(expected)
    return math.isclose(value, expected, rel_tol=TOLERANCE, abs_tol=1e-6)


def _scope(name):
    return re.sub(r"[^\w-]", "_", name)


def _id(document):
    return f"{_scope(document['task'])}-{document['doc_id']}"


def _read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
