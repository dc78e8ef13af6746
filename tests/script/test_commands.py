"""The less common commands do what they do in GNU ld."""
import pytest

from core.parts import FIRMWARE, MEMORY, sections, unit


@pytest.mark.parametrize("where, order", [
    ("AFTER .rodata", "text rodata extra"), ("BEFORE .rodata", "text extra rodata")])
def test_insert_adds_to_a_later_script(rv32, where, order):
    addition = rv32.file("extra.ld", f"SECTIONS {{ .extra : {{ *(.extra) }} }} INSERT {where};")
    layout = "SECTIONS { . = 0x100; .text : { *(.text) } .rodata : { *(.rodata) } }"
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 4", ".rodata a 4", ".extra a 4"),
                             "-T", addition, script=layout)
    assert sorted(order.split(), key=lambda name: image[f"in_{name}"]) == order.split()


def test_insert_keeps_the_default_script(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 4", ".data aw 4", ".extra aw 4"),
                             script="SECTIONS { .extra : { *(.extra) } } INSERT BEFORE .data;")
    assert image["in_extra"] + 4 == image["in_data"] and "__global_pointer$" in image


def test_insert_names_a_missing_section(rv32):
    assert ".nowhere not found" in rv32.ld_error(rv32.asm("nop"), script="INSERT AFTER .nowhere;")


def test_input_section_flags_choose_among_matches(rv32):
    inputs = sections(rv32, ".s.a aw 4", ".s.b a 4", ".s.c ax 4")
    image = rv32.ld_like_gnu("-e 0", inputs, script="""
        SECTIONS { .plain : { INPUT_SECTION_FLAGS(!SHF_WRITE & !SHF_EXECINSTR) *(.s.*) }
                   .code : { INPUT_SECTION_FLAGS(SHF_EXECINSTR) *(.s.*) } .rest : { *(.s.*) } }""")
    assert [image.symbols[f"in_s_{name}"].section for name in "abc"] == [".rest", ".plain", ".code"]


@pytest.mark.parametrize("flags, address", [("a", 0x8000004), ("aw", 0x20000000)])
def test_only_if_goes_by_whether_any_input_is_writable(rv32, flags, address):
    inputs = sections(rv32, ".text ax 4", ".table.1 a 4", f".table.2 {flags} 4")
    image = rv32.ld_like_gnu("-e 0", inputs, script=MEMORY + """
        SECTIONS { .text : { *(.text) } >flash
                   .table : ONLY_IF_RO { *(.table.*) } >flash
                   .table : ONLY_IF_RW { *(.table.*) } >ram }""")
    assert image["in_table_1"] == address


def test_startup_comes_before_every_other_input(rv32):
    unit(rv32, "first", "_start")
    image = rv32.ld_like_gnu(unit(rv32, "second"), script="STARTUP(first.o)" + FIRMWARE)
    assert image["from_first"] < image["from_second"]


def test_data_commands(rv32):
    image = rv32.ld_like_gnu("-e 0", rv32.asm(""), script="""
        SECTIONS { .d 0x100 : { BYTE(0x101) SHORT(2) LONG(.) QUAD(4) SQUAD(-2) } }""")
    assert image.sections[".d"].data == bytes.fromhex(
        "01 0200 03010000 0400000000000000 feffffffffffffff")


def test_a_script_among_the_inputs_adds_to_the_layout(rv32):
    rom = rv32.file("rom.txt", "PROVIDE(rom_print = 0x4000);")
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "rom_print"), rom, script=FIRMWARE)
    assert image.word("_start") == 0x4000


def test_segment_start_yields_to_the_option(rv32):
    script = 'SECTIONS { . = SEGMENT_START("text-segment", 0x100); .text : { *(.text) } }'
    code = sections(rv32, ".text ax 4")
    assert rv32.ld_like_gnu("-e 0", code, script=script)["in_text"] == 0x100
    assert rv32.ld_like_gnu("-e 0 -Ttext-segment=0x4000", code, script=script)["in_text"] == 0x4000


def test_an_absolute_path_is_not_looked_for_in_library_folders(rv32):
    unit(rv32, "stray", "_start")
    assert "cannot find /stray.o" in rv32.ld_error("-L.", script="INPUT(/stray.o)")
