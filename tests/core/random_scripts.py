"""Generates, from a seed, several scripts for one link and the ways in which they reach it.

Each script gets there by -T, -dT, INCLUDE or as an input file. Some describe the whole image,
some INSERT a section into it, and some only assign symbols. The default script may be read too.
"""
import random
from dataclasses import dataclass

SOURCES = ["""
.section .text, "ax"; .balign 4; .globl _start; _start: .4byte 0
.section .data, "aw"; .balign 4; .globl in_data; in_data: .4byte 1
.section .bss, "aw", %nobits; .balign 4; .globl in_bss; in_bss: .fill 24
""", """
.section .text, "ax"; .balign 4; .globl reset, other; reset: .4byte 0; other: .4byte 0
.section .data, "aw"; .balign 4; .globl more_data; more_data: .4byte 2
"""]


@dataclass
class RandomScripts:
    files: dict[str, str]  # scripts, by name
    sources: list[str]     # of f0.o, f1.o, ...
    arguments: list[str]
    names_emulation: bool


class Generator:
    def __init__(self, seed: int, gnu_ld_version: tuple[int, int]):
        # The old AVR linker takes two output sections of one name for one section.
        self.suffix = "" if gnu_ld_version >= (2, 40) else ".own"
        self.random = random.Random(seed)
        self.files: dict[str, str] = {}
        self.tables = 0
        self.has_main = False

    def table(self) -> str:
        self.tables += 1
        name = f"table{self.tables}"
        return f".{name} : {{ in_script_{name} = .; KEEP(*(.{name})) }}"

    def main(self) -> list[str]:
        self.has_main = True
        sections = [f". = 0x400; .text{self.suffix} : {{ *(.text) }}",
                    f". = 0x1000; .data{self.suffix} : {{ *(.data) }}",
                    f".bss{self.suffix} : {{ in_script_bss = .; *(.bss) in_script_bss_end = .; }}"]
        cut = self.random.randint(1, 3)
        return [f"SECTIONS {{ {' '.join(part)} }}" for part in (sections[:cut], sections[cut:])]

    def commands(self) -> list[str]:
        roll = self.random.random()
        if roll < 0.3 and not self.has_main:
            return self.main()
        if roll < 0.65:
            where = self.random.choice(["AFTER .data", "AFTER .data", "BEFORE .bss"])
            where += self.random.choice(["", self.suffix])
            return [f"SECTIONS {{ {self.table()} }} INSERT {where};"]
        if roll < 0.75:
            return [f"SECTIONS {{ {self.table()} }}"]
        if roll < 0.85:
            return [f"ENTRY({self.random.choice(['reset', 'other'])})"]
        return [f"in_script_shared = {self.random.randrange(100)};"]

    def script(self, depth: int = 0) -> str:
        name = f"s{len(self.files)}.ld"
        self.files[name] = ""
        lines = []
        for _ in range(self.random.randint(1, 2)):
            includes = depth < 2 and self.random.random() < 0.3
            lines += [f"INCLUDE {self.script(depth + 1)}"] if includes else self.commands()
        self.files[name] = "\n".join(lines) + "\n"
        return name

    def link(self) -> RandomScripts:
        arguments = [self.random.choice(["-T ", "-T ", "-T ", "-dT ", ""]) + self.script()
                     for _ in range(self.random.randint(1, 3))]
        sources = list(SOURCES)
        sources[1] += "".join(
            f'.section .table{n}, "aw"; .balign 4; .globl in_table{n}; in_table{n}: .4byte {n}\n'
            for n in range(1, self.tables + 1))
        for i in range(len(sources)):
            arguments.insert(self.random.randint(0, len(arguments)), f"f{i}.o")
        # On AVR a semicolon starts a comment.
        sources = [source.replace("; ", "\n") for source in sources]
        return RandomScripts(self.files, sources, arguments, self.random.random() < 0.5)


def random_scripts(seed: int, gnu_ld_version: tuple[int, int]) -> RandomScripts:
    return Generator(seed, gnu_ld_version).link()
