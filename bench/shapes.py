"""Inputs of awkward shapes, which show up any cost that grows faster than the input."""
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BOARDS, Project

SCRIPT = "ENTRY(_start) SECTIONS { .text 0x10000 : { *(.text .text.*) } }\n"


@dataclass(frozen=True)
class Dialect:
    preamble: str
    enter: str
    leave: str
    call: str
    jump: str
    operations: tuple[str, ...]  # on registers {0} and {1}, or with the number {2}
    registers: tuple[str, ...]
    options: str = ""

    def operation(self, dice: random.Random) -> str:
        return dice.choice(self.operations).format(*dice.sample(self.registers, 2),
                                                   dice.randrange(1, 30))

    def function(self, name: str, body: list[str], section: str = ".text") -> str:
        return "\n".join([f'.section {section},"ax",%progbits', f".globl {name}",
                          f".type {name}, %function", f"{name}:", self.enter, *body, self.leave,
                          f".size {name}, . - {name}"])


DIALECTS = {
    "rv32": Dialect("", "addi sp, sp, -16; sw ra, 12(sp)", "lw ra, 12(sp); addi sp, sp, 16; ret",
                    "call", "j", ("add {0}, {0}, {1}", "xor {0}, {0}, {1}", "addi {0}, {0}, {2}"),
                    ("a0", "a1", "a2", "a3")),
    "m4": Dialect(".syntax unified", "push {r4, lr}", "pop {r4, pc}", "bl", "b",
                  ("adds {0}, {0}, {1}", "eors {0}, {1}", "adds {0}, #{2}"),
                  ("r0", "r1", "r2", "r3")),
    "mega": Dialect("", "push r16", "pop r16\nret", "call", "jmp",
                    ("add {0}, {1}", "eor {0}, {1}", "subi {0}, {2}"),
                    ("r22", "r23", "r24", "r25"), "--relax"),
}


def chain(dialect: Dialect, count: int, length: int, section: str) -> Iterator[str]:
    """Random functions. Each calls the next, and one more."""
    dice = random.Random(1)
    yield dialect.function("_start", [f"{dialect.call} f0"])
    for index in range(count):
        body = [dialect.operation(dice) for _ in range(length)]
        body += [f"{dialect.call} f{callee % count}"
                 for callee in (index + 1, dice.randrange(count))]
        yield dialect.function(f"f{index}", body, section.format(index))


def identical_functions(dialect: Dialect, count: int) -> Iterator[str]:
    dice = random.Random(1)
    body = [dialect.operation(dice) for _ in range(12)]
    yield dialect.function("_start", [f"{dialect.call} f{index}" for index in range(count)])
    for index in range(count):
        yield dialect.function(f"f{index}", body, f".text.f{index}")


def repeated(dialect: Dialect, count: int, instruction: str) -> Iterator[str]:
    yield dialect.function("f0", [])
    yield dialect.function("_start", [instruction] * count)


def identical_chain(dialect: Dialect, count: int) -> Iterator[str]:
    """Only their distances from its end tell the functions apart."""
    yield dialect.function("_start", [f"{dialect.call} f{index}" for index in range(count)])
    for index in range(count):
        yield dialect.function(f"f{index}", [f"{dialect.call} f{index + 1}"] * (index + 1 < count),
                               f".text.f{index}")


def jumps_back(dialect: Dialect, count: int) -> Iterator[str]:
    """One function whose blocks run from the last to the first."""
    dice = random.Random(1)
    blocks = [f".L{index + 1}: {dialect.operation(dice)}\n{dialect.jump} .L{index}"
              for index in range(count)]
    yield dialect.function("_start", [f"{dialect.jump} .L{count}", ".L0:", dialect.leave, *blocks])


@dataclass(frozen=True)
class Shape:
    count: int  # in the larger input
    source: Callable[[Dialect, int], Iterator[str]]


SHAPES = {
    "one-section": Shape(30000, lambda dialect, count: chain(dialect, count, 28, ".text")),
    "sections": Shape(100000, lambda dialect, count: chain(dialect, count, 3, ".text.f{}")),
    "orphans": Shape(10000, lambda dialect, count: chain(dialect, count, 3, ".orphan{}")),
    "identical": Shape(20000, identical_functions),
    "identical-chain": Shape(20000, identical_chain),
    "jumps-back": Shape(50000, jumps_back),
    "one-instruction": Shape(100000, lambda dialect, count: repeated(
        dialect, count, dialect.operation(random.Random(1)))),
    "one-call": Shape(100000, lambda dialect, count: repeated(
        dialect, count, f"{dialect.call} f0")),
}


def write_arguments(project: Project, dialect: Dialect, script: str, inputs: list[str]) -> Path:
    project.file("script.ld", script)
    options = f"{project.board.emulation} {dialect.options} --gc-sections -Tscript.ld".split()
    project.file("ld.args", "\n".join(options + inputs) + "\n")
    return project.folder


def build_shape(folder: Path, shape: Shape, count: int, board: str) -> Path:
    """Fills the folder afresh, for `LINKER @ld.args`."""
    shutil.rmtree(folder, ignore_errors=True)
    project, dialect = Project(BOARDS[board], folder), DIALECTS[board]
    functions = list(shape.source(dialect, count))
    # Assemblers slow down on very many sections, so those are spread over several objects.
    step = len(functions) if functions[-1].startswith(".section .text,") else 5000
    objects = [project.asm("\n".join([dialect.preamble, *functions[at:at + step]]),
                           "-mrelax" * (board == "mega")).name
               for at in range(0, len(functions), step)]
    return write_arguments(project, dialect, SCRIPT, objects)


def build_members(folder: Path, count: int, board: str) -> Path:
    """An archive in which each member needs the one before, and a pattern for each."""
    shutil.rmtree(folder, ignore_errors=True)
    project, dialect = Project(BOARDS[board], folder), DIALECTS[board]

    def caller(name: str, callee: str) -> Path:
        return project.asm("\n".join([dialect.preamble,
                                      dialect.function(name, [f"{dialect.call} {callee}"])]))

    template = caller("caller", "callee").read_bytes()
    names = ["_start", *(f"f{index:05}" for index in range(count))]
    for callee, name in zip(names, names[1:]):
        project.file(f"{name}.o",
                     template.replace(b"caller", name.encode()).replace(b"callee", callee.encode()))
    project.archive("lib.a", [f"{name}.o" for name in names[1:]])
    patterns = "".join(f"*lib.a:{name}.*(.text .text.*)\n" for name in names[1:])
    return write_arguments(project, dialect, SCRIPT.replace("*(", patterns + "*("),
                           [caller("_start", names[-1]).name, "lib.a"])
