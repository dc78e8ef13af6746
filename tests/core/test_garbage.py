"""What --gc-sections keeps."""
import pytest

from core.parts import FIRMWARE, MEMORY, sections, unit


def collect(project, *inputs, script=FIRMWARE):
    return project.ld_like_gnu("--gc-sections -e _start", inputs, script=script)


def test_only_what_the_entry_reaches_is_kept(rv32):
    image = collect(rv32, unit(rv32, "main", "_start", "a"), unit(rv32, "a", "a", "b"),
                    unit(rv32, "b", "b"), unit(rv32, "c", "c", "d"), unit(rv32, "d", "d", "c"))
    assert [name for name in "abcd" if name in image] == ["a", "b"]


def test_dead_code_may_refer_to_undefined_symbols(rv32):
    image = collect(rv32, unit(rv32, "main", "_start"), unit(rv32, "dead", "dead", "missing"))
    assert "dead" not in image


def test_kept_sections_are_roots(rv32):
    vectors = rv32.asm('.section .vectors, "a"\n.word handler')
    image = collect(rv32, vectors, unit(rv32, "main", "_start"), unit(rv32, "irq", "handler"))
    assert image.word(0x8000000) == image["handler"]


def test_keep_counts_on_a_second_listing_of_a_pattern(rv32):
    image = collect(rv32, unit(rv32, "main", "_start"), sections(rv32, ".init3 ax 4"),
                    script="SECTIONS { .text 0x100 : { *(.init3) KEEP(*(.init3)) *(.text*) } }")
    assert image["in_init3"] == 0x100


@pytest.mark.parametrize("option, script", [("-u f", ""), ("", "EXTERN(f)")])
def test_symbols_that_options_and_scripts_name_are_roots(rv32, option, script):
    image = collect(rv32, option, unit(rv32, "main", "_start"), unit(rv32, "f", "f"),
                    script=FIRMWARE + script)
    assert "f" in image


@pytest.mark.parametrize("assignment", ["alias = f;", "alias = f + 2;", "b = f; alias = b;"])
def test_a_used_alias_keeps_its_target(rv32, assignment):
    image = rv32.ld("--gc-sections", unit(rv32, "main", "_start", "alias"), unit(rv32, "f", "f"),
                    script=FIRMWARE + assignment)
    assert image.word("_start") & ~3 == image["f"]


def test_provide_keeps_its_target_only_when_it_is_used(rv32):
    script, target = FIRMWARE + "PROVIDE(alias = f);", unit(rv32, "f", "f")
    assert "f" not in collect(rv32, unit(rv32, "idle", "_start"), target, script=script)
    assert "f" in collect(rv32, unit(rv32, "user", "_start", "alias"), target, script=script)


def test_an_overridden_weak_definition_is_dropped(rv32):
    image = collect(rv32, unit(rv32, "main", "_start", "f"), unit(rv32, "weak", "f?"),
                    unit(rv32, "strong", "f"))
    assert "from_weak" not in image


def test_a_start_symbol_keeps_every_section_of_its_name(rv32):
    image = collect(rv32, unit(rv32, "main", "_start", "__start_used"),
                    sections(rv32, "used a 4", "unused a 4"), sections(rv32, "used a 4"))
    assert image.sections["used"].size == 8 and "unused" not in image.sections


def test_the_retain_flag_keeps_a_section(rv32):
    image = collect(rv32, unit(rv32, "main", "_start"), sections(rv32, ".rodata.id aR 4"))
    assert "in_rodata_id" in image


def test_notes_are_kept_without_keep_but_init_arrays_are_not(rv32):
    tables = rv32.asm("""
        .section .init_array, "aw", @init_array
        .word constructor
        .section .note.version, "a", @note
        .word 0, 0, 1
    """)
    image = collect(rv32, unit(rv32, "main", "_start"), tables, unit(rv32, "c", "constructor"))
    assert "constructor" not in image and ".note.version" in image.sections


