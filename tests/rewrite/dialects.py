"""Assembly for tests that make the same point on every architecture."""
from pathlib import Path

from arm import bare as arm
from harness import Project
from harness.macros import function_macro
from harness.tools import Argument
from rewrite import bare as riscv

# `work` is as on the other architectures.
AVR_MACROS = function_macro() + r"""
    .macro work; .irp step, 1, 2, 3, 4; eor r24, r22; subi r24, 50 * \step; swap r24; .endr; .endm
    .macro enter; .endm
    .macro leave; ret; .endm
"""

# What the three spell differently. The pointer is a2, r2 or Z, and it is passed as the first
# argument.
WORDS = {
    "riscv": r"""
        .macro invoke name; call \name; .endm
        .macro goto name; j \name; .endm
        .macro back; ret; .endm
        .macro pool; .endm
        .macro bump amount; addi a0, a0, \amount; .endm
        .macro unless_zero label; bnez a0, \label; .endm
        .macro point_at name; lui a2, %hi(\name); addi a2, a2, %lo(\name); .endm
        .macro point_at_code name; point_at \name; .endm
        .macro pass_pointer; mv a0, a2; .endm
        .macro take_pointer; mv a2, a0; .endm
        .macro advance amount; addi a2, a2, \amount; .endm
        .macro fetch; lbu a1, (a2); .endm
        .macro call_pointer; jalr a2; .endm
        .macro goto_pointer; jr a2; .endm
        .macro code_address name; .word \name; .endm
    """,
    "arm": r"""
        .macro invoke name; bl \name; .endm
        .macro goto name; b \name; .endm
        .macro back; bx lr; .endm
        .macro pool; .ltorg; .endm
        .macro bump amount; adds r0, #\amount; .endm
        .macro unless_zero label; cmp r0, #0; bne \label; .endm
        .macro point_at name
        #if __ARM_ARCH_ISA_THUMB == 2
          movw r2, #:lower16:\name; movt r2, #:upper16:\name
        #else
          ldr r2, =\name
        #endif
        .endm
        .macro point_at_code name; point_at \name; .endm
        .macro pass_pointer; mov r0, r2; .endm
        .macro take_pointer; mov r2, r0; .endm
        .macro advance amount; adds r2, #\amount; .endm
        .macro fetch; ldrb r1, [r2]; .endm
        .macro call_pointer; blx r2; .endm
        .macro goto_pointer; bx r2; .endm
        .macro code_address name; .word \name; .endm
    """,
    "avr": r"""
        .macro invoke name; call \name; .endm
        .macro goto name; rjmp \name; .endm
        .macro back; ret; .endm
        .macro pool; .endm
        .macro bump amount; subi r24, -\amount; .endm
        .macro unless_zero label; tst r24; brne \label; .endm
        .macro point_at name; ldi r30, lo8(\name); ldi r31, hi8(\name); .endm
        .macro point_at_code name; ldi r30, lo8(gs(\name)); ldi r31, hi8(gs(\name)); .endm
        .macro pass_pointer; movw r24, r30; .endm
        .macro take_pointer; movw r30, r24; .endm
        .macro advance amount; adiw r30, \amount; .endm
        .macro fetch; ld r22, Z; .endm
        .macro call_pointer; icall; .endm
        .macro goto_pointer; ijmp; .endm
        .macro code_address name; .word gs(\name); .endm
    """,
}


def assemble(project: Project, source: str, *options: Argument) -> Path:
    """Statements are separated by `;`, and may use the macros above."""
    family = project.board.family
    text = WORDS[family] + source
    if family == "avr":
        return project.asm((AVR_MACROS + text).replace(";", "\n"), options)
    if family == "arm":
        return arm.asm(project, text, options)
    return riscv.asm(project, text, options)
