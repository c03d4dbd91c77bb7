"""What the machine offers, and the process settings that must precede TensorFlow's import."""

import contextlib
import ctypes
import functools
import gc
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from summexp.errors import UserError

# From glibc's malloc.h and Linux's mman.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_MADV_HUGEPAGE = 14
_HUGE_HEAP_BYTES = 8 << 30

_unused_integrations: set[str] = set()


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


def resolve_precision(precision: str) -> str:
    """Turns "auto" into bfloat16 where the hardware has it natively, and float32 elsewhere."""
    if precision != "auto":
        return precision
    capability = _gpu_capability()
    native = _cpu_has_bfloat16() if capability is None else capability >= 8
    return "bfloat16" if native else "float32"


def prepare_process() -> None:
    """For a process that runs summexp alone. Its Keras then goes without integrations that summexp never uses."""
    configure_libraries()
    _unused_integrations.update(("jax", "matplotlib", "pandas", "rouge_score", "scipy", "sklearn"))
    _unused_integrations.difference_update(("jax", "scipy") if os.environ["KERAS_BACKEND"] == "jax" else ())


@contextlib.contextmanager
def importing_keras() -> Iterator[None]:
    """Makes the import quiet and about twice as fast.

    TensorFlow's libraries write to standard error before they read their log level, Keras imports every optional
    package that it finds, and the garbage collector would scan the new modules again and again.
    """
    configure_libraries()
    with contextlib.ExitStack() as undo:
        for name in _unused_integrations - sys.modules.keys():
            sys.modules[name] = None  # type: ignore[assignment]
            undo.callback(sys.modules.pop, name)
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        sys.stderr.flush()
        original = os.dup(2)
        undo.callback(os.close, original)
        undo.callback(os.dup2, original, 2)
        os.dup2(undo.enter_context(Path(os.devnull).open("wb")).fileno(), 2)
        yield
        if _unused_integrations:
            gc.freeze()


@functools.cache
def configure_libraries() -> None:
    """Sets logging, threads and the allocator. What the user has set in the environment wins."""
    defaults = {
        "KERAS_BACKEND": "tensorflow",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "GLOG_minloglevel": "3",
        "GRPC_VERBOSITY": "NONE",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        # TensorFlow leaves oneDNN off on AMD processors, where it is faster too.
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_NUM_INTRAOP_THREADS": str(thread_count()),
        "TF_NUM_INTEROP_THREADS": str(concurrent_kernels()),
        "RAYON_NUM_THREADS": str(thread_count()),
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    if platform.libc_ver()[0] == "glibc":
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and every step pays its page faults again."""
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


def _cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(info.read_text().split())


@functools.cache
def _gpu_capability() -> float | None:
    """The lowest compute capability among the GPUs, if the CUDA libraries are installed to use them."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not shutil.which("nvidia-smi") or not importlib.util.find_spec("nvidia"):
        return None
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        return min(map(float, subprocess.run(query, capture_output=True, check=True, timeout=20).stdout.split()))
    except (subprocess.SubprocessError, ValueError):
        return None
