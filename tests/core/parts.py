"""Small objects and scripts from which the core tests are put together."""
from pathlib import Path

from harness import Project

MEMORY = """
MEMORY {
  flash (rx) : ORIGIN = 0x8000000, LENGTH = 64K
  ram (w) : ORIGIN = 0x20000000, LENGTH = 16K
}
"""

FIRMWARE = MEMORY + """
ENTRY(_start)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) } >flash
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } >flash
  .data : { *(.data .data.* .sdata .sdata.*) } >ram AT>flash
  .bss : { *(.bss .bss.* .sbss .sbss.*) *(COMMON) } >ram
}
"""


def unit(project: Project, name: str, defines: str = "", uses: str = "") -> Path:
    """An object whose one section, .text.NAME, defines some symbols and points to others.

    A name that ends in ? is weak. The label from_NAME shows that the object was linked.
    """
    def declare(symbol: str) -> str:
        return f".weak {symbol[:-1]}" if symbol.endswith("?") else f".globl {symbol}"

    lines = [f'.section .text.{name}, "ax"', ".balign 4", f"from_{name}:"]
    lines += [f"{declare(symbol)}; {symbol.rstrip('?')}:" for symbol in defines.split()]
    lines += [f"{declare(symbol)}; .word {symbol.rstrip('?')}" for symbol in uses.split()]
    return project.asm("\n".join(lines + [".word 0"]), name=name)


def sections(project: Project, *descriptions: str, name: str = "") -> Path:
    """An object with a section for each "NAME FLAGS SIZE [ALIGNMENT]".

    The flags are the assembler's, with b for NOBITS and - for none. A section named .a.b starts
    with the label in_a_b.
    """
    lines = []
    for number, description in enumerate(descriptions, 1):
        section, flags, size, alignment = (description.split() + ["1"])[:4]
        kind, fill = ("nobits", 0) if "b" in flags else ("progbits", number)
        lines += [f'.section {section}, "{flags.strip("b-")}", %{kind}', f".balign {alignment}",
                  f"in_{section.strip('.').replace('.', '_')}:", f".fill {size}, 1, {fill}"]
    return project.asm("\n".join(lines), "-mno-relax" * (project.board.family == "riscv"),
                       name=name)
