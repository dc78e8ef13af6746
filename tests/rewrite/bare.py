"""Small RISC-V programs without a C library, whose result is compared with GNU ld's."""
import re
from pathlib import Path

from harness import Image, Project, riscv_board
from harness.image import Instruction, Symbol
from harness.macros import function_macro
from harness.tools import Argument

HERE = Path(__file__).parent
RV32FD = riscv_board("rv32fd", "rv32imafdc", "ilp32d")
WITH_CSRS = "-misa-spec=2.2"

# `work` is long enough to be worth sharing between any two places, and uses only a0 and a1.
MACROS = function_macro("""
    #ifdef __riscv_compressed
      .balign 2
    #else
      .balign 4
    #endif""") + r"""
    #if __riscv_xlen == 64
    #define SAVE sd
    #define RESTORE ld
    #else
    #define SAVE sw
    #define RESTORE lw
    #endif

    .macro work seed=0
      .irp step, 1, 2, 3, 4
        slli a1, a0, \step
        xori a0, a0, 100 * \step + \seed
        add a0, a0, a1
      .endr
    .endm

    .macro enter
      addi sp, sp, -16
      SAVE ra, 8(sp)
    .endm

    .macro leave
      RESTORE ra, 8(sp)
      addi sp, sp, 16
      ret
    .endm
"""

# Makes assembly pass for a compiler's, whose registers and order may change.
COMPILED = '.file "unit.c"; .ident "GCC"\n'

# The same for C.
PRELUDE = r"""
    #define OPAQUE __attribute__((noipa))
    #define STEP(x, n) ((x) = ((x) ^ (n)) + ((x) << (n) % 7 + 1))
    #define WORK(x) (STEP(x, 100), STEP(x, 200), STEP(x, 300), STEP(x, 400))
"""


def script(text: str = "*(.text .text.*)", data: str = "", more: str = "") -> str:
    return f"""
        ENTRY(_start)
        SECTIONS {{
          .start 0x80000000 : {{ KEEP(*(.start)) }}
          .text : {{ {text} }}
          .rodata : {{ *(.rodata .rodata.* .srodata .srodata.*) }}
          .data 0x80400000 : {{
            *(.data .data.*) {data}
            __global_pointer$ = . + 0x800;
            *(.sdata .sdata.*)
          }}
          .bss : {{ *(.sbss .sbss.*) *(.bss .bss.*) }}
          {more}
          stack_top = 0x80600000;
        }}"""


def asm(project: Project, source: str, *options: Argument, name: str = "",
        clang: bool = False) -> Path:
    return project.asm(MACROS + source, [] if clang else WITH_CSRS, options, name=name, clang=clang)


def c(project: Project, source: str, *options: Argument, name: str = "",
      clang: bool = False) -> Path:
    return project.c(PRELUDE + source, "-w" if clang else WITH_CSRS, options, name=name,
                     clang=clang)


def calls(project: Project, *functions: str) -> Path:
    """A main that passes a value through the functions, and through two that share `work`."""
    chain = "; ".join(f"call {name}" for name in (*functions, "plain_a", "plain_b"))
    return asm(project, f"""
        function main; enter; li a0, 1; {chain}; leave; end
        function plain_a; work; addi a0, a0, 1; ret; end
        function plain_b; work; addi a0, a0, 2; ret; end""")


def link(project: Project, *arguments: Argument, layout: str = "", gnu: bool = False,
         start: bool = True) -> Image:
    first = [project.asm((HERE / "start.S").read_text(), WITH_CSRS, name="start")] if start else []
    return project.ld("--gc-sections --no-warn-rwx-segments", first, arguments,
                      script=layout or script(), gnu=gnu)


def check(project: Project, *arguments: Argument, options: str = "-Oz", layout: str = "",
          start: bool = True) -> Image:
    """Whittle's image, which has to compute what GNU ld's does."""
    expected = link(project, arguments, layout=layout, gnu=True, start=start).run(timeout=10)
    image = link(project, arguments, options, "--verify", layout=layout, start=start)
    assert image.run(timeout=10) == expected
    return image


def libgcc(project: Project) -> Path:
    return Path(project.tool("gcc", project.board.cpu, "-print-libgcc-file-name").strip())


def bodies(image: Image, kind: str = "outline|tail") -> list[Symbol]:
    return [s for s in image.symbol_list if re.fullmatch(rf"({kind})\.\d+\.\d+", s.name)]


def transfers(image: Image, function: str) -> list[tuple[Instruction, Symbol]]:
    """A function's calls and jumps to shared bodies."""
    starts = {body.value: body for body in bodies(image)}
    found = [(insn, re.search(r"([0-9a-f]+) <", insn.operands))
             for insn in image.disassemble(function) if re.match(r"(c\.)?j", insn.mnemonic)]
    return [(insn, starts[int(target[1], 16)]) for insn, target in found
            if target and int(target[1], 16) in starts]


def shares(image: Image, function: str) -> bool:
    return bool(transfers(image, function))


def size(image: Image, function: str) -> int:
    return image.symbols[function].size


def code_size(image: Image) -> int:
    return sum(section.size for section in image.section_list if "X" in section.flags)
