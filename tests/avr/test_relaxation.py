import pytest

from avr.helpers import destination, relaxed
from harness import Image


def test_near_calls_and_jumps_shrink_with_their_symbol(uno):
    image = relaxed(uno, "f: call g\n jmp g\n .size f, . - f\n g: sleep")
    assert image.mnemonics("f") == ["rcall", "rjmp"]
    assert image.symbols["f"].size == 4 == destination(image, 0) == destination(image, 2)


def test_nothing_shrinks_unless_asked(uno):
    assert uno.ld_like_gnu(uno.asm("f: call f\n ret")).mnemonics("f") == ["call", "ret"]


@pytest.mark.parametrize("gap, forward, backward", [
    (4090, "rcall", "rjmp"), (4092, "rcall", "rjmp"), (4094, "rcall", "jmp"),
    (4096, "call", "jmp")])
def test_the_short_forms_are_used_up_to_their_limits(uno, gap, forward, backward):
    image = relaxed(uno, f"f: call g\n gap: .space {gap}\n g: jmp f")
    assert image.mnemonics("f") + image.mnemonics("g") == [forward, backward]
    assert (destination(image, 0), destination(image, image["g"])) == (image["g"], 0)


@pytest.mark.parametrize("body, expected", [
    ("nop\n call g\n ret", "nop rjmp"),
    ("nop\n rcall g\n ret", "nop rjmp"),
    ("nop\n jmp g\n ret", "nop rjmp"),
    ("nop\n call far\n ret", "nop jmp"),
    ("nop\n call g\n reti", "nop rcall reti"),
    ("nop\n rcall 1f\n 1: ret", "nop rcall ret"),
    ("breq 1f\n call g\n 1: ret", "breq rjmp ret"),
    ("nop\n call g\n 1: ret\n .data\n .word gs(1b)\n .text", "nop rjmp ret"),
    *((f"{skip}\n call g\n ret", f"{skip[:4]} rjmp ret")
      for skip in ("cpse r0, r1", "sbrc r0, 1", "sbrs r0, 1", "sbic 1, 1", "sbis 1, 1"))])
def test_a_ret_goes_only_when_nothing_reaches_it(uno, body, expected):
    image = relaxed(uno, f"f: {body}\n .size f, . - f\n g: sleep", "--defsym=far=0x4000")
    assert image.mnemonics("f") == expected.split()


def test_a_ret_that_another_object_names_stays(uno):
    first = uno.asm(".global f\n f: nop\n call g\n ret\n .size f, . - f\n g: sleep")
    image = uno.ld(first, uno.asm("user: jmp f + 6"), "--relax")
    assert image.mnemonics("f") == ["nop", "rjmp", "ret"]
    assert destination(image, image["user"]) == 4


def test_call_ret_replacement_can_be_turned_off(uno):
    image = relaxed(uno, "f: nop\n call g\n ret\n g: sleep", "--no-call-ret-replacement")
    assert image.mnemonics("f") == ["nop", "rcall", "ret"]


def test_debug_information_does_not_keep_a_ret(uno):
    source = "void g(void);\nvoid f(void) {\n__asm__(\"nop\");\ng();\n}"
    images = [uno.ld(uno.c(source, "-fno-optimize-sibling-calls", debug), "--relax --defsym=g=0")
              for debug in ("-g0", "-g", "-gdwarf-2")]
    assert [image.mnemonics("f") for image in images] == [["nop", "rjmp"]] * 3


@pytest.mark.parametrize("section", [".vectors", ".jumptables", ".text"])
def test_a_table_of_jumps_keeps_its_stride(uno, section):
    image = relaxed(uno, f'.section {section}, "ax"\n table: jmp a\n jmp b\n jmp a\n'
                         '.section .text.a, "ax"\n a: nop\n b: nop')
    assert [destination(image, image["table"] + at) for at in (0, 4, 8)] == \
        [image[name] for name in "aba"]


def test_a_ret_in_a_table_of_short_jumps_stays(uno):
    image = relaxed(uno, "f: ijmp\n rjmp g\n ret\n rjmp g\n g: sleep")
    assert image.mnemonics("f") == ["ijmp", "rjmp", "ret", "rjmp"]


