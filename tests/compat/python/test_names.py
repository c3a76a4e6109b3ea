"""The Python package's released names, and their parameters."""

import dataclasses
import inspect
import operator

import pytest
import torch
import torch.distributed as dist

import hcomm

SIGNATURES = {
    "all_reduce": lambda tensor, group=None: None,
    "all_reduce_add_rms_norm": lambda tensor, residual, weight, eps, group=None: None,
    "all_to_all_detour": lambda output, input, members, group=None: None,
    "combine": lambda x, dispatched, weights: None,
    "counter": lambda name, group=None: None,
    "dispatch": lambda x, expert_ids, experts, *, quantize=None, group=None: None,
    "reduce_scatter_detour": lambda output, input, members, op=dist.ReduceOp.SUM, group=None: None,
    "zeros": lambda shape, *, dtype=None, group=None: None,
    "AfdConfig": lambda *, expert_ranks, max_tokens, hidden, topk=0, depth=1,
    send_dtype=torch.bfloat16, return_dtype=torch.bfloat16: None,
    "AttentionRank": lambda config, group=None: None,
    "AttentionRank.a2e": lambda self, x, expert_ids=None, scales=None: None,
    "AttentionRank.e2a": lambda self: None,
    "ExpertRank": lambda config, group=None: None,
    "ExpertRank.a2e": lambda self: None,
    "ExpertRank.e2a": lambda self, x: None,
}  # fmt: skip


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_call_still_means_the_same(name):
    released = inspect.signature(SIGNATURES[name]).parameters
    today = inspect.signature(operator.attrgetter(name)(hcomm)).parameters
    for place, old in enumerate(released.values()):
        new = today[old.name]
        assert old.default is old.empty or new.default == old.default
        if old.kind == old.POSITIONAL_OR_KEYWORD:
            assert (new.kind, list(today).index(old.name)) == (old.kind, place)
    added = [each for each in today.values() if each.name not in released]
    assert [each.name for each in added if each.default is each.empty] == []


@pytest.mark.parametrize(
    ("name", "released"),
    [("Batch", "x expert_ids scales sizes"), ("Dispatched", "x scales expert_counts")],
)
def test_a_result_keeps_its_fields(name, released):
    assert set(released.split()) <= {each.name for each in dataclasses.fields(getattr(hcomm, name))}
