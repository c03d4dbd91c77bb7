"""Settings of the process that have to precede TensorFlow's import."""

import ctypes
import functools
import os
import platform

from summexp.errors import UserError

# From glibc's malloc.h and Linux's mman.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MADV_HUGEPAGE = 14
_HUGE_HEAP_BYTES = 8 << 30


def thread_count() -> int:
    """SUMMEXP_THREADS, or else the number of cores that this process may use."""
    setting = os.environ.get("SUMMEXP_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise UserError(f"SUMMEXP_THREADS is {setting!r}. Set it to a whole number from 1 up, or unset it.")
    return int(setting)


def concurrent_kernels() -> int:
    return min(4, thread_count())


def configure_libraries() -> None:
    """Chooses the backend and its threads. What the user has set in the environment wins."""
    defaults = {
        "KERAS_BACKEND": "tensorflow",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        # TensorFlow leaves oneDNN off on AMD processors, where it is faster too.
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_NUM_INTRAOP_THREADS": str(thread_count()),
        "TF_NUM_INTEROP_THREADS": str(concurrent_kernels()),
        "RAYON_NUM_THREADS": str(thread_count()),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def require_int8_backend() -> None:
    if os.environ.get("KERAS_BACKEND", "tensorflow") != "tensorflow":
        raise UserError("int8 models are traced with TensorFlow. Unset KERAS_BACKEND.")


@functools.cache
def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and every step pays its page faults again.

    This changes the whole process for good, so only the command calls it.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    libc.mallopt(_M_ARENA_MAX, 1)
    # Grow the heap's address range once and ask for huge pages there. Untouched pages take no memory.
    page = os.sysconf("SC_PAGE_SIZE")
    size = min(_HUGE_HEAP_BYTES, os.sysconf("SC_PHYS_PAGES") * page // 2)
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(start - start % page), ctypes.c_size_t(size), _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
