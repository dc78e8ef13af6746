"""Generates a linker script, with objects and options for it, from a seed."""
import random
from collections.abc import Sequence
from dataclasses import dataclass

# For each kind of section: the assembler's flags and type, and whether it belongs in RAM.
KINDS = {
    "text": ('"ax", %progbits', False), "rodata": ('"a", %progbits', False),
    "data": ('"aw", %progbits', True), "tdata": ('"awT", %progbits', True),
    "tbss": ('"awT", %nobits', True), "bss": ('"aw", %nobits', True),
}
# GNU ld overlaps these unless there is one of each, in this order.
THREAD_LOCAL = ("tdata", "tbss")
ALIGNMENTS = [1, 1, 2, 4, 4, 4, 8, 16, 64]
SORTS = ["SORT({})", "SORT_BY_ALIGNMENT({})", "SORT_BY_NAME(SORT_BY_ALIGNMENT({}))",
         "SORT_BY_ALIGNMENT(SORT_BY_NAME({}))", "SORT_BY_INIT_PRIORITY({})", "SORT_NONE({})"]
OPTIONS = ["--gc-sections", "--gc-sections", "--sort-section=name", "--sort-section=alignment",
           "-n", "-N", "-z max-page-size=256", "--section-start=.text=0x8000400",
           "-Tdata=0x20000400"]


@dataclass
class RandomLink:
    sources: list[str]  # of f0.o, f1.o, ...
    script: str
    options: list[str]


