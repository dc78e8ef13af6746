"""NOCROSSREFS and .gnu.warning sections."""
LAYOUT = "SECTIONS { .one 0 : { *(.one) } .two : { *(.two) } .three : { *(.three) } }"
CALLS = """
    .section .one,"ax"; .globl first; first: call second
    .section .two,"ax"; .globl second; second: call third
    .section .three,"ax"; .globl third; third: call third
"""
RISKY = """
    .globl risky; risky: ret
    .section .gnu.warning.risky; .string "risky is dangerous"
"""


def test_nocrossrefs_forbids_references_among_its_sections(rv32):
    message = rv32.ld_error(rv32.asm(CALLS), script=LAYOUT + "NOCROSSREFS(.two .one)")
    assert "prohibited cross reference from .one to `second' in .two" in message
    assert "third" not in message


def test_nocrossrefs_allows_references_to_other_sections(rv32):
    assert "first" in rv32.ld(rv32.asm(CALLS), script=LAYOUT + "NOCROSSREFS(.one .three)")


def test_nocrossrefs_to_works_one_way(rv32):
    code = rv32.asm(CALLS)
    assert "first" in rv32.ld(code, script=LAYOUT + "NOCROSSREFS_TO(.one .two)")
    assert "`second'" in rv32.ld_error(code, script=LAYOUT + "NOCROSSREFS_TO(.two .one)")


def test_an_overlay_can_forbid_references_among_its_parts(rv32):
    script = "SECTIONS { OVERLAY 0 : NOCROSSREFS { .one { *(.one) } .two { *(.two) } } }"
    assert "prohibited cross reference" in rv32.ld_error(rv32.asm(CALLS), script=script)


def test_using_a_symbol_prints_its_warning_once(rv32):
    user = rv32.asm(".globl _start; _start: call risky; call risky", name="user")
    image = rv32.ld(user, rv32.archive("librisky.a", rv32.asm(RISKY)))
    assert image.stderr.count("risky is dangerous") == 1 and "user.o" in image.stderr
    assert ".gnu.warning.risky" not in image.sections


def test_a_use_in_collected_code_prints_no_warning(rv32):
    user = rv32.asm('.globl _start; _start: ret; .section .text.dead,"ax"; call risky')
    assert rv32.ld(user, rv32.asm(RISKY), "--gc-sections").stderr == ""


def test_a_plain_warning_section_warns_of_its_object(rv32):
    code = rv32.asm('.globl _start; _start: ret; .section .gnu.warning; .string "too old"')
    assert "too old" in rv32.ld_error(code, "--fatal-warnings")
