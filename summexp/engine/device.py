"""The device that will do the arithmetic, and the precision that suits it."""

import functools
import os
import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Device:
    kind: str  # cpu or gpu
    has_bfloat16: bool  # natively
    memory: int  # bytes

    def precision(self, setting: str) -> str:
        """Turns "auto" into bfloat16 where the device has it natively, and float32 elsewhere."""
        return setting if setting != "auto" else "bfloat16" if self.has_bfloat16 else "float32"


@functools.cache
def current_device() -> Device:
    """Only the backend knows whether it can use a GPU. It takes seconds to import, so it is asked only beside one."""
    if _may_have_gpu():
        from summexp.engine import backend

        if backend.DEVICE == "gpu":
            capability, memory = backend.gpu_facts()
            return Device("gpu", capability >= 8, memory)
    import psutil

    info = Path("/proc/cpuinfo")
    native = info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(info.read_text().split())
    return Device("cpu", native, psutil.virtual_memory().total)


def _may_have_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists())
