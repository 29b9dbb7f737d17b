"""Keeps the C library from giving back, after each batch, the memory that the next one needs."""

import functools

import numpy as np

# glibc adapts to blocks of less than 32 MiB only.
_LARGEST_BLOCK = 31 * 2**20


def expect_blocks(size: int) -> None:
    """Prepares for `size` bytes that are allocated and freed over and over.

    Once glibc has freed a large block, it keeps up to twice that much free memory for reuse (see
    M_MMAP_THRESHOLD in `man mallopt`). Until then, every page of every record that is read costs a
    page fault. The block is never written, so it takes no memory, and other allocators ignore it.
    """
    np.empty(min(size, _LARGEST_BLOCK), np.uint8)


@functools.cache
def expect_any_batches() -> None:
    """Prepares this process, once, for batches whose size only the caller knows."""
    expect_blocks(_LARGEST_BLOCK)
