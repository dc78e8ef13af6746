"""Relaxation of calls, and the alignment that it disturbs."""
import pytest

from harness import on
from riscv.code import link_code, listing

START = 0x10000000


@pytest.mark.parametrize("distance, call, tail", [
    (2046, "c.jal", "c.j"), (-2048, "c.jal", "c.j"), (2048, "jal", "jal"), (-2050, "jal", "jal"),
    (0xffffe, "jal", "jal"), (-0x100000, "jal", "jal"),
    (0x100000, "auipc jalr", "auipc jalr"), (-0x100002, "auipc jalr", "auipc jalr")])
def test_a_call_takes_the_shortest_form_that_reaches(rv32, distance, call, tail):
    for instruction, expected in (("call", call), ("tail", tail)):
        image = link_code(rv32, f"{instruction} rom", symbols=f"rom = {START + distance};")
        assert image.mnemonics("_start") == expected.split()
        assert f"{START + distance:x}" in image.disassemble("_start")[-1].operands


def test_rv64_has_no_compressed_call(rv64):
    assert link_code(rv64, "call _start; tail _start").mnemonics("_start") == ["jal", "c.j"]


def test_a_call_keeps_its_link_register(rv32):
    assert listing(link_code(rv32, "call t0, _start")) == ["jal t0,10000000"]


def test_a_call_to_the_zero_page_needs_no_auipc(rv32):
    image = link_code(rv32, "call rom; tail rom", symbols="rom = 0x100;")
    assert listing(image) == ["jalr ra,256(zero)", "jalr zero,256(zero)"]


def test_code_without_the_c_extension_stays_uncompressed(rv32, rv32im):
    plain = rv32im.asm(".globl plain\nplain: call plain; tail plain; lui a0, %hi(small)")
    image = link_code(rv32, "call plain", plain, symbols="small = 0x4000;")
    assert image.mnemonics("plain") == ["jal", "jal", "lui"]
    assert image.mnemonics("_start")[0] == "c.jal"


def test_a_table_of_jumps_marked_norvc_keeps_its_stride(rv32):
    image = link_code(rv32, ".option push; .option norvc\n j _start; j _start\n .option pop")
    assert image.mnemonics("_start") == ["jal", "jal"]


def test_norelax_code_is_left_alone(rv32):
    image = link_code(rv32, ".option push; .option norelax; call _start; .option pop; call _start")
    assert image.mnemonics("_start") == ["auipc", "jalr", "c.jal"]


def test_no_relax_leaves_calls_but_still_aligns(rv32):
    image = link_code(rv32, "call _start; nop; nop; .balign 16\naligned: ret", "--no-relax")
    assert image.mnemonics("_start")[:2] == ["auipc", "jalr"] and image["aligned"] == START + 16


def test_one_calls_saving_brings_another_into_reach(rv32):
    image = link_code(rv32, "call far\n .rept 100; call _start; .endr\n .skip 1800\nfar: ret")
    assert image.disassemble("_start")[0].mnemonic == "c.jal"


@pytest.mark.parametrize("gap", range(2036, 2050, 2))
def test_calls_at_their_limits_settle_on_their_targets(rv32, gap):
    image = link_code(rv32, f"call second\n .balign 8\n .skip {gap}\nsecond: call _start")
    assert "<second>" in image.disassemble("_start")[0].operands
    assert "<_start>" in image.disassemble("second")[0].operands


def test_shrinking_can_move_a_call_away_from_a_fixed_address(rv32):
    # As assembled the last call is 2,040 bytes from rom, and after shrinking it is 2,100.
    image = link_code(rv32, ".rept 10; call _start; .endr\nlast: call rom",
                      symbols=f"rom = {START + 80 + 2040};")
    assert listing(image, "last") == [f"jal ra,{START + 80 + 2040:x}"]


@on("rv32", "rv32im")
@pytest.mark.parametrize("calls", range(4))
def test_padding_that_survives_is_whole_nops(project, calls):
    image = link_code(project, "call _start\n" * calls + "pad: nop\n.balign 32\naligned: ret")
    nops = {"addi zero,zero,0"} | ({"c.addi zero,0"} if project.board.name == "rv32" else set())
    assert image["aligned"] == START + 32 and set(listing(image, "pad")) <= nops


def test_symbols_and_differences_follow_the_shrunken_code(rv32):
    image = link_code(rv32, """
        call _start
        .type f, @function
        f: call _start; call _start
        end: .size f, . - f
        .data
        lengths: .word end - f; .half end - f; .byte end - f, 0
        pointer: .word end
    """)
    assert (image["f"], image.symbols["f"].size) == (START + 2, 4)
    assert image.read("lengths", 8) == bytes([4, 0, 0, 0, 4, 0, 4, 0])
    assert image.word("pointer") == START + 6


def test_branches_across_shrunken_code_reach_their_labels(rv32):
    image = link_code(rv32, """
        beqz a0, out; blt a0, a1, out; j out
        call _start; call _start
        out: bnez a0, _start
    """)
    assert all("<out>" in i.operands for i in image.disassemble("_start")[:3])
    assert "<_start>" in image.disassemble("out")[0].operands


def test_a_great_many_calls_in_one_section_are_all_relaxed(rv32):
    image = link_code(rv32, ".rept 50000\n1: call 1b\n.endr", "-s")
    assert image.flash_size == 100000


def test_a_call_follows_a_script_symbol_that_is_assigned_before_its_label_moves(rv32):
    """Padding absorbs the savings, so nothing but the label moves, and just out of short reach."""
    image = rv32.ld(rv32.asm("""
        .globl _start, label; _start: call label; call far
        label: ret; .balign 32; .fill 1014, 2, 1
        .globl caller; .type caller, @function; caller: call early; .size caller, . - caller
        .balign 32; ret"""),
                    script="""far = 0x800000; early = label + 2 - 2;
                              SECTIONS { .text 0x10000 : { *(.text) } }""")
    assert image["early"] == image["label"] == 0x1000a
    assert "1000a <" in image.disassemble("caller")[0].operands


def test_a_target_that_moves_after_layout_is_reported(rv32):
    """The line table loses a dropped function only when the code has its final size."""
    code = rv32.c("void rom(void); void _start(void) { rom(); } void unused(void) { rom(); }", "-g")
    script = "SECTIONS {{ .text 0 : {{ *(.text.*) }} .debug_line 0 : {{ *(.debug_line) }} }} {}"
    size = rv32.ld(code, "--gc-sections -e _start", script=script.format("rom = 2;")).sections[
        ".debug_line"].size
    moving = f"rom = SIZEOF(.debug_line) == {size} ? 0x80000 : 2;"
    assert "moved out of reach" in rv32.ld_error(code, "--gc-sections -e _start",
                                                 script=script.format(moving))
