"""What shared code is told about a Thumb instruction, where that is more than its bytes say."""
import re

import pytest
from arm.bare import asm
from harness import on


def described(project, source, after="decode", options="-Os"):
    """The operations of the function f, as --dump-after shows them."""
    text = project.ld(asm(project, f"{source}\n.data; .global x; x: .word 0"), options,
                      f"-e f --dump-after={after}").stdout
    lines = re.search(r"^  function f\b.*\n((?:   .*\n)*)", text, re.M)[1].splitlines()
    return [re.sub(r"  (\[[a-z ]+\]|live .*)", "", line)[13:].replace(".text.", "")
            for line in lines]


@pytest.mark.parametrize("body, expected", [
    ("ldr r0, =0x12345", ["r0 = 74565"]),
    ("ldr r8, =x + 8", ["r8 = x+0x8"]),
    ("movw r0, #:lower16:x; movt r0, #:upper16:x", ["r0 = half0:x", "r0 = r0 high-half half1:x"]),
    ("ldr r0, 1f; b 2f; .balign 4; 1: .word x(sbrel); 2:", ["r0 = ?:x"]),
    ("ldrd r0, r1, 1f; b 2f; .balign 4; 1: .word 1, 2; 2:", ["{r0-r1} = ? of {}"]),
    ("ite eq; moveq r0, #1; revne r0, r1",
     ["predicate", "maybe  r0 = 1", "maybe  {r0} = ? of {r0-r1,r17}"]),
    ("cbz r0, 1f; bhi 1f; nop; 1:", ["jump f+0x6 if r0 == 0", "jump f+0x6 if flags >unsigned"]),
    ("tbb [pc, r2]; .byte 1, 1", ["load.1 {} [pc+4 + r2]  table pc+4"])])
def test_an_instruction_with_its_relocation_literal_or_condition(m4, body, expected):
    operations = described(m4, f"function f; {body}; bx lr; .ltorg; end")
    assert operations[:len(expected)] == expected


@pytest.mark.parametrize("body, index, expected", [
    ("push {lr}; bl 1f; nop; 1: pop {pc}", 1, "{r14} = ? of {}  jump f+0x8"),
    ("pop {r3}; add sp, #8; bx r3", 2, "return r3"),
    (".reloc ., R_ARM_THM_ALU_ABS_G1_NC, x; adds r0, #0; bx lr", 0, "r0 = r0 + byte1:x"),
    (".balign 4; add r0, pc; ldrb r0, [r0, #4]; lsls r0, #1; add pc, r0; .byte 1, 1; nop; bx lr", 0,
     "{r0,r16-r18} = ? of {r0}  load.1 {} [pc+8 + r0]  table pc+10")])
def test_the_idioms_of_cores_without_thumb2(m0, body, index, expected):
    assert described(m0, f"function f; {body}; end")[index] == expected


def test_a_literal_after_the_end_of_its_function(m0):
    assert described(m0, "function f; ldr r0, =x; bx lr; end; .ltorg")[0] == "r0 = x"


def test_a_narrowed_instruction_is_the_short_one(m4):
    source = "function f; and r0, r1, #255; bx lr; end"
    assert described(m4, source)[0] == "r0 = r1 & 255"
    assert described(m4, source, after="narrow")[0] == "r0 = r1 zero-extend 8"


@on("m0", "m4")
def test_a_made_call_leads_to_its_body(project):
    source = """function f; enter; work; bl g; bl h; leave; end
                function g; enter; work; adds r0, #1; leave; end
                function h; enter; work; adds r0, #2; leave; end"""
    assert re.fullmatch(r"call \S*outline\S*", described(project, source, "emit", "-Oz")[1])
