"""Mergeable strings and constants."""
from core.parts import FIRMWARE, unit


def strings(project, *lines, width=1, alignment=1):
    """An object with a mergeable string section. Its labels are global or pointed to."""
    header = f'.section .rodata.str{width}.{alignment}, "aMS", @progbits, {width}'
    return project.asm("\n".join([header, *(f".balign {alignment}; {line}" for line in lines)]))


def link(project, *inputs):
    return project.ld(inputs, unit(project, "main", "_start"), script=FIRMWARE)


def test_equal_strings_are_stored_once(rv32):
    image = link(rv32, rv32.c('const char *a = "shared", *b = "first";'),
                 rv32.c('const char *c = "second", *d = "shared";'))
    assert [image.string(image.word(name)) for name in "abcd"] == [
        "shared", "first", "second", "shared"]
    assert image.word("a") == image.word("d")


def test_a_string_that_ends_another_shares_its_tail(rv32):
    image = link(rv32, strings(rv32, 'short: .string "flow"', 'empty: .string ""'),
                 strings(rv32, 'long: .string "overflow"'))
    assert image.sections[".rodata"].data == b"overflow\0"
    assert (image["short"], image["empty"]) == (image["long"] + 4, image["long"] + 8)


def test_a_tail_is_shared_only_where_it_is_aligned(rv32):
    image = link(rv32, strings(rv32, 'long: .string "overflow"', 'fits: .string "flow"',
                               'odd: .string "low"', alignment=4))
    assert image["fits"] == image["long"] + 4
    assert image["odd"] % 4 == 0 and image.string("odd") == "low"


def test_a_string_keeps_its_alignment_when_a_copy_has_less(rv32):
    image = link(rv32, strings(rv32, '.string "ab"', 'loose: .string "text"'),
                 strings(rv32, 'aligned: .string "text"', alignment=8))
    assert image["aligned"] % 8 == 0
    assert image.string("aligned") == image.string("loose") == "text"


def test_wide_strings_end_only_at_a_whole_zero_character(rv32):
    image = link(rv32, strings(rv32, "long: .short 0x41, 0x4200, 0x43, 0", "short: .short 0x43, 0",
                               width=2, alignment=2))
    assert image.read("long", 8) == b"A\0\0BC\0\0\0" and image["short"] == image["long"] + 4


def test_addends_may_point_before_a_string_and_past_its_end(rv32):
    image = link(rv32, strings(rv32, '.string "copy"', '.string "filler"'),
                 strings(rv32, '.string "filler"', '.Ltext: .string "copy"', '.string "after"',
                         ".data; pointers: .word .Ltext, .Ltext - 1, .Ltext + 5, .Ltext + 2"))
    text, before, past, inside = (image.word(image["pointers"] + 4 * i) for i in range(4))
    assert image.string(text) == "copy"
    assert (before, past, inside) == (text - 1, text + 5, text + 2)


def test_a_section_symbols_addend_chooses_the_string(rv32):
    image = link(rv32, strings(rv32, '.string "two"'),
                 strings(rv32, '.string "one"', '.string "two"',
                         ".data; pointer: .word .rodata.str1.1 + 5"))
    assert image.string(image.word("pointer")) == "wo"


def test_equal_constants_are_stored_once(rv32):
    header = '.section .srodata.cst8, "aM", @progbits, 8\n.balign 8\n'
    image = link(rv32, rv32.asm(header + "a: .quad 1; b: .quad 2"),
                 rv32.asm(header + "c: .quad 2; d: .quad 3"))
    assert [image.word(name, 8) for name in "abcd"] == [1, 2, 2, 3]
    assert image.sections[".rodata"].size == 24


def test_constants_with_relocations_are_not_merged(rv32):
    image = link(rv32, rv32.asm("""
        .section .rodata.cst4, "aM", @progbits, 4
        a: .word _start
        b: .word a
    """))
    assert (image.word("a"), image.word("b")) == (image["_start"], image["a"])


def test_strings_merge_only_within_an_output_section(rv32):
    boot = rv32.asm('.section .rodata.str1.1, "aMS", @progbits, 1\nboot: .string "same"',
                    name="boot")
    image = rv32.ld_like_gnu("-e 0", boot, strings(rv32, 'app: .string "same"'), script="""
        SECTIONS { .boot 0x100 : { boot.o(.rodata*) } .app 0x200 : { *(.rodata*) } }""")
    assert (image["boot"], image["app"]) == (0x100, 0x200)


def test_a_string_survives_when_its_first_copy_is_collected(rv32):
    image = rv32.ld("--gc-sections", rv32.c('const char *dead(void) { return "text"; }'),
                    rv32.c('const char *live = "text";'), unit(rv32, "main", "_start", "live"),
                    script=FIRMWARE)
    assert image.string(image.word("live")) == "text"


def test_merged_sections_are_laid_out_as_by_gnu_ld(rv32):
    first = rv32.c('const char *a[] = {"alpha", "beta", "a longer beta", ""}; const int x = 1;'
                   "double f(double v) { return v * 1.25 + 3.3; }", "-O2")
    second = rv32.c('const char *b[] = {"gamma", "alpha", "ta"}; const char y = 2;'
                    "double g(double v) { return v * 3.3; }", "-O2")
    # GNU ld's versions agree on the addresses only if nothing lies between sections that merge.
    rv32.ld_like_gnu(first, second, unit(rv32, "main", "_start __muldf3 __adddf3"), "--no-relax",
                     script="""SECTIONS {
      .text 0x1000 : { *(.text*) }
      .rodata : { *(.rodata*.str1.*) *(.srodata.cst8) *(.rodata* .srodata*) }
      .data : { *(.data* .sdata*) } }""")
