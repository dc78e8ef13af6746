"""Run addresses, load addresses and the location counter."""
import pytest

from core.parts import FIRMWARE, MEMORY, sections, unit

FLASH, RAM = 0x8000000, 0x20000000


def lay_out(project, inputs, body, *options, before=MEMORY):
    return project.ld_like_gnu("-e 0", sections(project, *inputs), options,
                               script=f"{before}\nSECTIONS {{ {body} }}")


def test_a_number_assigned_to_dot_in_a_section_is_an_offset(rv32):
    image = lay_out(rv32, [".a a 4", ".b a 4"], ".text : { *(.a) . = 0x400; *(.b) } >flash")
    assert image["in_b"] == FLASH + 0x400


def test_an_absolute_address_assigned_to_dot_is_an_address(rv32):
    image = lay_out(rv32, [".a a 4", ".b a 4"],
                    ".text : { *(.a) . = ABSOLUTE(ORIGIN(flash) + 0x80); *(.b) } >flash")
    assert image["in_b"] == FLASH + 0x80


def test_a_number_assigned_to_a_symbol_in_a_section_is_an_offset(rv32):
    image = lay_out(rv32, [".a a 4"], ".text : { *(.a) inside = 8; fixed = ABSOLUTE(8); } >flash")
    assert (image["inside"], image["fixed"]) == (FLASH + 8, 8)


def test_dot_cannot_move_backwards_in_a_section(rv32):
    error = rv32.ld_error(sections(rv32, ".a a 16"),
                          script="SECTIONS { .text : { *(.a)\n . = 8; } }")
    assert "backwards" in error and "script.ld:2" in error


def test_a_section_without_at_inherits_the_load_offset(rv32):
    image = lay_out(rv32, [".text ax 8", ".data aw 4", ".more aw 4 16"],
                    ".text : { *(.text) } >flash  .data : { *(.data) } >ram AT>flash"
                    "  .more : { *(.more) } >ram")
    assert image.sections[".more"].load_address > image.sections[".data"].load_address == FLASH + 8
    assert image.sections[".more"].load_address < FLASH + 0x40


def test_align_with_input_keeps_the_load_offset(rv32):
    image = lay_out(rv32, [".text ax 4", ".data aw 1", ".more aw 4 16"],
                    ".text : { *(.text) } >flash  .data : { *(.data) } >ram AT>flash"
                    "  .more : ALIGN_WITH_INPUT { *(.more) } >ram AT>flash")
    assert image.sections[".more"].load_address == FLASH + 4 + 16


@pytest.mark.parametrize("header, load", [(".data ALIGN(64) :", 4), (".data : ALIGN(64)", 64)])
def test_only_align_after_the_colon_aligns_the_load_address(rv32, header, load):
    image = lay_out(rv32, [".text ax 4", ".first awb 4", ".data aw 4"],
                    ".text : { *(.text) } >flash  .first : { *(.first) } >ram"
                    f"  {header} {{ *(.data) }} >ram AT>flash")
    data = image.sections[".data"]
    assert (data.address, data.load_address) == (RAM + 64, FLASH + load)


@pytest.mark.parametrize("header", [".empty ALIGN(256) :", ".empty : ALIGN(256)", ".empty 0x400 :"])
def test_an_empty_section_moves_nothing(rv32, header):
    image = lay_out(rv32, [".a a 4", ".b a 4"], f".a 0x100 : {{ *(.a) }} {header} {{ *(.none) }}"
                    " .b : { *(.b) }", before="")
    assert image["in_b"] == 0x104 and ".empty" not in image.sections


def test_noload_takes_initialised_input_quietly_and_no_flash(rv32):
    image = lay_out(rv32, [".text ax 4", ".keep aw 1000", ".data aw 4"],
                    ".text : { *(.text) } >flash  .keep (NOLOAD) : { *(.keep) } >ram AT>flash"
                    "  .data : { *(.data) } >ram AT>flash")
    assert image.flash_size == 8 and image.sections[".keep"].type == "NOBITS" and not image.stderr


def test_zeroed_input_before_data_in_one_section_is_stored(rv32):
    image = lay_out(rv32, [".z awb 8", ".d aw 2"], ".data : { *(.z) *(.d) } >ram AT>flash")
    assert image.sections[".data"].data == bytes(8) + b"\2\2"


