"""The script words of GNU ld 2.41 and later. The expected values are those of GNU ld 2.44."""
import pytest


def contents(project, body, *arguments):
    script = f"SECTIONS {{ .out 0 : {{ {body} }} /DISCARD/ : {{ *(*) }} }}"
    image = project.ld(arguments, script=script)
    if project.board.gnu_ld_version >= (2, 44) and "LINKER_VERSION" not in body:
        theirs = project.ld(arguments, script=script, gnu=True)
        assert theirs.sections[".out"].data == image.sections[".out"].data
    return image.sections[".out"].data


@pytest.mark.parametrize("pattern, order", [
    ("REVERSE(.x.*)", [2, 10, 1]),
    ("REVERSE(SORT_BY_NAME(.x.*))", [2, 10, 1]),
    ("SORT_BY_NAME(REVERSE(.x.*))", [2, 10, 1]),
    ("SORT_BY_ALIGNMENT(SORT_BY_NAME(REVERSE(.x.*)))", [2, 10, 1]),
    ("REVERSE(SORT_BY_INIT_PRIORITY(.x.*))", [10, 2, 1]),
    ("SORT_BY_INIT_PRIORITY(REVERSE(EXCLUDE_FILE(none.o) .x.*))", [10, 2, 1]),
    ("SORT_NONE(REVERSE(.x.*))", [1, 2, 10])])
def test_reverse_turns_a_sort_round(rv32, pattern, order):
    parts = rv32.asm("\n".join(f'.section .x.{n}, "a"; .byte {n}' for n in (1, 2, 10)))
    assert list(contents(rv32, f"*({pattern})", parts)) == order


@pytest.mark.parametrize("files", ["REVERSE(*)", "REVERSE(SORT(*))", "SORT(REVERSE(*))"])
def test_reverse_sorts_files_too(rv32, files):
    objects = [rv32.asm(f'.section .x, "a"; .ascii "{name}"', name=name) for name in "bac"]
    assert contents(rv32, f"{files}(.x)", objects) == b"cba"


def test_asciz_stores_a_string_with_its_escapes(rv32):
    assert contents(rv32, r'ASCIZ "v1 \n\t\101\0777\q"; ASCIZ "" ASCIZ word',
                    rv32.asm("nop")) == b"v1 \n\tA?7q\0\0word\0"


def test_linker_version_stores_nothing_unless_it_is_enabled(rv32):
    code = rv32.asm("nop")
    assert contents(rv32, "BYTE(1) LINKER_VERSION;", code) == b"\1"
    assert contents(rv32, "LINKER_VERSION", code, "--enable-linker-version").startswith(b"Whittle ")


def test_next_section_is_the_next_that_is_used(rv32):
    code = rv32.asm('nop; .section .b, "a"; .balign 64; .fill 5')
    image = rv32.ld(code, script="""
        SECTIONS {
          .text 0 : { *(.text) }
          size = SIZEOF(NEXT_SECTION);
          . = ALIGN(ALIGNOF(NEXT_SECTION));
          start = .;
          .unused : { *(.unused) }
          .b : { *(.b) }
          /DISCARD/ : { *(*) }
          last = ALIGNOF(NEXT_SECTION);
        }""")
    assert (image["size"], image["start"], image["last"]) == (5, 64, 1)


def test_subalign_also_lowers_the_alignment_of_its_output_section(rv32):
    code = rv32.asm('.byte 1; .section .a, "a"; .balign 64; .byte 2; .section .b, "a"; .byte 3')
    image = rv32.ld(code, script="""
        SECTIONS { .text 0 : { *(.text) }
                   .a : SUBALIGN(4) { *(.a) }
                   .b : ALIGN(32) SUBALIGN(4) { *(.b) } }""")
    assert (image.sections[".a"].address, image.sections[".b"].address) == (4, 32)
