"""Model families' real chat templates, which `trl` ships, with tiny models that follow a script."""

import re
from dataclasses import dataclass, field
from importlib.resources import files

import torch
import transformers
from tokenizers import AddedToken

from pytest_edueval import Engine, Message, run
from pytest_edueval.conformance import EngineConformance
from pytest_edueval.engines.tokens import Codec
from tests.support.models import byte_tokenizer

THOUGHT, ANSWER = "Answer: A\n\nNo, wait.", "B"
ADDITION = "Add 2 and 3."
_CONTROL = re.compile(r"<\|[^<>]+>|<[^<>]+\|>|<｜[^<>]+｜>|\[/?[A-Z_]{3,}\]")
# Real tokenizers have these as single tokens, without calling them special.
_ORDINARY = ("<think>", "</think>", "<tool_call>", "</tool_call>")


@dataclass(frozen=True)
class Family:
    """A template in `trl`, and how its model replies: with `{}` for its thought and its answer."""

    template: str
    form: str
    arguments: dict = field(default_factory=dict)

    @property
    def script(self):
        return self.form.format(THOUGHT, ANSWER)

    def tokenizer(self, *, parses=False):
        """A token for each byte and for each marker. If it `parses`, it has a response template."""
        template = (files("trl") / "chat_templates" / f"{self.template}.jinja").read_text("utf-8")
        tokenizer = byte_tokenizer(template=template)
        controls = sorted(set(_CONTROL.findall(template + self.form)))
        tokenizer.add_tokens([AddedToken(token, special=True) for token in controls])
        tokenizer.add_tokens([token for token in _ORDINARY if token in template])
        if parses:
            from trl.chat_template_utils import add_response_schema

            add_response_schema(tokenizer)
        return tokenizer

    def codec(self, *, parses=False):
        return Codec(self.tokenizer(parses=parses), window=None, template_args=self.arguments)


FAMILIES = {
    "gpt-oss": Family(
        "gptoss",
        "<|channel|>analysis<|message|>{}<|end|>"
        "<|start|>assistant<|channel|>final<|message|>{}<|return|>",
    ),
    "gemma-4": Family(
        "gemma4_v10", "<|channel>thought\n{}\n<channel|>{}<turn|>", {"enable_thinking": True}
    ),
    "mistral": Family("mistral_large_4", "[THINK]{}[/THINK]{}</s>"),
    "qwen-3.5": Family("qwen3_5_think", "{}\n</think>\n\n{}<|im_end|>"),
    "deepseek": Family("deepseekv3", "{}\n</think>\n\n{}<｜end▁of▁sentence｜>"),
    "glm": Family("glm5_3", "{}</think>{}<|user|>"),
}


def scripted_model(tokenizer, prompt_length, script):
    """A GPT-2 that writes `script` after any prompt of that length, and then only "A".

    Its layers do nothing, and the embedding of each position is that of the next token.
    """
    tokens = tokenizer.encode(script)
    window, width = prompt_length + len(tokens) + 128, 320
    shape = {"n_positions": window, "n_embd": width, "n_layer": 1, "n_head": 5, "n_inner": 32}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer),
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        **shape,
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    following = torch.tensor(tokenizer.encode("A") * window)
    following[prompt_length - 1 :][: len(tokens)] = torch.tensor(tokens)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_(name.endswith("ln_f.weight"))
        model.transformer.wte.weight.copy_(torch.eye(len(tokenizer), width))
        model.transformer.wpe.weight.copy_(10 * torch.eye(width)[following])
    return model


def adding_model():
    """A model and a tokenizer that answer `ADDITION` by calling the conformance suite's tool."""
    tokenizer = FAMILIES["glm"].tokenizer(parses=True)
    script = (
        "Hm.</think><tool_call>add<arg_key>a</arg_key><arg_value>2</arg_value>"
        "<arg_key>b</arg_key><arg_value>3</arg_value></tool_call><|user|>"
    )
    chat, tools = [Message("user", ADDITION).to_wire()], [EngineConformance.tool]
    prompt = tokenizer.apply_chat_template(chat, tools=tools, add_generation_prompt=True)
    return scripted_model(tokenizer, len(prompt["input_ids"]), script), tokenizer


def save_quiz_and_model(folder, family, *, parses=False):
    """A file with one question, whose key is B, and the folder of a model for it."""
    quiz = folder / "quiz.csv"
    quiz.write_text("question,A,B,answer\nWhich is a fish?,Wren,Carp,B\n")
    asked = []

    class Listener(Engine):
        async def generate(self, request):
            asked.append(request)
            return "B"

    run(str(quiz), "-q", engine=Listener())
    tokenizer = family.tokenizer(parses=parses)
    length = len(family.codec().for_generation(asked[0]).prompt)
    scripted_model(tokenizer, length, family.script).save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return str(quiz), folder / "model"
