import re

import pytest

from avr.helpers import ATMEGA8, ATTINY10
from harness import on

VALUES = "--defsym=wide=0x12345678 --defsym=code=0x1abce --defsym=small=0x2b --defsym=port=0x15"


def test_every_relocation_matches_gnu_ld(uno):
    operators = [f"{part}({sign}({name}))" for sign in ("", "-") for name, parts in
                 (("wide", "lo8 hi8 hh8 hhi8"), ("code", "pm_lo8 pm_hi8 pm_hh8"))
                 for part in parts.split()]
    unit = uno.asm("".join(f"ldi r16, {operator}\n" for operator in operators) + """
        start: ldi r17, lo8(gs(code))
        ldi r17, hi8(gs(code))
        ldi r18, small
        ldd r0, Y + small
        adiw r24, small
        in r0, small
        sbi port, 1
        lds r0, wide
        breq start
        rcall end
        call code
        end: .data
        .word wide, pm(code), gs(code), end - start
        .long wide, end - start
        .byte small, lo8(wide), hi8(wide), hlo8(wide), end - start, 0
    """)
    assert len(set(re.findall(r"R_AVR_\w+", uno.tool("readelf", "-rW", unit)))) == 34
    uno.ld_like_gnu(unit, VALUES)


def test_a_data_word_can_be_relative_to_itself(uno):
    unit = uno.asm("nop\nhere: .long code - .")
    assert uno.ld(unit, VALUES).word("here") == 0x1abce - 2


@on(ATTINY10)
def test_the_reduced_core_addresses_ram_in_one_word(project):
    unit = project.asm("lds r16, low\nsts high, r17")
    project.ld_like_gnu(unit, "--defsym=low=0x800055 --defsym=high=0x8000aa")
    assert "out of range" in project.ld_error(unit, "--defsym=low=0x40 --defsym=high=0x8000c0")


@pytest.mark.parametrize("instruction, fits, too_far", [
    ("breq x", 128, 130), ("rjmp x", 4096, 4098), ("call x", 0x7ffffe, 0x800000),
    ("ldi r16, x", 255, 256), ("ldi r16, x", -128, -129), ("ldd r0, Z + x", 63, 64),
    ("sbiw r24, x", 63, 64), ("out x, r0", 63, 64), ("cbi x, 0", 31, 32), (".byte x", 255, 256)])
def test_a_value_past_its_field_is_refused(uno, instruction, fits, too_far):
    unit = uno.asm(instruction)
    uno.ld_like_gnu(unit, f"--defsym=x={fits}", ignore="symbols")
    assert "against `x' is out of range" in uno.ld_error(unit, f"--defsym=x={too_far}")


@pytest.mark.parametrize("instruction", ["breq x", "rjmp x", "call x", ".word gs(x)",
                                         "ldi r16, pm_lo8(x)"])
def test_an_odd_code_address_is_refused(uno, instruction):
    assert "misaligned" in uno.ld_error(uno.asm(instruction), "--defsym=x=9")


@on(ATMEGA8)
def test_rjmp_reaches_all_of_an_8_kib_device(project):
    project.ld_like_gnu(project.asm("start: rjmp end\n.space 8000\nend: rjmp start"))


def test_old_code_does_not_wrap_on_a_larger_device(uno):
    uno.tool("as", "-mmcu=avr2 -o a.o", uno.file("a.s", "rjmp end\n.space 8000\nend: nop\n"))
    assert "out of range" in uno.ld_error("a.o")
