"""Small Thumb programs without a C library, whose result is compared with GNU ld's."""
import re
from pathlib import Path

from harness import Image, Project
from harness.image import Symbol
from harness.macros import function_macro
from harness.tools import Argument

# `work` is long enough to be worth sharing between any two places, and uses only r0 and r1.
# `loose` has a shorter form on Thumb-2, where it keeps the flags.
MACROS = function_macro(".balign 2") + r"""
    .syntax unified
    .thumb

    .macro work seed=0
      .irp step, 1, 2, 3, 4
        lsls r1, r0, #\step
        adds r0, #50 * \step + \seed
        eors r0, r1
      .endr
    .endm

    .macro loose amount=1
    #if __ARM_ARCH_ISA_THUMB == 2
      add.w r0, r0, #\amount
    #else
      adds r0, #\amount
      nop
    #endif
    .endm

    .macro enter
      push {r4, lr}
    .endm

    .macro leave
      pop {r4, pc}
    .endm
"""

# The same for C.
PRELUDE = r"""
    #define OPAQUE __attribute__((noipa))
    #define STEP(x, n) ((x) = ((x) ^ (n)) + ((x) << (n) % 7 + 1))
    #define WORK(x) (STEP(x, 100), STEP(x, 200), STEP(x, 30), STEP(x, 40))
"""


def script(text: str = "*(.text .text.*)", more: str = "") -> str:
    return f"""
        ENTRY(_start)
        SECTIONS {{
          .start __flash : {{ KEEP(*(.start)) }}
          .text : {{ {text} }}
          .rodata : {{ *(.rodata .rodata.*) }}
          {more}
          .ARM.extab : {{ *(.ARM.extab*) }}
          .ARM.exidx : {{ __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }}
          data_source = ALIGN(4);
          .data __ram : AT(data_source) {{
            data_start = .; *(.ramfunc*) *(.data .data.*) data_end = .;
          }}
          .bss : {{ *(.bss .bss.*) }}
          stack_top = __ram + 0x100000;
        }}"""


def asm(project: Project, source: str, *options: Argument, name: str = "") -> Path:
    return project.asm(MACROS + source, options, name=name)


def c(project: Project, source: str, *options: Argument, name: str = "",
      clang: bool = False) -> Path:
    return project.c(PRELUDE + source, "-w", options, name=name, clang=clang)


def calls(project: Project, *functions: str) -> Path:
    """A main that passes a value through the functions, and through two that share `work`."""
    chain = "; ".join(f"bl {name}" for name in (*functions, "plain_a", "plain_b"))
    return asm(project, f"""
        function main; enter; movs r0, #1; {chain}; leave; end
        function plain_a; enter; work; adds r0, #1; leave; end
        function plain_b; enter; work; adds r0, #2; leave; end""")


def link(project: Project, *arguments: Argument, layout: str = "", gnu: bool = False) -> Image:
    start = project.asm((Path(__file__).parent / "start.S").read_text(), name="start")
    memory = re.findall(r"--defsym\S+", project.board.link)
    return project.ld("--gc-sections --no-warn-rwx-segments", memory, start, arguments,
                      script=layout or script(), gnu=gnu)


def check(project: Project, *arguments: Argument, options: str = "-Oz", layout: str = "") -> Image:
    """Whittle's image, which has to compute what GNU ld's does."""
    expected = link(project, arguments, layout=layout, gnu=True).run(timeout=5)
    image = link(project, arguments, options, layout=layout)
    assert image.run(timeout=5) == expected
    return image


def check_asm(project: Project, source: str, functions: str = "f", options: str = "-Oz",
              layout: str = "") -> Image:
    return check(project, calls(project, *functions.split()), asm(project, source),
                 options=options, layout=layout)


def libgcc(project: Project) -> Path:
    return Path(project.tool("gcc", project.board.cpu, "-print-libgcc-file-name").strip())


def bodies(image: Image, kind: str = "outline|tail") -> list[Symbol]:
    return [s for s in image.symbol_list if re.fullmatch(rf"({kind})\.\d+\.\d+", s.name)]


def shares(image: Image, function: str, kind: str = "outline|tail") -> bool:
    return any(re.search(rf"<({kind})\.", insn.operands) and insn.mnemonic.startswith("b")
               for insn in image.disassemble(function))


def size(image: Image, function: str) -> int:
    return image.symbols[function].size
