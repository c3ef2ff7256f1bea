"""The functions that the task files beside this one name."""

from lm_eval.api.instance import Instance
from lm_eval.api.metrics import mean
from lm_eval.api.task import ConfigurableTask


def first_six(dataset):
    return dataset.select(range(min(6, len(dataset))))


def question(doc):
    return f"Name the capital of {doc['country']}:"


def last_words(responses, docs):
    return [[(reply.split() or [""])[-1] for reply in replies] for replies in responses]


def process_results(doc, results):
    hit = doc["capital"] in results[0]
    values = {"hit": hit, "length": len(results[0]), "pairs": (doc["big"], hit), "accuracy": hit}
    return values | ({"odd_hit": 100.0 * hit} if doc["big"] else {})


def distinct_pairs(pairs):
    return len(set(pairs))


def overlap(references, predictions):
    return len(set(references[0]) & set(predictions[0])) / len(set(references[0]))


def lengths(references, predictions):
    return {"characters": len(predictions[0]), "words": len(predictions[0].split())}


def largest(values):
    return max(values)


class Capitals(ConfigurableTask):
    """It generates and scores a text for each document, as SQuAD 2 does."""

    def __init__(self, config):
        super().__init__(config={key: config[key] for key in config if key != "class"})

    def construct_requests(self, doc, ctx, metadata, **_):
        return [
            Instance(
                "generate_until", doc, (ctx, {"until": ["\n"], "max_gen_toks": 8}), 0, metadata
            ),
            Instance("loglikelihood", doc, (ctx, " unknown"), 1, metadata),
        ]

    def process_results(self, doc, results):
        reply, (logprob, _) = results
        return {"contains": int(doc["capital"] in reply), "surprise": (-logprob, 1)}

    def aggregation(self):
        return {"contains": mean, "surprise": lambda pairs: max(pairs)[0]}

    def higher_is_better(self):
        return {"contains": True, "surprise": False}
