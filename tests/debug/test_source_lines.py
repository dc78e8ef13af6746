"""Messages name the source line of a place in an input object."""
import pytest
from harness import on

SOURCE = """\
    extern volatile int sink;
    void other(void), missing(void);
    void run(void) {
      other();
      sink = 1;
      other();
      missing();
      sink = 2;
    }
"""
SUPPORT = "volatile int sink; void other(void) {}"


def undefined_call(project, caller):
    return project.ld_error(caller, project.c(SUPPORT), "-e run")


@on("rv32", "rv64", "m0", "uno")
@pytest.mark.parametrize("options, clang", [
    ("-gdwarf-2", False), ("-gdwarf-4", False), ("-g", False), ("-gdwarf-3", True), ("-g", True)])
def test_undefined_symbol_names_its_line(project, options, clang):
    caller = project.c(SOURCE, options, name="caller", clang=clang)
    assert "caller.c:7" in undefined_call(project, caller)


@pytest.mark.parametrize("options, clang", [("-g -gz", False), ("-g -gdwarf64", True)])
def test_line_comes_from_compressed_and_64_bit_tables(rv64, options, clang):
    caller = rv64.c(SOURCE, options, name="caller", clang=clang)
    assert "caller.c:7" in undefined_call(rv64, caller)


@on("m3", "uno")
def test_line_is_in_the_header_that_holds_the_code(project):
    project.file("inner.h", SOURCE)
    assert "inner.h:7" in undefined_call(project, project.c('#include "inner.h"', "-g"))


def test_damaged_line_table_only_loses_the_line(rv32):
    caller = rv32.c(SOURCE, name="caller")
    junk = rv32.file("junk", b"\x20\0\0\0\x05\0" + b"\xff" * 30)
    rv32.tool("objcopy", f"--add-section .debug_line={junk}", caller)
    message = undefined_call(rv32, caller)
    assert "missing" in message and "caller.c:" not in message
