"""What shared code is told about a RISC-V or AVR instruction, beyond what its bytes say."""
import re

import pytest


def described(project, body):
    """The operations of the function f, as --dump-after shows them."""
    code = project.asm(f"""
        .text
        .global f, g, x
        .type f, @function
        f: {body.replace("; ", chr(10))}
        .size f, . - f
        .section .text.g, "ax"
        g: ret
        .data
        x: .long 0, 0""")
    numbers = project.asm(".global STATUS, NUMBER\nSTATUS = 0x3f\nNUMBER = 5", name="numbers")
    text = project.ld(code, numbers, "-Os --relax -e f --dump-after=decode").stdout
    lines = re.search(r"^  function f\b.*\n((?:   .*\n)*)", text, re.M)[1].splitlines()
    # Assemblers differ in whether a reference names a symbol or its section.
    return [re.sub(r"  (\[[a-z ]+\]|live .*)", "", line)[13:].replace(".text.g", "g")
            .replace(".text", "f").replace(".data", "x") for line in lines]


@pytest.mark.parametrize("body, expected", [
    ("lui a0, %hi(x); lw a1, %lo(x + 4)(a0); addi a0, a0, %lo(x)",
     ["r10 = upper:x", "load.signed.4 {r11} [r10 + lower:x+0x4]", "r10 = r10 + lower:x"]),
    ("lla a0, x; lw a1, x + 4",
     ["r10 = x", "load.signed.4 {r11} [x+0x4]"]),
    ("1: auipc a0, %pcrel_hi(x); sw a1, %pcrel_lo(1b)(a0)",
     ["r10 = upper:x", "store.4 {r11} [r10 + lower:x]"]),
    ("lui a0, %hi(g); jalr zero, %lo(g)(a0)",
     ["r10 = upper:g", "jump r10 + lower:g"]),
    (".option pic; la a0, x",
     ["r10 = ?:x", "load.signed.4 {r10} [r10 + ?:x]"]),
    ("call g; beqz a0, f; tail g",
     ["call g", "jump f if r10 == 0", "jump g"]),
    ("lla sp, x; addi sp, sp, -16; unimp",
     ["r2 = x", "r2 = r2 + -16", "stop"])])
def test_risc_v(rv32, body, expected):
    assert described(rv32, f"{body}; ret")[:-1] == expected


@pytest.mark.parametrize("body, expected", [
    ("ldi r24, lo8(x); subi r25, hi8(-(x)); ldi r30, lo8(gs(g)); ldi r31, pm_hi8(g)",
     ["r24 = byte0:x", "r25 = r25 - byte1:-x",
      "r30 = byte0:words:g", "r31 = byte1:words:g"]),
    ("lds r24, x + 1; sts x, r24; ldd r24, Y + NUMBER; adiw r24, NUMBER",
     ["load.1 {r24} [x+0x1]", "store.1 {r24} [x]",
      "load.1 {r24} [r28 + NUMBER]", "r24 = r24 + NUMBER"]),
    ("in r0, STATUS; in r28, 0x3d; out 0x3e, r29; sts 2, r24",
     ["load.1 {r0} [95]", "r28 = r40  load.1 {r28} [93]",
      "r41 = r29  store.1 {r29} [94]", "r2 = r24  store.1 {r24} [2]"]),
    ("rcall .+0; call g; brne 1f; rjmp f; 1: sbrc r24, 1; inc r24",
     ["store.2 {} [r40 + -1] base-2", "call g",
      "jump f if flags ==", "skip if ?", "r24 = r24 + 1"])])
def test_avr(uno, body, expected):
    assert described(uno, f"{body}; ret")[:-1] == expected
