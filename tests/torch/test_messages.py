"""Sends and receives."""

import pytest
import torch
import torch.distributed as dist

from support import assert_same, on_ranks, values

SIZES = [0, 3, 300_000]  # The last is too long to be sent before its receive is posted.


@pytest.mark.parametrize("size", SIZES)
@on_ranks(2)
def test_tags_match_messages_in_any_order_and_equal_tags_keep_theirs(size):
    tags = [7, 0, 7, 2**31 - 1]
    sent = [values(0, size, salt=index) for index in range(4)]
    if dist.get_rank() == 0:
        for work in [dist.isend(each, 1, tag=tag) for each, tag in zip(sent, tags, strict=True)]:
            work.wait()
        return
    for index in (3, 0, 2, 1):
        tensor = torch.zeros(size)
        dist.recv(tensor, 0, tag=tags[index])
        assert_same(tensor, sent[index])


@pytest.mark.parametrize("size", SIZES)
@on_ranks(2)
def test_a_rank_can_send_to_itself(size):
    rank = dist.get_rank()
    tensor = torch.zeros(size, 2, dtype=torch.complex64).t()
    sent = values(rank, size, 2, dtype=torch.complex64).t()
    for work in [dist.isend(sent, rank), dist.irecv(tensor, rank)]:
        work.wait()
    assert_same(tensor, sent)


@on_ranks()
def test_a_receive_from_any_source_names_the_sender_globally():
    rank, group = dist.get_rank(), dist.new_group([1, 2])
    tensor = torch.tensor([rank])
    if rank != 1:
        dist.send(tensor, 1, tag=4)
    else:
        assert {(dist.recv(tensor, tag=4), tensor.item()) for _ in range(2)} == {(0, 0), (2, 2)}
    if rank == 2:
        dist.send(tensor, 1, group)
    elif rank == 1:
        assert dist.recv(tensor, group=group) == 2


@pytest.mark.parametrize("size", SIZES)
@on_ranks()
def test_batch_isend_irecv_with_every_send_posted_first(size):
    rank = dist.get_rank()
    received = [torch.zeros(size) for _ in range(3)]
    sends = [dist.P2POp(dist.isend, values(rank, size, salt=peer), peer) for peer in range(3)]
    receives = [dist.P2POp(dist.irecv, received[peer], peer) for peer in range(3)]
    works = dist.batch_isend_irecv(sends + receives)
    assert len(works) == 6
    for work in works:
        work.wait()
    assert_same(received, [values(peer, size, salt=rank) for peer in range(3)])


@on_ranks()
def test_coalesced_messages_end_together():
    rank, tensor = dist.get_rank(), torch.zeros(SIZES[-1])
    with dist._coalescing_manager(device=torch.device("cpu")):
        dist.isend(values(rank, len(tensor)), (rank + 1) % 3)
        dist.irecv(tensor, (rank - 1) % 3)
    assert_same(tensor, values((rank - 1) % 3, len(tensor)))


@on_ranks(2)
def test_unmatched_receives_hold_nothing_up():
    peer = 1 - dist.get_rank()
    received = torch.zeros(200, dtype=torch.int64)
    works = [dist.irecv(received[tag], peer, tag=tag) for tag in range(200)]
    dist.barrier()
    dist.barrier(async_op=True).wait()
    for tag in reversed(range(200)):
        dist.send(torch.tensor(tag), peer, tag=tag)
        works[tag].wait()
    assert_same(received, torch.arange(200))


@on_ranks(2)
def test_destroying_a_group_finishes_its_sends():
    tensor = values(dist.get_rank(), SIZES[-1])
    if dist.get_rank() == 0:
        dist.isend(tensor, 1)
        dist.destroy_process_group()
    else:
        dist.recv(tensor, 0)
        assert_same(tensor, values(0, SIZES[-1]))


@on_ranks(2)
def test_destroying_a_group_fails_its_unmatched_receives():
    work = dist.irecv(torch.zeros(1), 1 - dist.get_rank())
    dist.destroy_process_group()
    with pytest.raises(dist.DistBackendError, match="aborted"):
        work.wait()


@on_ranks(2)
def test_destroying_a_group_finishes_a_receive_whose_message_has_come(signals):
    count = 1 << 17  # More than a query moves.
    for turn in range(10):
        group, tensor = dist.new_group(), torch.full([count], 7.0 * dist.get_rank())
        if dist.get_rank() == 1:
            work = dist.isend(tensor, 0, group)
            signals.give(f"sent {turn}")
        else:
            signals.take(f"sent {turn}")
            work = dist.irecv(tensor, 1, group)
            dist.destroy_process_group(group)
        work.wait()
        assert tensor.eq(7).all()
