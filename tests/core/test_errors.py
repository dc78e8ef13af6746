"""What a failed link says, and what it leaves behind."""
import random
import re

import pytest

from core.parts import FIRMWARE, unit
from harness import WHITTLE

CALLER = """\
    namespace motor { void stop(int); }
    void brake() {
      motor::stop(1);
      motor::stop(2);
    }
"""


def mentions(error, *words):
    return [word for word in words if word not in error] == []


def test_an_undefined_symbol_names_the_object_function_and_line(rv32):
    error = rv32.ld_error(rv32.cxx(CALLER, "-g", name="car"))
    assert mentions(error, "undefined", "motor::stop(int)", "car.o", "brake()", "car.cpp:3")


def test_an_undefined_symbol_is_placed_without_debug_information(rv32):
    assert mentions(rv32.ld_error(rv32.cxx(CALLER, name="car")), "car.o", "brake()")


def test_every_undefined_symbol_is_reported(rv32):
    assert mentions(rv32.ld_error(unit(rv32, "main", "_start", "first second")), "first", "second")


def test_a_duplicate_symbol_names_both_definitions(rv32):
    source = "namespace motor {\nvoid stop(int) {}\n}"
    error = rv32.ld_error(rv32.cxx(source, "-g", name="one"),
                          rv32.cxx("\n" + source, "-g", name="two"))
    assert mentions(error, "motor::stop(int)", "one.o", "two.o", "one.cpp:2", "two.cpp:3")


def test_a_script_expression_names_its_undefined_symbol_and_place(rv32):
    error = rv32.ld_error(unit(rv32, "main", "_start"), script="a = 1;\nb = a + missing;")
    assert mentions(error, "script.ld:2:", "missing", "b = a + missing;")


def test_division_by_zero_in_a_script_is_refused(rv32):
    error = rv32.ld_error(unit(rv32, "main", "_start"), script="zero = 0;\nb = 4 / zero;")
    assert mentions(error, "script.ld:2:", "zero")


def test_a_layout_that_never_settles_is_refused(rv32):
    script = "SECTIONS { .text : { *(.text*) . += SIZEOF(.text); } }"
    assert "error" in rv32.ld_error(unit(rv32, "main", "_start"), script=script)


@pytest.mark.parametrize("argument", ["absent.o", "-labsent", "-T absent.ld"])
def test_a_missing_input_is_named(rv32, argument):
    assert "absent" in rv32.ld_error(unit(rv32, "main", "_start"), argument)


def test_an_object_for_another_machine_is_refused(rv32, rv64, m3):
    main = unit(rv32, "main", "_start")
    for other in (rv64, m3):
        error = rv32.ld_error(main, unit(other, "foreign"))
        assert "foreign.o" in error and error.count("error:") == 1


def test_a_host_object_is_refused(rv32):
    rv32.sh("cc -c", rv32.file("host.c", "int x;"))
    assert "host.o" in rv32.ld_error(unit(rv32, "main", "_start"), "host.o")


def test_a_big_endian_object_is_refused(rv32):
    assert mentions(rv32.ld_error(rv32.asm("nop", "-mbig-endian", name="big")), "big.o", "endian")


def test_a_file_that_is_no_object_is_refused(rv32):
    junk = rv32.file("junk.o", bytes(range(256)))
    assert "junk.o" in rv32.ld_error(unit(rv32, "main", "_start"), junk)


@pytest.mark.parametrize("kind", ["o", "a"])
def test_a_truncated_input_gets_one_message(rv32, kind):
    member = unit(rv32, "member", "f")
    whole = (member if kind == "o" else rv32.archive("libx.a", member)).read_bytes()
    main = unit(rv32, "main", "_start", "f")
    for size in range(10, len(whole) - 1, 61):
        error = rv32.ld_error(main, rv32.file(f"cut.{kind}", whole[:size]))
        assert f"cut.{kind}" in error and error.count("error:") == 1, size


@pytest.mark.parametrize("kind", ["o", "a"])
def test_a_corrupt_input_never_crashes_the_link(rv32, kind):
    member = rv32.c('__thread int t; int n; char *f(void) { n += t; return "text"; }', "-g1",
                    name="member")
    whole = (member if kind == "o" else rv32.archive("libx.a", member)).read_bytes()
    main, choose = unit(rv32, "main", "_start", "f"), random.Random(1)
    for _ in range(100):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[choose.randrange(len(whole))] = choose.choice([0, 1, 0x7f, 0x80, 0xff])
        result = rv32.sh(WHITTLE, main, rv32.file(f"bad.{kind}", bytes(damaged)), "-o /dev/null",
                         check=False)
        assert result.returncode == 0 or result.returncode == 1 and result.stderr, result.stderr


def test_a_failed_link_removes_the_previous_image(rv32):
    rv32.ld(unit(rv32, "good", "_start"), script=FIRMWARE, output="firmware.elf")
    rv32.ld_error(unit(rv32, "bad", "_start", "missing"), script=FIRMWARE, output="firmware.elf")
    assert sorted(path.suffix for path in rv32.folder.iterdir()) == [".S", ".S", ".ld", ".o", ".o"]


def test_an_input_is_not_overwritten_as_the_output(rv32):
    main = unit(rv32, "main", "_start")
    before = main.read_bytes()
    result = rv32.sh(WHITTLE, main, "-o", main, check=False)
    assert result.returncode == 1 and "main.o" in result.stderr and main.read_bytes() == before


def test_an_output_that_cannot_be_written_is_named(rv32):
    assert "absent/x.elf" in rv32.ld_error(unit(rv32, "main", "_start"), output="absent/x.elf")


def test_a_call_to_an_indirect_function_is_refused(rv32):
    code = rv32.asm(".type f, %gnu_indirect_function; f: ret; .globl _start; _start: call f")
    assert "`f' is an indirect function" in rv32.ld_error(code)


def test_a_place_is_named_after_the_first_symbol_that_covers_it(rv32):
    log = rv32.ld_error(rv32.asm("""
        .data
        inner = outer + 4; .size inner, 4
        outer: .word a, b, c; .size outer, 12
        .word d
        .section .data.other, "aw"; .word e"""), "-e 0")
    places = dict(re.findall(r"reference to `(.)'\n.*\)(.*)", log))
    assert places == {"a": " in object outer", "b": " in object inner", "c": " in object outer",
                      "d": "", "e": ""}
