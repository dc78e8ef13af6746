"""--zcmt. QEMU 7 lacks the extension, so a trap handler stands in for it, as the ISA describes."""
import dataclasses

import pytest
from harness import BOARDS, on
from rewrite.bare import asm, link, script

BOARDS_WITHOUT_DOUBLES = [
    dataclasses.replace(board, emulator=board.emulator.replace(" -bios", ",d=false -bios"))
    for board in (BOARDS["rv32"], BOARDS["rv64"])]

# It keeps jvt in mscratch, and takes only `csrw jvt, t0`.
HANDLER = """
    .section .handler, "ax"; .balign 4
    handler:
      SAVE a0, -8(sp); SAVE a1, -16(sp); SAVE a2, -24(sp)
      csrr a0, mepc; lhu a1, (a0); andi a2, a1, 3; addi a2, a2, -3; bnez a2, 1f
      csrw mscratch, t0; addi a0, a0, 4; j 3f
    1: srli a1, a1, 2; andi a1, a1, 255; sltiu a2, a1, 32; bnez a2, 2f; addi ra, a0, 2
    2: slli a1, a1, __riscv_xlen / 32 + 1; csrr a2, mscratch; beqz a2, 4f
      add a1, a1, a2; RESTORE a0, (a1)
    3: csrw mepc, a0; RESTORE a0, -8(sp); RESTORE a1, -16(sp); RESTORE a2, -24(sp); mret
    4: tail unexpected_trap"""
SET_JVT = "la t0, __jvt_base$; csrw 0x17, t0"
LAYOUT = script("*(.text.far) KEEP(*(.gap)) *(.text .text.*)", data="*(.ram)",
                more=".handler ALIGN(4) : { *(.handler) }")


def program(project, setup=SET_JVT):
    jumpers = "\n".join(f"function j{n}; addi a0, a0, {n}; tail far; end" for n in range(40))
    calls = "; ".join(f"call j{n}; call far" for n in range(40))
    return asm(project, f"""
        function main
          enter; la t0, handler; csrw mtvec, t0; li a0, 1; call early; {setup}
          {calls}; call in_ram; leave
        end
        function early; enter; call far; call far; leave; end
        function in_ram, .ram; enter; call far; call far; leave; end
        function far; slli a1, a0, 1; add a0, a0, a1; xori a0, a0, 99; ret; end
        .section .gap, "ax"; .zero 4096
        {jumpers}
        {HANDLER}""")


def table_jumps(image, function):
    return [insn for insn in image.disassemble(function)
            if insn.size == 2 and image.word(insn.address, 2) & 0xfc03 == 0xa002]


@pytest.mark.parametrize("level", ["", "-Oz"])
@on(*BOARDS_WITHOUT_DOUBLES)
def test_far_calls_and_jumps_go_through_the_table(project, level):
    code = program(project)
    plain = link(project, code, level, layout=LAYOUT)
    image = link(project, code, level, "--zcmt --verify", layout=LAYOUT)
    assert image.run() == plain.run()
    assert not table_jumps(image, "early") and not table_jumps(image, "in_ram")
    assert image["__jvt_base$"] % 64 == 0
    if not level:
        assert len(table_jumps(image, "main")) >= 40 and table_jumps(image, "j7")
        assert image.sections[".text"].size <= plain.sections[".text"].size - 150


@pytest.mark.parametrize("setup, message", [
    ("nop", "csrw 0x17"), (f"la a1, far; jalr a1; {SET_JVT}", "in function main")])
def test_start_up_code_has_to_set_jvt_first(rv32, setup, message):
    link(rv32, code := program(rv32, setup), layout=LAYOUT)
    assert message in rv32.ld_error("start.o", code, "--zcmt", script=LAYOUT)


def test_is_refused_beside_compressed_doubles(rv32):
    link(rv32, code := program(rv32), layout=LAYOUT)
    doubles = asm(rv32, "fsd fa0, (sp)", "-march=rv32imafdc")
    assert "D extension" in rv32.ld_error("start.o", code, doubles, "--zcmt", script=LAYOUT)