def test_a_group_lives_or_dies_as_one(rv32):
    groups = rv32.asm("\n".join(f"""
        .section .text.{name}, "axG", @progbits, {name}, comdat
        .globl {name}
        {name}: .word 0
        .section .rodata.{name}, "aG", @progbits, {name}, comdat
        {name}_table: .word 0""" for name in ("live", "dead")))
    image = collect(rv32, unit(rv32, "main", "_start", "live"), groups)
    assert "live_table" in image and "dead_table" not in image


def test_a_link_order_section_follows_the_code_that_it_describes(rv32):
    described = rv32.asm("\n".join(f"""
        .section .text.{name}, "ax"
        .globl {name}
        {name}: .word 0
        .section .marks, "ao", @progbits, {name}
        .word {name}""" for name in ("live", "dead")))
    image = collect(rv32, unit(rv32, "main", "_start", "live"), described)
    assert "dead" not in image and image.sections[".marks"].size == 4


def test_unused_common_symbols_go(rv32):
    image = collect(rv32, unit(rv32, "main", "_start"), rv32.asm(".comm unused, 400, 4"))
    assert ".bss" not in image.sections


def test_debug_information_keeps_nothing_alive(rv32):
    source = rv32.c("void _start(void) {} int dead(void) { return 1; } int unused = 2;", "-g")
    image = collect(rv32, source)
    assert "dead" not in image and "unused" not in image and ".debug_info" in image.sections


def test_a_symbol_in_an_emptied_section_keeps_its_address(rv32):
    image = collect(rv32, unit(rv32, "main", "_start", "begin end"),
                    sections(rv32, ".data aw 4 16"), script=MEMORY + """SECTIONS {
                        .text : { *(.text*) } >flash
                        .data : { begin = .; *(.data) end = .; } >ram AT>flash
                    }""")
    assert image["begin"] == image["end"] == 0x20000000


@pytest.mark.parametrize("rule, stays", [
    ("", False), (".eh_frame : { *(.eh_frame) }", False),
    (".eh_frame : { KEEP(*(.eh_frame)) }", True)])
def test_unwind_tables_stay_only_under_keep(rv32, rule, stays):
    code = rv32.asm(".globl _start; _start: .cfi_startproc; ret; .cfi_endproc")
    image = rv32.ld_like_gnu(code, "--gc-sections -e _start",
                             script=f"SECTIONS {{ .text : {{ *(.text) }} {rule} }}")
    assert (".eh_frame" in image.sections) == stays


@pytest.mark.parametrize("options", ["", "-Oz"])
@pytest.mark.parametrize("flags, pattern", [("ao", "KEEP(*(.hooks))"), ("aoR", "*(.hooks)")])
def test_a_table_in_link_order_may_be_kept(rv32, flags, pattern, options):
    hook = rv32.asm(f""".section .text.hook, "ax"; hook: ret
                        .section .hooks, "{flags}", %progbits, hook; entry: .word hook""")
    image = rv32.ld("--gc-sections -e _start", unit(rv32, "main", "_start"), hook, options,
                    script=f"SECTIONS {{ .text 0x100 : {{ *(.text*) }} .hooks : {{ {pattern} }} }}")
    assert image.word("entry") == image["hook"]


@pytest.mark.parametrize("options", ["", "-Os"])
def test_a_table_in_link_order_that_is_used_keeps_its_section(rv32, options):
    code = rv32.asm(""".section .text.hook, "ax"; .type hook, @function; hook: ret; .size hook, 2
                       .section .hooks, "ao", %progbits, hook; entry: .word 1234
                       .text; .globl _start; _start: la a0, entry; ret""")
    image = rv32.ld("--gc-sections -e _start", code, options,
                    script="SECTIONS { .text 0x100 : { *(.text*) } .hooks : { *(.hooks) } }")
    assert image.word("entry") == 1234


def test_a_loaded_table_without_flags_may_not_name_discarded_code(rv32):
    table = rv32.asm(".section .table; .word gone; .text; nop")
    script = "SECTIONS { /DISCARD/ : { *(.text.gone) } .text : { *(.table) *(.text) } }"
    assert "discarded section" in rv32.ld_error("-e 0", table, unit(rv32, "gone", "gone"),
                                                script=script)
