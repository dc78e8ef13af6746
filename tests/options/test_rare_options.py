"""Options that few builds pass, but that change the image when they do."""
import pytest

from core.parts import FIRMWARE, sections, unit
from harness import on

BOUNDED = """
    .globl _start; _start: .word __start_table
    .section table, "a"; entry: .word 1
"""


@pytest.mark.parametrize("option", ["-init", "-fini"])
def test_init_and_fini_name_a_root(rv32, option):
    inputs = [unit(rv32, "main", "_start"), unit(rv32, "named", "named"), unit(rv32, "spare", "x")]
    image = rv32.ld_like_gnu(inputs, "--gc-sections", option, "named", script=FIRMWARE)
    assert "named" in image and "x" not in image


@pytest.mark.parametrize("option", ["-z undefs", "--ignore-unresolved-symbol=missing"])
def test_an_undefined_symbol_can_be_let_through(rv32, option):
    image = rv32.ld(unit(rv32, "main", "_start", "missing"), option, script=FIRMWARE)
    assert image.read("_start", 4) == bytes(4)


def test_only_the_named_symbol_is_let_through(rv32):
    messages = rv32.ld_error(unit(rv32, "main", "_start", "one two"),
                             "--ignore-unresolved-symbol=one")
    assert "`two'" in messages and "`one'" not in messages


def test_start_stop_gc_drops_a_section_that_only_its_bounds_name(rv32):
    code = rv32.asm(BOUNDED + ".weak __start_table")
    assert "entry" in rv32.ld(code, "--gc-sections", script=FIRMWARE)
    assert "entry" not in rv32.ld_like_gnu(code, "--gc-sections -z start-stop-gc", script=FIRMWARE)


def test_a_bound_of_a_dropped_section_is_undefined(rv32):
    messages = rv32.ld_error(rv32.asm(BOUNDED), "--gc-sections -z start-stop-gc", script=FIRMWARE)
    assert "undefined reference to `__start_table'" in messages


@pytest.mark.parametrize("option, name", [("--unique", ".extra"), ("--unique=.text.*", ".text.a")])
def test_unique_keeps_namesakes_apart(rv32, option, name):
    inputs = [sections(rv32, ".text ax 4", ".text.a ax 4", ".extra a 4") for _ in range(2)]
    # GNU ld 2.44 would keep the attributes apart too, and leave the second section blank.
    script = FIRMWARE + "SECTIONS { .riscv.attributes 0 : { *(.riscv.attributes) } }"
    image = rv32.ld_like_gnu(inputs, "-e 0", option, script=script)
    assert [section.name for section in image.section_list].count(name) == 2


@pytest.mark.parametrize("note, option, flags", [
    (None, "", []), ("", "", ["RW"]), ("x", "", ["RWX"]), ("x", "-z noexecstack", ["RW"])])
def test_an_objects_note_asks_for_a_stack_segment(rv32, note, option, flags):
    asking = "" if note is None else f'.section .note.GNU-stack, "{note}", %progbits'
    image = rv32.ld_like_gnu(rv32.asm(f".globl _start; _start: .4byte 0; {asking}"), option)
    assert [s.flags for s in image.segments if s.type == "GNU_STACK"] == flags


def test_the_stack_size_is_recorded(rv32):
    image = rv32.ld(unit(rv32, "main", "_start"), "-z stack-size=0x800")
    assert [s.memory_size for s in image.segments if s.type == "GNU_STACK"] == [0x800]


@on("rv32", "m3", "uno")
def test_output_arch_has_to_suit_the_objects(project):
    code = project.asm("nop")
    for family, name in {"riscv": "riscv:rv32", "arm": "armv7e-m", "avr": "avr:5"}.items():
        script = f"OUTPUT_ARCH({name})"
        if family == project.board.family:
            assert project.ld(code, script=script).sections[".text"].size
        else:
            assert script in project.ld_error(code, script=script)