class Generator:
    def __init__(self, seed: int, gnu_ld_version: tuple[int, int]):
        # Whittle follows the newer GNU ld on SUBALIGN, and the older on merged constants.
        self.has_newer_rules = gnu_ld_version > (2, 40)
        self.random = random.Random(seed)
        self.has_regions = self.chance(0.75)
        self.flash = self.random.choice([0, 0x8000000, 0x8000000, 0x8000104])
        self.options = self.random.sample(OPTIONS, self.random.choice([0, 0, 0, 1, 1, 2]))
        has_tls = self.chance(0.15)
        self.kinds = [kind for kind in KINDS if has_tls or kind not in THREAD_LOCAL]
        self.labels: list[str] = []  # defined by objects
        self.symbols: list[str] = []  # assigned so far
        self.provided: list[str] = []
        self.outputs: list[str] = []  # described so far
        self.has_left_flash = False
        self.has_segments = self.has_regions and not has_tls and self.chance(0.2)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[str]) -> str:
        return self.random.choice(choices)

    def maybe(self, probability: float, *choices: str) -> str:
        return self.pick(choices) if self.chance(probability) else ""

    def alignment(self) -> int:
        return self.random.choice(ALIGNMENTS)

    def input_section(self) -> str:
        kind = self.pick(self.kinds)
        name = self.pick([f".{kind}", f".{kind}", f".{kind}.{self.random.randrange(12)}",
                          f".{kind}.{self.random.randrange(12)}", f".own_{kind}"])
        label = f"in{len(self.labels)}"
        if kind in THREAD_LOCAL:
            name, label = f".{kind}", f"tls{self.random.randrange(1 << 30)}"
        pointer = self.maybe(0.5 * ("bss" not in kind), *[f".4byte {old};" for old in
                                                          self.labels[-4:] or ["0"]])
        if kind not in THREAD_LOCAL:
            self.labels.append(label)
        fill = 0 if "bss" in kind else len(self.labels)
        size = self.random.choice([0, 1, 2, 3, 4, 6, 8, 20, 100, 300])
        return (f".section {name}, {KINDS[kind][0]}; .balign {self.alignment()}, 0; "
                f".globl {label}; {label}: {pointer} .fill {size}, 1, {fill}")

    def constant(self) -> str:
        label, alignment = f"in{len(self.labels)}", self.pick(["1", "1", "4"])
        self.labels.append(label)
        text = self.pick(["", "w", "flow", "overflow", "low", "a stack overflow", "stack"])
        section, contents = self.random.choice([
            (f'.rodata.str1.{alignment}, "aMS", %progbits, 1', f'.string "{text}"'),
            (f'.rodata.cst4.{alignment}, "aM", %progbits, 4', f".4byte {len(text)}")])
        if self.has_newer_rules:
            section = section.partition(",")[0] + ', "a"'
        return f".section {section}; .balign {alignment}, 0; .globl {label}; {label}: {contents}"

    def source(self, file: int) -> list[str]:
        lines = [self.input_section() for _ in range(self.random.randint(1, 7))]
        if self.chance(0.2):
            lines.append(f".comm common{file}, {self.random.randint(1, 20)}, {self.alignment()}")
        if self.chance(0.3):
            lines += [self.constant() for _ in range(self.random.randint(1, 5))]
        if self.chance(0.1):
            lines.append('.section .init_array, "aw", %init_array; .balign 4; .4byte 1')
        if self.chance(0.1):
            lines.append('.section .remark, ""; .byte 1, 2, 3')
        return lines

    def address(self) -> str:
        choices = [".", ".", ".", f"ALIGN({self.alignment()})", "ABSOLUTE(.)"]
        # GNU ld collects what only an expression uses, and then gives it a meaningless value.
        choices += self.symbols[-2:] + ([] if "--gc-sections" in self.options else self.labels[:1])
        for name in self.outputs[-2:]:
            choices += [f"ADDR({name})", f"LOADADDR({name})"]
        return self.pick(choices)

    def number(self) -> str:
        choices = [str(self.random.randrange(64))] * 2
        for name in self.outputs[-2:]:
            choices += [f"SIZEOF({name})", f"ALIGNOF({name})"]
        return self.pick(choices)

    def expression(self) -> str:
        a, b, n = self.address(), self.address(), self.number()
        return self.pick([".", ".", a, a, n, f"{a} + {n}", f"{a} - {b}", f"MAX({a}, {b})",
                          f"({a} + 15) & ~15", f"ALIGN({a}, {self.alignment()})", f"{n} * 2",
                          f"DEFINED({self.pick(self.symbols + ['absent'])}) ? {a} : {n}"])

    def assignment(self) -> str:
        value, name = self.expression(), f"s{len(self.symbols) + len(self.provided)}"
        if self.chance(0.25):
            self.provided.append(name)
            return f"{self.pick(['PROVIDE', 'PROVIDE_HIDDEN'])}({name} = {value});"
        self.symbols.append(name)
        return f"{name} = {value};"

    def move(self) -> str:
        return self.pick([f". = ALIGN({self.alignment()});", f". = ALIGN({self.alignment()});",
                          f". += {self.random.randrange(40)};"])

    def pattern(self, kind: str) -> str:
        names = self.pick([f".{kind}", f".{kind}.*", f".{kind}*", f".{kind} .{kind}.*",
                           f".{kind}.? .own_{kind}"])
        if " " not in names and self.chance(0.3):
            names = self.pick(SORTS).format(names)
        elif self.chance(0.1):
            names = f"EXCLUDE_FILE(f0.o) {names}"
        files = self.pick(["*"] * 8 + ["f0.o", "*1.o"])
        text = f"{files}({names}{self.maybe(0.6 * (kind == 'bss'), ' COMMON')})"
        return f"KEEP({text})" if self.chance(0.25) else text

    def statement(self, kind: str, is_usual: bool) -> str:
        roll = self.random.random()
        if roll < 0.45:
            return self.pattern(kind)
        if roll < 0.5:
            return self.pattern(self.pick(["data", "bss"] if KINDS[kind][1] else
                                          ["text", "rodata"]))
        if roll < 0.75:
            return self.assignment()
        # Without inputs, GNU ld takes the flags of a section such as .data from its name.
        if is_usual:
            return f". = ALIGN({self.alignment()});"
        if roll < 0.9 or kind == "bss":
            return self.move()
        return self.pick([f"LONG({self.expression()})", "BYTE(7)", "FILL(0xa1b2c3d4);"])

    def output_section(self, kind: str, name: str) -> list[str]:
        in_ram = KINDS[kind][1]
        # Whittle lets an empty section lie outside its region, so `.` has to be in the right one.
        follows = bool(self.outputs) and not (self.has_regions and (in_ram or self.has_left_flash))
        address = self.maybe(0.1 * follows, f"ALIGN({self.alignment()})", ".")
        if self.chance(0.05) and "tdata" not in self.kinds:
            address = hex((0x20000000 if in_ram else self.flash) + 0x1000 * len(self.outputs))
        kind_of_output = self.maybe(0.35 * ("bss" in kind), "(NOLOAD)")
        if kind in ("data", "bss") and "tdata" not in self.kinds and self.chance(0.1):
            kind_of_output = self.pick(["(NOLOAD)", "(COPY)"])
        if not self.outputs:
            kind_of_output = self.maybe(0.1, "(READONLY)")
        load, load_region = "", ""
        if in_ram and kind not in THREAD_LOCAL and self.outputs and self.chance(0.15):
            last = self.outputs[-1]
            load = f"AT(LOADADDR({last}) + SIZEOF({last}))"
        elif self.has_regions and self.chance(0.7 if "data" in kind and in_ram else 0.1):
            load_region = "AT>flash"
        requested = [f"ALIGN({self.alignment()})" for _ in range(2)]
        forced = self.alignment()
        # The newer GNU ld lets SUBALIGN misalign the thread-local template.
        if not self.has_newer_rules or kind in THREAD_LOCAL:
            forced = max(ALIGNMENTS)
        alignment = self.maybe(0.25, *requested, "ALIGN_WITH_INPUT", f"SUBALIGN({forced})")
        region = self.maybe(0.9 * self.has_regions, ">ram" if in_ram else ">flash")
        segment = self.maybe(self.has_segments * (0.8 if self.outputs else 1),
                             ":ram" if "bss" in kind else ":data" if in_ram else ":code")
        body = [self.statement(kind, name == f".{kind}") for _ in range(self.random.randint(0, 5))]
        body.insert(self.random.randint(0, len(body)), self.pattern(kind))
        if not self.outputs:  # Whittle, unlike GNU ld, puts no orphan ahead of the first code
            body.append("*(.text)")
        if kind in THREAD_LOCAL:
            body = [f"KEEP(*(.{kind}))", self.assignment()]
        self.outputs.append(name)
        self.has_left_flash |= in_ram
        return [f"{name} {address} {kind_of_output} : {load} {alignment} {{",
                *(f"  {line}" for line in body),
                f"}} {region} {load_region} {segment} {self.maybe(0.1, '=0xff', '=0x11223344')}"]

    def overlay(self) -> list[str]:
        return [f"OVERLAY {self.maybe(0.5, '0x20008000')} : AT({self.flash + 0x8000:#x}) {{",
                "  .first { KEEP(*(.own_text)) LONG(1) }", "  .second { BYTE(2) *(.own_data) }",
                "} >ram" if self.has_regions else "}", self.assignment()]

    def sections(self) -> list[str]:
        kinds = [kind for kind in self.kinds
                 for _ in range(1 if kind in THREAD_LOCAL else self.random.choice([0, 1, 1, 1, 2]))]
        if kinds and "tdata" not in self.kinds and self.chance(0.2):
            kinds.append(kinds.pop(self.random.randrange(len(kinds))))
        lines = [] if self.has_regions else [f". = {self.flash:#x};"]
        was_in_ram = False
        for kind in ["text"] + kinds[kinds[:1] == ["text"]:]:
            if KINDS[kind][1] and not was_in_ram and not self.has_regions and self.chance(0.7):
                lines.append(". = 0x20000000;")
            was_in_ram |= KINDS[kind][1]
            taken = self.outputs if kind == "text" else f".{kind}" in self.outputs
            usual = kind in THREAD_LOCAL or not taken and self.chance(0.7)
            lines += self.output_section(kind, f".{kind}" if usual else f".out{len(self.outputs)}")
            while self.chance(0.35):
                lines.append(self.assignment() if self.chance(0.6) else self.move())
        if self.chance(0.1):
            lines += self.overlay()
        if self.chance(0.2) and "tdata" not in self.kinds:
            last = self.pick(self.outputs[:1] + [s for s in self.outputs if "out" not in s])
            lines.insert(0, f"ahead = {self.pick(['SIZEOF', 'ADDR', 'LOADADDR'])}({last});")
        if self.chance(0.1):
            lines.append("/DISCARD/ : { *(.remark .own_bss) }")
        # GNU ld makes these for Arm, and as orphans they would change the order of others.
        return lines + ["/DISCARD/ : { *(.glue_7* .vfp11_veneer .v4_bx *.iplt .igot.plt) }"]

    def memory(self) -> list[str]:
        if not self.has_regions:
            return []
        flash, ram = self.random.choice([("rx", "rwx"), ("rx", "w!x"), ("rxai!w", "wa!ri")])
        return ["MEMORY {", f"flash ({flash}) : ORIGIN = {self.flash:#x}, LENGTH = 64K",
                f"ram ({ram}) : ORIGIN = 0x20000000, LENGTH = 64K", "}",
                "PHDRS { code PT_LOAD; data PT_LOAD; ram PT_LOAD; }" * self.has_segments]

    def link(self) -> RandomLink:
        sources = [self.source(file) for file in range(self.random.randint(1, 3))]
        script = ["ENTRY(start)", *self.memory(), "SECTIONS {", *self.sections(), "}"]
        used = [name for name in self.provided + self.labels if self.chance(0.4)]
        sources[0] += ['.section .text, "ax"; .globl start; start: .4byte 0',
                       *(f".4byte {name}" for name in used)]
        sources[0] += [f".section .{kind}, {KINDS[kind][0]}; .fill 3"
                       for kind in self.kinds if kind in THREAD_LOCAL]
        return RandomLink(["\n".join(lines) for lines in sources], "\n".join(script) + "\n",
                          self.options)


def random_link(seed: int, gnu_ld_version: tuple[int, int]) -> RandomLink:
    return Generator(seed, gnu_ld_version).link()
