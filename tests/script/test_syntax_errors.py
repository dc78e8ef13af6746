"""A bad script is refused with its place and the cause."""
import random

import pytest

from harness.tools import WHITTLE


def refusal(project, script):
    return project.ld_error(project.asm("nop"), script=script)


def test_an_error_shows_the_line_with_a_caret(rv32):
    assert refusal(rv32, "SECTIONS {\n  .text : { x = 1 + ; }\n}").endswith(
        "script.ld:2:21: expected an expression, found ';'\n"
        "    .text : { x = 1 + ; }\n"
        "                      ^\n")


@pytest.mark.parametrize("script, message", [
    ("SECTIONS { .text : { *(.text) }", "1:10: this '{' is never closed"),
    ("x = 1; }", "1:8: this '}' closes nothing"),
    ("x = 1; /* y = 2;", "1:8: this comment has no end"),
    ('ENTRY("main)', "1:7: this string has no end"),
    ("x = 1\ny = 2;", "2:1: expected ';', found 'y'"),
    ("x = 0x1g;", "1:5: '0x1g' is not a number"),
    ("x = 4KB;", "1:5: '4KB' is not a number"),
    ("x = 0x10000000000000000;", "1:5: this number does not fit in 64 bits"),
    ("MEMORY { rom (rq) : o = 0, l = 1 }", "1:15: region attributes are made of"),
    ("MEMORY { rom : o = 0 }", "1:22: expected LENGTH"),
    ("PHDRS { text PT_CODE; }", "1:14: a segment type is"),
    ("SECTIONS { .a (TYPE = SHT_X) : {} }", "1:23: unknown section type 'SHT_X'"),
    ("SECTIONS { .a : AT(0) {} AT> rom }", "1:26: a section cannot have both AT() and AT>"),
    ("SECTIONS { .a : { INPUT_SECTION_FLAGS(X) *(.a) } }", "1:39: expected a section flag"),
    ("SECTIONS { .a : { *(SORT_NONE(SORT(.a))) } }", "1:31: only sorts by name and by alignment"),
    ("INCLUDE nowhere.ld", "1:9: cannot find linker script nowhere.ld"),
    ("INCLUDE script.ld", "1:9: linker script file 'script.ld' appears multiple times"),
])
def test_mistakes_are_named(rv32, script, message):
    assert "script.ld:" + message in refusal(rv32, script)


def test_stray_characters_only_draw_a_warning(rv32):
    image = rv32.ld(rv32.asm("nop"), script="x = 1;` y = 2;@")
    assert image["y"] == 2 and "script.ld:1:7: ignoring the stray character `" in image.stderr


def test_an_error_in_an_included_file_names_that_file(rv32):
    rv32.file("inner.ld", "\n\nSECTION {}")
    assert "inner.ld:3:1: expected a command" in refusal(rv32, "INCLUDE inner.ld")


@pytest.mark.parametrize("before, after", [("(", ")"), ("-", ""), ("1 + ", ""), ("1 ? 1 : ", ""),
                                           ("MAX(1, ", ")")])
def test_expressions_have_a_depth_limit(rv32, before, after):
    def script(depth):
        return f"x = {before * depth}1{after * depth};"

    assert "x" in rv32.ld(rv32.asm("nop"), script=script(990))
    message = refusal(rv32, script(100_000))
    assert "more than 1000 operations deep" in message and len(message) < 1000


def test_damaged_scripts_never_crash_the_linker(rv32):
    words = """MEMORY { rom ( rx ) : ORIGIN = 0 , LENGTH = 4K } PHDRS { p PT_LOAD FLAGS ( 5 ) ; }
        SECTIONS { .text : ALIGN ( 4 ) { KEEP ( * ( SORT ( .text* ) ) ) x = . ? 1 : 2 ; LONG ( x ) }
        > rom : p = 0xff OVERLAY : { .a { * ( .a ) } } > rom } ASSERT ( 1 , "m" )""".split()
    code, choose = rv32.asm("nop"), random.Random(1)
    for _ in range(100):
        damaged, at = list(words), choose.randrange(len(words))
        damaged[at:at + choose.randrange(3)] = choose.sample(words, choose.randrange(3))
        script = rv32.file("damaged.ld", " ".join(damaged))
        result = rv32.sh(WHITTLE, code, "-T", script, check=False)
        assert result.returncode == 0 or result.returncode == 1 and "error" in result.stderr