def test_an_object_without_the_link_relax_flag_is_left_alone(uno):
    unit = uno.asm("f: nop\n call f\n ret", "-Wa,-mno-link-relax")
    assert uno.ld(unit, "--relax").mnemonics("f") == ["nop", "call", "ret"]


def test_a_branch_without_a_relocation_keeps_its_span(uno):
    image = relaxed(uno, "f: .word 0xf011 ; breq .+4\n call g\n call g\n g: sleep")
    assert image.mnemonics("f") == ["breq", "call", "rcall"]


def test_differences_follow_the_code(uno):
    image = relaxed(uno, """
        a: call b
        .space 200
        call a
        b: nop
        .data
        spans: .byte b - a, 0
        .word b - a, a - b
        .long b - a
    """)
    assert image.read("spans", 10).hex(" ", 2) == "cc00 cc00 34ff cc00 0000"


def test_alignment_and_org_are_kept(uno):
    image = relaxed(uno, """
        call a
        call a
        .p2align 3
        a: call b
        call b
        call b
        call b
        .p2align 3
        b: call a
        .org 0x20, 0xaa
        c: nop
    """)
    assert (image["a"], image["b"], image["c"]) == (8, 16, 0x20)
    assert image.read(4, 4) == bytes(4) and image.read(0x1e, 2) == b"\xaa\xaa"
    assert ".avr.prop" not in image.sections


@pytest.mark.parametrize("contents", ["2, 0, 0, 0", "1, 0, 1, 0", "1, 0, 1, 0\n .long f\n .byte 9",
                                      "1, 0, 1, 0\n .long f + 99\n .byte 0"])
def test_corrupt_properties_are_refused(uno, contents):
    unit = uno.asm(f"f: call f\n .section .avr.prop\n .byte {contents}")
    assert ".avr.prop is corrupt" in uno.ld_error(unit, "--relax")


def wrapped(project, source: str, flash: str, target: int) -> Image:
    return relaxed(project, source, f"--pmem-wrap-around={flash} --defsym=far={target}")


def test_a_wrapped_jump_of_half_the_flash_is_short(uno):
    assert wrapped(uno, "f: jmp far", "8k", 4098).word("f", 2) == 0xc800


@pytest.mark.parametrize("target, mnemonic", [(16384 - 4094, "rjmp"), (16384 - 4096, "jmp")])
def test_a_wrapped_jump_is_short_up_to_its_limit(uno, target, mnemonic):
    image = wrapped(uno, "f: jmp far", "16k", target)
    assert image.mnemonics("f") == [mnemonic]
    assert destination(image, 0) % 16384 == target


def test_a_wrapped_jump_that_shrinking_lengthens_stays_long(uno):
    source = "f: jmp g\n h: .rept 1000\n call .\n nop\n .endr\n .space 7000\n g: nop"
    image = relaxed(uno, source, "--pmem-wrap-around=16k")
    assert image["g"] < 16384 - 4094 < image["g"] + 2000
    assert image.mnemonics("f") == ["jmp"] and destination(image, 0) == image["g"]


def test_a_jump_that_reaches_only_once_it_is_short_is_shortened(uno):
    image = relaxed(uno, "start: jmp far\n .space 4094\n far: ret")
    assert destination(image, image["start"]) == image["far"] == image["start"] + 4096


@pytest.mark.parametrize("addend", [-2, -4, 6])
def test_a_distance_from_a_table_among_code_stays_as_it_is(uno, addend):
    code = uno.asm("nop\n jmp after\n .global table\n table: .byte 1, 2\n jmp after\n nop\n after:")
    image = uno.ld(uno.asm(f".word table + {addend}"), code, "--relax")
    assert image.word(0, 2) == image["table"] + addend


def test_a_table_without_flags_keeps_the_return_that_it_names(uno):
    code = uno.asm(".section .table\n .word gs(stub)\n .text\n nop\n call g\n stub: ret\n g: sleep")
    uno.ld_like_gnu(code, "--relax", script="SECTIONS { .text 0 : { *(.table) *(.text) } }")
