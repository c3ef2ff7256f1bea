"""Code that comes with a checkpoint, with the habits of ChatGLM's and Baichuan's.

Both ignore position ids and four-dimensional masks, keep their cache in tuples, and lack the
generation mixin, so that any shortcut would give them wrong scores without an error.
"""

import torch
from transformers import PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithPast


class HomemadeConfig(PretrainedConfig):
    model_type = "homemade"

    def __init__(self, vocab_size=263, hidden_size=16, **rest):
        self.vocab_size, self.hidden_size = vocab_size, hidden_size
        super().__init__(**rest)


class HomemadeModel(PreTrainedModel):
    config_class = HomemadeConfig

    def __init__(self, config):
        super().__init__(config)
        self.words = torch.nn.Embedding(config.vocab_size, config.hidden_size)
        self.output_layer = torch.nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    def _init_weights(self, module):
        pass

    def forward(
        self,
        input_ids,
        attention_mask=None,
        position_ids=None,
        past_key_values=None,
        use_cache=None,
    ):
        hidden = self.words(input_ids)
        places = torch.arange(input_ids.shape[1])
        distance = places[:, None] - places
        alibi = (-0.1 * distance).masked_fill(distance < 0, -torch.inf)
        mixed = (0.1 * hidden @ hidden.mT + alibi).softmax(-1) @ hidden
        return CausalLMOutputWithPast(logits=self.output_layer(hidden + 4 * mixed))
