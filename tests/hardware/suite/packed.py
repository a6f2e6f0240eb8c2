"""The large programs, which travel compressed and are unpacked where the suite runs."""

import lzma
import shutil
import tempfile
from pathlib import Path

from probes import ROOT

PACKED = ROOT / "bin"
_folder = tempfile.TemporaryDirectory(prefix="krec-bin-")
#: Where `unpack_product` puts `krec` and `libkrec.so`. It goes when the run ends.
BIN = Path(_folder.name)
KREC = BIN / "krec"


def unpack(packed: Path, path: Path) -> Path:
    with lzma.open(packed) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    path.chmod(0o755)
    return path


def unpack_product() -> None:
    for name in ("krec", "libkrec.so"):
        unpack(PACKED / f"{name}.xz", BIN / name)
