"""Facts about the computer that edgetrack runs on."""

import os
import platform
import re
from pathlib import Path

THERMAL_ZONE_PATH = Path("/sys/class/thermal/thermal_zone0/temp")
CPU_INFO = Path("/proc/cpuinfo")
VECTOR_FEATURES = {"sse2", "avx2", "fma", "neon", "asimd", "asimdhp", "asimddp"}


def read_cpu_temperature() -> float | None:
    """Of the CPU, in degrees Celsius."""
    try:
        return int(THERMAL_ZONE_PATH.read_text()) / 1000
    except OSError:
        return None


def get_cpu_count() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_cpu() -> str:
    """Its name, architecture and vector instructions."""
    info = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    names = re.findall(r"^(?:Model|model name)\s*: (.*)", info, re.MULTILINE)[-1:]
    features = sorted(VECTOR_FEATURES.intersection(info.split()))
    return ", ".join([*names, platform.machine(), *features])
