"""A program that is edited and linked again and again."""
import contextlib
import ctypes
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from harness import Image, Project, sh
from harness.tools import Argument

OUTPUT = "firmware.elf"
PAGE = 256
FAMILIES = ("rv32", "m4", "uno")

# Prints what result() returns, without the weight of printf.
MAIN = """
#include <stdio.h>
unsigned result(void);
int main(void) {
  char digits[8], *first = digits + 7;
  *first = 0;
  unsigned value = result() & 0xffff;
  do *--first = '0' + value % 10; while (value /= 10);
  puts(first);
  return 0;
}
"""


class Firmware:
    """Links its inputs through GCC. Each link checks that it was of the expected kind."""

    def __init__(self, project: Project, *options: Argument, script: str = "", cxx: bool = False):
        self.project = project
        self.options: list[Argument] = ["-Wl,--gc-sections,--relax", options]
        self.script, self.cxx = script, cxx
        # avr-gcc 5 means stabs by -g. The version has to be that of the C library's DWARF, since
        # readelf 2.43 never ends on an image with both .debug_loc and .debug_loclists.
        self.debug = "-gdwarf"
        self.inputs: list[Argument] = [project.c(MAIN, self.debug, name="main")]
        self.path = project.folder / OUTPUT

    def source(self, name: str, text: str, *options: Argument, linked: bool = True) -> Path:
        """Compiles a file. A new one joins the inputs."""
        build = self.project.cxx if self.cxx else self.project.c
        path = build(text, self.debug, options, name=name)
        if linked and path not in self.inputs:
            self.inputs.append(path)
        return path

    def link(self, *options: Argument, output: str = OUTPUT) -> Image:
        return self.project.link(self.inputs, self.options, options, script=self.script,
                                 output=output, cxx=self.cxx)

    def clean(self) -> Image:
        return self.link(output="clean.elf")

    def full(self, *options: Argument) -> Image:
        return self.link("-Wl,--incremental-full", options)

    def update(self, *options: Argument) -> Image:
        return self.link("-Wl,--incremental-update", options)


def flash(image: Image) -> dict[int, int]:
    return {section.load_address + at: byte for section in image.section_list if section.is_loaded
            for at, byte in enumerate(section.data)}


def changed_pages(before: dict[int, int], after: dict[int, int]) -> set[int]:
    return {address // PAGE for address, _ in before.items() ^ after.items()}


def addresses(image: Image) -> dict[str, int]:
    return {name: image[name] for name, symbol in image.symbols.items() if symbol.size}


def source_lines(image: Image, functions: list[str]) -> dict[str, list[str]]:
    """The rows of the line table that lie in each function."""
    table = sh(image.board.prefix + "readelf -W --debug-dump=decodedline", image.path).stdout
    rows = [(int(address, 0), f"{file}:{line}") for file, line, address in
            re.findall(r"^(\S+) +(\d+) +(0x[0-9a-f]+|0)\b", table, re.M)]
    found = {name: [row for address, row in rows
                    if 0 <= address - image[name] < image.symbols[name].size] for name in functions}
    assert all(found.values())
    return found


def debug_entries(image: Image) -> list[str]:
    """What readelf finds in the debug sections and says against them, without numbers or order."""
    dump = sh(image.board.prefix + "readelf --debug-dump=info,loc,Ranges,aranges,macro", image.path)
    masked = re.sub(r"\b(0x)?[0-9a-f]+\b|\(start [=>]+ end\)| ", "", dump.stdout + dump.stderr)
    return sorted(masked.splitlines())


@contextlib.contextmanager
def opened_files(folder: Path) -> Iterator[set[str]]:
    """Afterwards holds the names of the folder's files that any process opened meanwhile."""
    libc, names, in_open = ctypes.CDLL(None), set[str](), 0x20
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb") as queue:
        assert libc.inotify_add_watch(queue.fileno(), bytes(folder), in_open) >= 0
        yield names
        events = queue.read()
    while events:
        end = 16 + struct.unpack_from("I", events, 12)[0]
        names.add(events[16:end].rstrip(b"\0").decode())
        events = events[end:]