def test_moving_dot_alone_reserves_memory(rv32):
    image = lay_out(rv32, [".text ax 4"],
                    ".text : { *(.text) } >flash  .stack : { . += 0x400; top = .; } >ram")
    assert image["top"] == RAM + 0x400 and image.flash_size == 4


def test_gaps_take_the_fill_pattern(rv32):
    image = lay_out(rv32, [".a a 1", ".b a 1 4"],
                    ".text : { *(.a) *(.b) FILL(0x1234); . += 3; LONG(7) } >flash =0xff")
    assert image.sections[".text"].data == bytes.fromhex("01ffffff 02123412 07000000")


def test_subalign_overrides_the_inputs_alignment(rv32):
    image = lay_out(rv32, [".a a 1", ".b a 1"], ".text : SUBALIGN(16) { *(.a) *(.b) } >flash")
    assert image["in_b"] == FLASH + 16


def test_a_section_without_a_region_goes_where_its_attributes_fit(rv32):
    image = lay_out(rv32, [".data aw 4", ".text ax 4"], ".data : { *(.data) } .text : { *(.text) }",
                    before="MEMORY { flash (rxi!w) : o = 0x8000000, l = 1K"
                           "  ram (w!rx) : o = 0x20000000, l = 1K }")
    assert (image["in_text"], image["in_data"]) == (FLASH, RAM)


def test_regions_take_their_bounds_from_objects_symbols(rv32):
    bounds = rv32.asm(".weak START, SIZE; .set START, 0x4000; .set SIZE, 8")
    script = ("MEMORY { text : ORIGIN = START, LENGTH = DEFINED(SIZE) ? SIZE : 1K }"
              "SECTIONS { .text : { *(.text) } >text }")
    image = rv32.ld_like_gnu("-e 0", bounds, sections(rv32, ".text ax 8"), script=script)
    assert image["in_text"] == 0x4000
    assert "overflowed by 4 bytes" in rv32.ld_error(bounds, sections(rv32, ".text ax 12"),
                                                    script=script)


def test_regions_take_their_bounds_from_a_later_defsym(rv32):
    script = rv32.file("board.ld", """
        MEMORY { rom : ORIGIN = DEFINED(base) ? base : 0, LENGTH = size }
        SECTIONS { .text : { *(.text) } >rom  last = ORIGIN(rom) + LENGTH(rom); }""")
    image = rv32.ld_like_gnu("-e 0 -T", script, "--defsym=base=0x2000 --defsym=size=256K-8K",
                             sections(rv32, ".text ax 4"))
    assert (image["in_text"], image["last"]) == (0x2000, 0x40000)


def test_a_region_may_be_used_before_it_is_declared(rv32):
    image = lay_out(rv32, [".text ax 4"], ".text : { *(.text) } >flash",
                    before="top = ORIGIN(ram) + LENGTH(ram);" + MEMORY)
    assert image["top"] == RAM + 0x4000


def test_an_alias_shares_its_regions_counter(rv32):
    image = lay_out(rv32, [".a a 4", ".b a 4"], ".a : { *(.a) } >flash .b : { *(.b) } >code",
                    before=MEMORY + 'REGION_ALIAS("code", flash)')
    assert image["in_b"] == FLASH + 4


def test_expressions_may_look_ahead(rv32):
    image = lay_out(rv32, [".text ax 4", ".data aw 12 4"],
                    ".head : { LONG(LOADADDR(.data)) LONG(SIZEOF(.data)) LONG(ALIGNOF(.data))"
                    "  LONG(end) } >flash  .text : { *(.text) } >flash"
                    "  .data : { *(.data) end = .; } >ram AT>flash")
    assert [image.word(FLASH + at) for at in range(0, 16, 4)] == [FLASH + 20, 12, 4, RAM + 12]


def test_a_region_can_be_sized_to_a_power_of_two(rv32):
    image = lay_out(rv32, [".a a 40", ".b a 1"],
                    ".a : { *(.a) } >flash  size = 1 << LOG2CEIL(MAX(SIZEOF(.a), 32));"
                    "  .b ALIGN(ADDR(.a) + SIZEOF(.a), size) : { *(.b) } >flash")
    assert image["in_b"] == FLASH + 64


