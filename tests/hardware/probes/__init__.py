"""Programs that the suite starts, each in a process of its own. Each prints one JSON value."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

#: The built folder, and the programs in it that nvcc made.
ROOT = Path(__file__).resolve().parent.parent
NVCC = ROOT / "nvcc"

#: The exit status of a probe that cannot run here. Its last line on stderr says why.
SKIPPED = 77


def skip(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(SKIPPED)


def framework(name: str) -> ModuleType:
    """Imports a package that the machine may lack."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        skip(f"cannot import {name}: {' '.join(str(error).split())}")


def torch_with_cuda() -> ModuleType:
    torch = framework("torch")
    if torch.version.cuda is None:
        skip("this PyTorch was built without CUDA")
    return torch
