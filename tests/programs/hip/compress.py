"""Writes an offload bundle in compressed form, version 2, which clang 15's bundler cannot.

The layout is under "Compression and Decompression" in clang's ClangOffloadBundler document.
"""

import hashlib
import struct
import sys
import zlib
from pathlib import Path

HEADER = struct.Struct("<4sHHII8s")
VERSION = 2
ZLIB = 0

source, target = map(Path, sys.argv[1:])
bundle = source.read_bytes()
packed = zlib.compress(bundle)
digest = hashlib.md5(bundle, usedforsecurity=False).digest()[:8]
header = HEADER.pack(b"CCOB", VERSION, ZLIB, HEADER.size + len(packed), len(bundle), digest)
target.write_bytes(header + packed)
