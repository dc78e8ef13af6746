"""How several scripts make one. core/test_random_links.py tries random mixtures."""
from harness import on

CODE = """
.text
.globl _start, reset
_start: .4byte 0
reset: .4byte 0
.data
.4byte 1
.section .table, "aw"
.4byte 2
.section .bss, "aw", %nobits
.space 64
"""
MAIN = """
    ENTRY(reset)
    SECTIONS {
      .text 0x1000 : { *(.text*) }
      .data 0x2000 : { *(.data*) }
      .bss : { __bss_start__ = .; *(.bss*) __bss_end__ = .; }
    }"""
TABLE = "SECTIONS { .table : { KEEP(*(.table)) } } INSERT AFTER .data;\n"


@on("rv32", "m4", "uno")
def test_an_include_after_insert_is_the_main_script(project):
    project.file("family.ld", MAIN)
    image = project.ld(project.asm(CODE), script=TABLE + "INCLUDE family.ld")
    assert (image["__bss_start__"], image["__bss_end__"]) == (0x2008, 0x2048)
    assert image.entry == image["reset"]


@on("rv32", "m4", "uno")
def test_an_input_script_with_insert_brings_no_default_script(project):
    table = project.file("table.ld", TABLE)
    assert ".data not found for insert" in project.ld_error(project.asm(CODE), table, script=MAIN)


def test_a_main_script_cannot_be_read_twice(rv32):
    code, script = rv32.asm(CODE), rv32.file("main.ld", MAIN)
    for again in ("-T main.ld", "main.ld", ["-T", rv32.file("outer.ld", "INCLUDE main.ld")]):
        assert "'main.ld' appears multiple times" in rv32.ld_error(code, "-T", script, again)


def test_an_insert_moves_nothing_from_outside_its_group(m4):
    code, main, table = m4.asm(CODE), m4.file("main.ld", MAIN), m4.file("table.ld", TABLE)
    first = m4.file("first.ld", "SECTIONS { .first : { LONG(1) } }")
    image = m4.ld_like_gnu(code, "-T", first, "--start-group -T", table, "--end-group -T", main,
                           ignore="segments")
    assert (image.sections[".first"].address, image.sections[".table"].address) == (0, 0x2004)


def test_an_ordering_file_goes_before_the_first_pattern(rv32):
    code = rv32.asm("\n".join(f'.section .text.{n}, "ax"; {n}: .4byte 0' for n in "abcd"))
    order = rv32.file("order", ".text : { *(.text.c) }\n.text : { *(.text.b) cold = .; }")
    image = rv32.ld(code, "--section-ordering-file", order,
                    script="SECTIONS { .text 0 : { first = .; *(.text.*) } }")
    assert [image[name] for name in ("first", "c", "b", "cold", "a", "d")] == [0, 0, 4, 8, 8, 12]
    image = rv32.ld(code, "--section-ordering-file", order)
    assert image["c"] < image["b"] < image["a"]
    assert "order:1:1: the linker script has no output section `.text'" in rv32.ld_error(
        code, "--section-ordering-file", order, script="SECTIONS { .code : { *(.text.*) } }")
