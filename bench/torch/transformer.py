"""A small language model, for the benchmarks and the tests."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    """A transformer block. It still works when tensor parallelism leaves it only some heads."""

    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.attention_norm = nn.RMSNorm(width)
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        normalized = self.attention_norm(x)
        query, key, value = (
            project(normalized).unflatten(-1, (-1, self.head_width)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(heads.transpose(1, 2).flatten(2))
        return torch.add(x, self.down(functional.gelu(self.up(self.mlp_norm(x)))))


class Transformer(nn.Module):
    def __init__(self, words: int, width: int, layers: int, head_width: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.blocks = nn.Sequential(*(Block(width, head_width) for _ in range(layers)))
        self.norm = nn.RMSNorm(width)
        self.unembed = nn.Linear(width, words, bias=False)

    def forward(self, texts: Tensor) -> Tensor:
        """The mean loss of predicting each word from those before it."""
        scores = self.unembed(self.norm(self.blocks(self.embed(texts[:, :-1]))))
        return functional.cross_entropy(scores.flatten(0, 1), texts[:, 1:].flatten())
