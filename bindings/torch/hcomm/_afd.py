"""Attention-FFN disaggregation: a2e and e2a."""

from collections import deque
from dataclasses import dataclass

import torch
import torch.distributed as dist

from hcomm import _C
from hcomm._arguments import as_ids, require, resolve


@dataclass(frozen=True, kw_only=True)
class AfdConfig:
    """What every rank of the group gives to its AttentionRank or ExpertRank.

    Attributes:
        expert_ranks: E. Ranks 0 to E-1 are expert ranks, and at least as many follow as attention
            ranks. Attention rank r talks only to expert rank ``r % E``.
        max_tokens: The most that an attention rank sends in one call.
        hidden: The length of a token's row.
        topk: How many expert ids and scales travel with each token, or 0 for none.
        depth: How many round trips may be outstanding.
        send_dtype: Of the rows that a2e moves.
        return_dtype: Of the rows that e2a moves.
    """

    expert_ranks: int
    max_tokens: int
    hidden: int
    topk: int = 0
    depth: int = 1
    send_dtype: torch.dtype = torch.bfloat16
    return_dtype: torch.dtype = torch.bfloat16


@dataclass(frozen=True)
class Batch:
    """The tokens that one a2e brought to an expert rank, in the order of their attention ranks.

    Attributes:
        x: ``[tokens, hidden]``.
        expert_ids: ``[tokens, topk]`` in int32, or None if topk is 0.
        scales: ``[tokens, topk]`` in float32, or None if topk is 0.
        sizes: How many came from each slot. Attention rank r has slot ``r // E - 1``.
    """

    x: torch.Tensor
    expert_ids: torch.Tensor | None
    scales: torch.Tensor | None
    sizes: list[int]


class _Role:
    def __init__(self, config: AfdConfig, group: dist.ProcessGroup, is_expert: bool) -> None:
        if (group.rank() < config.expert_ranks) != is_expert:
            raise ValueError(
                f"hcomm: with {config.expert_ranks} expert ranks, rank {group.rank()} must make an "
                + ("AttentionRank" if is_expert else "ExpertRank")
            )
        self._config = config
        self._unanswered: deque[int] = deque()  # The tokens of each a2e.
        self._afd = _C.make_afd(
            config.expert_ranks,
            config.max_tokens,
            config.hidden,
            config.topk,
            config.depth,
            config.send_dtype,
            config.return_dtype,
            group.group_name,
        )

    def _require_room(self) -> None:
        if len(self._unanswered) == self._config.depth:
            raise ValueError(f"hcomm: depth is {self._config.depth}, so an e2a must come first")

    def _oldest(self) -> int:
        if not self._unanswered:
            raise ValueError("hcomm: there is no a2e for this e2a to answer")
        return self._unanswered[0]


class AttentionRank(_Role):
    """An attention rank's end. It is made in one collective step with the others' ends."""

    def __init__(self, config: AfdConfig, group: dist.ProcessGroup | None = None) -> None:
        super().__init__(config, resolve(group), is_expert=False)

    def a2e(
        self,
        x: torch.Tensor,
        expert_ids: torch.Tensor | None = None,
        scales: torch.Tensor | None = None,
    ) -> None:
        """Sends ``x[tokens, hidden]``, and returns without waiting for the expert rank.

        Unless topk is 0, ``expert_ids`` and ``scales`` go with it, both ``[tokens, topk]``.
        """
        config = self._config
        require("x", x, (None, config.hidden), config.send_dtype)
        if config.topk and expert_ids is not None and scales is not None:
            require("expert_ids", expert_ids, (len(x), config.topk))
            require("scales", scales, (len(x), config.topk))
            expert_ids, scales = as_ids("expert_ids", expert_ids), scales.float()
        elif config.topk or expert_ids is not None or scales is not None:
            wanted = "both be given" if config.topk else "be None"
            raise ValueError(f"hcomm: topk is {config.topk}: expert_ids and scales must {wanted}")
        self._require_room()
        self._afd.send_tokens(x, expert_ids, scales)
        self._unanswered.append(len(x))

    def e2a(self) -> torch.Tensor:
        """Returns the answer to the oldest unanswered a2e: one row for each of its tokens."""
        config = self._config
        x = torch.empty(self._oldest(), config.hidden, dtype=config.return_dtype, device="cpu")
        self._afd.receive_answers(x)
        self._unanswered.popleft()
        return x


class ExpertRank(_Role):
    """An expert rank's end. It is made in one collective step with the others' ends."""

    def __init__(self, config: AfdConfig, group: dist.ProcessGroup | None = None) -> None:
        group = resolve(group)
        super().__init__(config, group, is_expert=True)
        self._slots = (group.size() - 1) // config.expert_ranks

    def a2e(self) -> Batch:
        """Waits for one a2e of each of this rank's attention ranks."""
        config = self._config
        self._require_room()
        room = self._slots * config.max_tokens
        x = torch.empty(room, config.hidden, dtype=config.send_dtype, device="cpu")
        ids = x.new_empty(room, config.topk, dtype=torch.int32)
        scales = x.new_empty(room, config.topk, dtype=torch.float32)
        counts = x.new_empty(self._slots, dtype=torch.int32)
        self._afd.receive_tokens(x, ids, scales, counts)
        sizes = counts.tolist()
        tokens = sum(sizes)
        self._unanswered.append(tokens)
        if not config.topk:
            return Batch(x[:tokens], None, None, sizes)
        return Batch(x[:tokens], ids[:tokens], scales[:tokens], sizes)

    def e2a(self, x: torch.Tensor) -> None:
        """Answers the oldest unanswered a2e: each row goes back to where its token came from."""
        require("x", x, (self._oldest(), self._config.hidden), self._config.return_dtype)
        self._afd.send_answers(x)
        self._unanswered.popleft()
