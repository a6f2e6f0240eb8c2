"""Programs that the suite starts, each in a process of its own. Each prints one JSON value."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

#: The built folder, and the programs in it that nvcc made.
ROOT = Path(__file__).resolve().parent.parent
NVCC = ROOT / "nvcc"

GIB, TIB = 1 << 30, 1 << 40

#: Device 0's arena. The `arena-queries` step fails if krec allocates anywhere else.
ARENA = range(0x3B00_0000_0000, 0x3B00_0000_0000 + TIB)

#: The exit status of a probe that cannot run here. Its last line on stderr says why.
SKIPPED = 77


def vendor() -> str:
    """`cuda`, `hip` or `level-zero`, as the folder was built."""
    return (ROOT / "vendor.txt").read_text().strip()


def skip(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(SKIPPED)


def framework(name: str) -> ModuleType:
    """Imports a package that the machine may lack."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        skip(f"cannot import {name}: {' '.join(str(error).split())}")


def torch_with_gpu() -> ModuleType:
    torch = framework("torch")
    if getattr(torch.version, vendor()) is None:
        skip(f"this PyTorch was built without {vendor().upper()}")
    return torch
