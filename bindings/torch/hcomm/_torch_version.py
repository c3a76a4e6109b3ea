"""PyTorch's C++ interface changes with every release, so the extension fits only one."""

from pathlib import Path

import torch


def _release(version: str) -> str:
    """Drops the variant, such as ``+cpu``, which leaves the interface as it is."""
    return version.partition("+")[0]


def require_the_one_built_against() -> None:
    """Must come before the extension is loaded, which might crash."""
    built = Path(__file__).with_name("torch_version.txt").read_text().strip()
    if _release(built) == _release(torch.__version__):
        return
    raise ImportError(
        f"hcomm was built against PyTorch {built}, but {torch.__version__} is installed. Build it "
        "again: pip install --force-reinstall --no-deps --no-cache-dir <hcomm's folder or git URL>"
    )
