"""Makes x86-64 ELF files that were linked against glibc 2.38 load with an older one. For tests.

A JDK needs two things of 2.38: `fmod`, and the `__isoc23_` forms of `strtol` and `scanf`, which
also read binary numbers. This points each at the older function.
"""

import struct
import sys
from pathlib import Path

SHT_DYNSYM = 11
SHT_GNU_VERNEED = 0x6FFFFFFE
PREFIX = b"__isoc23_"
NEW, OLD = b"GLIBC_2.38\0", b"GLIBC_2.2.5\0"
OLD_HASH = 0x09691A75


def patch(elf: bytearray) -> None:
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    (count,) = struct.unpack_from("<H", elf, 0x3C)
    sections = [struct.unpack_from("<4xI16xQQI", elf, table + 64 * i) for i in range(count)]
    for kind, start, size, link in sections:
        strings = sections[link][1]
        if kind == SHT_DYNSYM:
            for symbol in range(start, start + size, 24):
                (name,) = struct.unpack_from("<I", elf, symbol)
                if elf.startswith(PREFIX, strings + name):
                    struct.pack_into("<I", elf, symbol, name + len(PREFIX))
        elif kind == SHT_GNU_VERNEED:
            # Entries for files and for their versions are both 16 bytes, and lie in one run.
            entry = start
            while entry < start + size:
                (versions,) = struct.unpack_from("<2xH", elf, entry)
                for version in range(entry + 16, entry + 16 * (versions + 1), 16):
                    (name,) = struct.unpack_from("<8xI", elf, version)
                    if elf.startswith(NEW, strings + name):
                        struct.pack_into("<I", elf, version, OLD_HASH)
                        struct.pack_into("<I", elf, version + 8, elf.index(OLD, strings) - strings)
                entry += 16 * (versions + 1)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        if not path.is_symlink():
            content = bytearray(path.read_bytes())
            patch(content)
            path.write_bytes(content)
