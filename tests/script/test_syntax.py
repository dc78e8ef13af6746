"""The script language is read as GNU ld reads it."""
import pytest

CODE = """
    .section .text.b,"ax"; .globl b; b: .word 2
    .section .text.a,"ax"; .balign 16; .globl a; a: .word 1
    .data; .globl d; d: .word 3
"""
LAYOUT = "SECTIONS { .text 0x1000 : { *(.text*) } .data : { *(.data) } }\n"


def values(project, *expressions):
    """What both linkers make of each expression."""
    script = LAYOUT + "".join(f"v{i} = {text};\n" for i, text in enumerate(expressions))
    image = project.ld_like_gnu(project.asm(CODE), script=script)
    return [image[f"v{i}"] for i in range(len(expressions))]


def test_numbers_take_radix_and_size_suffixes(rv32):
    numbers = {"010": 8, "0X1f": 31, "$ff": 255, "0ffh": 255, "FFh": 255, "17o": 15, "101b": 5,
               "019d": 19, "0x1b": 27, "4K": 4096, "2m": 2 << 20, "0x10k": 16384}
    assert values(rv32, *numbers) == list(numbers.values())


def test_a_digit_that_does_not_suit_the_base_ends_the_number_with_a_warning(rv32):
    assert values(rv32, "0128", "0128K") == [10, 10240]
    image = rv32.ld(rv32.asm(CODE), script=LAYOUT + "x = 16B;")  # GNU ld 2.44 refuses this one
    assert image["x"] == 1
    assert "'16B' is in base 2, which has no digit 6, so it means 1" in image.stderr


def test_operators_bind_as_in_c(rv32):
    results = {"1+2*3": 7, "1<<2+1": 8, "7-2-1": 4, "1|2&4": 1, "2&2==2": 0, "1<2==1": 1,
               "1||0&&0": 1, "-~1": 2, "!0+1": 2, "8/2/2": 2, "0?1:0?2:3": 3, "256K-8K": 248 << 10}
    assert values(rv32, *results) == list(results.values())


def test_a_symbol_may_look_like_a_number_with_a_suffix(rv32):
    image = rv32.ld(rv32.asm(CODE), script=LAYOUT + "add = 5; sum = add + 1;")
    assert image["sum"] == 6


def test_compound_assignments(rv32):
    script = LAYOUT + "x = 1; x += 7; x -= 2; x *= 4; x /= 2; x <<= 3; x >>= 1; x |= 3; x &= 0x31;"
    assert rv32.ld_like_gnu(rv32.asm(CODE), script=script)["x"] == 0x31


def test_quotes_make_any_text_a_name(rv32):
    image = rv32.ld_like_gnu(rv32.asm(CODE), script="""
        SECTIONS { "my code" 0x100 : { "*"(".text.*") } }
        ENTRY(a) "ALIGN" = 3; "a-b" = "ALIGN" + SIZEOF("my code");
    """)
    assert image["a-b"] == 3 + image.sections["my code"].size


def test_a_comment_does_not_start_inside_a_pattern(rv32):
    code = rv32.asm(CODE, name="lib/code")
    image = rv32.ld_like_gnu(code, script="""
        SECTIONS {
          .first 0x100 : { /* code */ *lib/*.o(.text.a) # to the end of the line }
          }
          .rest : { *(.text*) }
        }
    """)
    assert image.symbols["a"].section == ".first"


def test_blanks_that_gnu_ld_insists_on_are_optional(rv32):
    image = rv32.ld(rv32.asm(CODE), script="""
        MEMORY{rom(rx):ORIGIN=0x400,LENGTH=1K}
        SECTIONS{.text: {first=.;*(.text*).=ALIGN(64);last=.;}>rom}
    """)
    assert (image["first"], image["last"]) == (0x400, 0x440)


@pytest.mark.parametrize("fill, expected", [
    ("0x90", "909090909090"), ("0x123", "012301230123"), ("0x90 + 1", "000000910000"),
    ("0x0102030405060708090a", "010203040506")])
def test_a_plain_hexadecimal_fill_has_its_own_length(rv32, fill, expected):
    image = rv32.ld_like_gnu(rv32.asm(CODE), script=f"""
        SECTIONS {{ .text 0 : {{ *(.text.a) . += 6; }} ={fill} /DISCARD/ : {{ *(.data) }} }}
    """)
    assert image.sections[".text"].data[-6:].hex() == expected


def test_include_works_wherever_a_statement_can_stand(rv32):
    rv32.file("parts/top.ld", "top = 1;")
    rv32.file("parts/memory.ld", "rom : o = 0x2000, l = 4k")
    rv32.file("parts/sections.ld", ".text : { INCLUDE body.ld } > rom")
    rv32.file("parts/body.ld", "*(.text.a) *(.text.b)")
    image = rv32.ld_like_gnu(rv32.asm(CODE), "-Lparts", script="""
        INCLUDE top.ld
        MEMORY { INCLUDE memory.ld }
        SECTIONS { INCLUDE "sections.ld" .data : { *(.data) } > rom }
    """)
    assert (image["top"], image["a"], image["b"] > image["a"]) == (1, 0x2000, True)


def test_constructors_and_versions_mean_nothing_in_a_static_image(rv32):
    code = rv32.asm(CODE)
    script = "SECTIONS { .text 0 : { %s *(.text*) } } %s"
    noisy = rv32.ld(code, script=script % ("CONSTRUCTORS SORT(CONSTRUCTORS)",
                                           "VERSION { V1 { global: a; local: *; }; }"))
    assert noisy.data == rv32.ld(code, script=script % ("", "")).data


def test_overlay_parts_share_an_address_and_load_in_turn(rv32):
    image = rv32.ld_like_gnu(rv32.asm(CODE), "-u __load_stop_two -e a", script="""
        SECTIONS {
          OVERLAY 0x8000 : AT(0x1000) { .one { *(.text.a) } .two { *(.text.b) LONG(1) } }
          .data : { *(.data) }
        }
    """)
    one, two = image.sections[".one"], image.sections[".two"]
    assert (one.address, two.address, two.load_address) == (0x8000, 0x8000, 0x1000 + one.size)
    assert image["__load_stop_two"] == two.load_address + two.size
    assert image["d"] == 0x8000 + max(one.size, two.size)


def test_section_types(rv32):
    image = rv32.ld(rv32.asm(CODE), script="""
        SECTIONS {
          .text (0x800 + 0x800) (NOLOAD) : { *(.text*) }
          .data (READONLY) : { *(.data) }
          .note (TYPE = SHT_NOTE) : { LONG(0) LONG(0) LONG(0) }
          .info (INFO) : { BYTE(1) }
        }
    """)
    sections = image.sections
    assert (sections[".text"].type, sections[".text"].address) == ("NOBITS", 0x1000)
    assert (sections[".data"].flags, sections[".note"].type) == ("A", "NOTE")
    assert "A" not in sections[".info"].flags


def test_scripts_name_inputs_and_libraries(rv32):
    rv32.asm(".globl _start; _start: .word one, two", name="main")
    rv32.archive("libone.a", rv32.asm(".globl one; one: .word 1"))
    rv32.archive("two.a", rv32.asm(".globl two; two: .word 2"))
    image = rv32.ld(script="SEARCH_DIR(.) INPUT(main.o) GROUP(-lone, AS_NEEDED(two.a))" + LAYOUT)
    assert (image.word("one"), image.word("two")) == (1, 2)
