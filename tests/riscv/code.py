"""Links hand-written RISC-V code at chosen addresses, and runs it."""
from harness import Image, Project
from harness.tools import Argument

GP = 0x20000800


def link_code(project: Project, code: str, *options: Argument, at: int = 0x10000000,
              symbols: str = "", flags: str = "", clang: bool = False) -> Image:
    """The code becomes _start. .sdata starts 2 KiB below GP, and `symbols` are assignments."""
    source = project.asm(f".globl _start\n_start:\n{code}", flags, clang=clang)
    return project.ld(source, options, script=f"""
        ENTRY(_start)
        {symbols}
        SECTIONS {{
          .text {at:#x} : {{ *(.text .text.*) }}
          .data {GP - 0x800:#x} : {{ *(.sdata .data) }}
          .tdata : {{ *(.tdata) }}
        }}""")


def listing(image: Image, function: str = "_start") -> list[str]:
    """Instructions as text, without objdump's comments."""
    return [f"{i.mnemonic} {i.operands.split(' ')[0]}".strip() for i in image.disassemble(function)]


def evaluate(project: Project, code: str, *options: Argument, data: str = "") -> int:
    """What the code leaves in a0 when it runs in QEMU."""
    function = project.asm(f".globl compute\ncompute:\n{code}\nret\n{data}")
    main = project.c('#include <stdio.h>\nlong compute(void);\n'
                     'int main(void) { printf("%lx", compute()); }')
    return int(project.link(main, function, "-DPICOLIBC_INTEGER_PRINTF_SCANF", options).run(), 16)