def test_an_unused_provide_raises_no_error(rv32):
    image = lay_out(rv32, [".text ax 4"], ".text : { *(.text) } >flash PROVIDE(unused = missing);")
    assert "unused" not in image


def test_an_address_expression_uses_a_provided_symbol(rv32):
    image = lay_out(rv32, [".text ax 4"], ".text base : { *(.text) }",
                    before="PROVIDE(base = 0x1040);")
    assert image["in_text"] == 0x1040


def test_the_load_image_of_data_counts_against_flash(rv32):
    error = rv32.ld_error(sections(rv32, ".text ax 65532", ".data aw 12"), script=FIRMWARE)
    assert "flash" in error and ".data" in error and "overflowed by 8 bytes" in error


def test_a_region_may_be_filled_exactly(rv32):
    image = rv32.ld(sections(rv32, ".text ax 65532", ".data aw 4", ".bss awb 16380"),
                    script=FIRMWARE)
    assert image.flash_size == 65536


def test_overflow_and_assertions_are_judged_after_relaxation(rv32):
    calls = rv32.asm(".globl _start\n_start: .rept 8; call _start; .endr")
    script = """MEMORY { rom : ORIGIN = 0x100, LENGTH = 16 }
                SECTIONS { .text : { *(.text) } >rom  ASSERT(SIZEOF(.text) <= 16, "too big") }"""
    assert rv32.ld(calls, script=script).flash_size == 16
    error = rv32.ld_error(calls, "--no-relax", script=script)
    assert "too big" in error and "overflowed by 48 bytes" in error


@pytest.mark.parametrize("second", [".b 0x108 :", ".b 0x200 : AT(0x108)", ".b 0x108 : AT(0x200)"])
def test_overlapping_sections_are_refused(rv32, second):
    error = rv32.ld_error(sections(rv32, ".a a 16", ".b a 16"),
                          script=f"SECTIONS {{ .a 0x100 : {{ *(.a) }} {second} {{ *(.b) }} }}")
    assert "overlaps" in error and ".a" in error and ".b" in error


def test_a_section_outside_its_region_is_refused(rv32):
    error = rv32.ld_error(sections(rv32, ".a a 4"),
                          script=MEMORY + "SECTIONS { .a 0x100 : { *(.a) } >flash }")
    assert ".a" in error and "flash" in error


def test_a_section_past_the_end_of_the_address_space_is_refused(rv32):
    assert ".a" in rv32.ld_error(sections(rv32, ".a a 32"),
                                 script="SECTIONS { .a 0xfffffff0 : { *(.a) } }")


def test_a_second_link_with_new_table_contents_moves_nothing(rv32):
    code = [unit(rv32, "main", "_start", "table other"), unit(rv32, "other", "other")]
    first, second = (rv32.ld(code, rv32.asm(f".section .rodata; .globl table; table: .word {to}"),
                             "--gc-sections", script=FIRMWARE) for to in ("0", "other"))
    assert first.symbols == second.symbols and second.word("table") == second["other"]


def test_an_alias_cannot_name_two_regions(rv32):
    error = rv32.ld_error(sections(rv32, ".text ax 4"), script=MEMORY + """
        REGION_ALIAS("code", flash)
        REGION_ALIAS("code", ram)""")
    assert "script.ld:8" in error and "code" in error


def test_a_section_in_no_region_gets_a_warning(rv32):
    image = lay_out(rv32, [".text ax 4"], ". = 0x400; .text : { *(.text) }",
                    before="MEMORY { rom : ORIGIN = 0x400, LENGTH = 1K }")
    assert image["in_text"] == 0x400 and "no memory region" in image.stderr


def test_the_address_of_an_absent_section_does_not_reach_later_symbols(rv32):
    image = lay_out(rv32, [".text ax 4"], ".text : { *(.text) } .none ALIGN(64) : { *(.none) }"
                    " end = .;", before="")
    assert image["end"] == 4


def test_a_copy_section_with_contents_uses_up_its_region(rv32):
    image = lay_out(rv32, [".text ax 4", ".heap aw 32", ".stack aw 8"], """
        .text : { *(.text) } >flash
        .heap (COPY) : { *(.heap) } >ram
        .stack (COPY) : { *(.stack) } >ram""")
    assert image["in_stack"] == image["in_heap"] + 32
