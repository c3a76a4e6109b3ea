"""A user's script: counts the ranks with an AllReduce."""

import os
import sys

import torch
import torch.distributed as dist

dist.init_process_group("hcomm")
one = torch.ones(1, dtype=torch.int32)
dist.all_reduce(one)
os.write(1, f"counted {one.item()} with {sys.modules['hcomm'].__file__}\n".encode())
dist.destroy_process_group()
