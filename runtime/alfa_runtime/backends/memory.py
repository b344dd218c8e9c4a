"""The GPU memory in use, as the driver counts it."""

import pynvml


def gpu_used_mb() -> float | None:
    """On every GPU, by every process: a container's own cannot be told apart. None with no GPU."""
    try:
        pynvml.nvmlInit()
        try:
            gpus = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return float(sum(pynvml.nvmlDeviceGetMemoryInfo(gpu).used for gpu in gpus) / 1e6)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return None
