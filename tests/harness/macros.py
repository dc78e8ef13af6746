"""Assembler macros that the tests of all architectures use."""


def function_macro(alignment: str = "") -> str:
    """`function NAME [, SECTION]` starts a function, after the given lines, and `end` ends it."""
    return rf"""
    .macro function name, section
      .ifb \section
        .section .text.\name, "ax"
      .else
        .section \section, "ax"
      .endif
      {alignment}
      .global \name
      .type \name, %function
    \name:
      .macro end
        .size \name, . - \name
        .purgem end
      .endm
    .endm
"""
