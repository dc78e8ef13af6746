"""Debug information of collected code must not cover live code, even in flash at address zero."""
import re

import pytest
from debug.checks import function_with_stabs, offline_gdb
from harness import on

SOURCE = """\
    struct point { int x, y; };
    volatile int sink;
    #define TEN(x) x x x x x x x x x x
    void unused(struct point *p) {
      TEN(TEN(sink += p->x;))
      TEN(TEN(sink += p->y;))
    }
    __attribute__((noinline, noclone)) int used(struct point *p) {
      sink = p->x;
      return p->y;
    }
    int main(void) {
      struct point here = {sink + 3, sink + 4};
      return used(&here) - 4;
    }
"""


def build(project, options, clang=False):
    return project.link(project.c(SOURCE, options, name="app", clang=clang), "-Wl,--gc-sections")


@pytest.mark.parametrize("project, options, clang", [
    ("m3", "-g", False), ("m3", "-gdwarf-4", False), ("m3", "-g", True), ("m3", "-gdwarf-4", True),
    ("uno", "-g", False), ("uno", "-gdwarf-4", False), ("uno", "-gdwarf-4", True),
    ("rv32", "-g", False), ("rv32", "-g", True)], indirect=["project"])
def test_no_address_belongs_to_a_dropped_function(project, options, clang):
    image = build(project, options, clang)
    start = image.sections[".text"].address
    addresses = [hex(a) for a in [*range(start, start + 400, 2), image["used"]]]
    answers = project.sh("addr2line -f -e", image.path, addresses).stdout
    assert "unused" not in answers and not re.search(r"app\.c:[4-7]\b", answers)
    assert answers.split()[-2] == "used"


@on("m3", "uno", "rv32")
@pytest.mark.parametrize("options, clang", [("-g", False), ("-gdwarf-4", False), ("-g", True)])
def test_gdb_finds_no_code_on_a_line_of_a_dropped_function(project, options, clang):
    image = build(project, options, clang)
    answers = offline_gdb(image, "info line app.c:5", "break app.c:5")
    assert re.search(r"Line 5 .* <used[>+].* but contains no code", answers), answers
    # GDB 13 moves the breakpoint to the next line with code, and GDB 15 refuses it.
    if "No compiled code for line 5" not in answers and "No line 5" not in answers:
        address = re.search(r"Breakpoint 1 at (0x\w+)", answers)[1]
        assert 0 <= int(address, 16) - image["used"] < image.symbols["used"].size


def test_stabs_keep_a_type_that_a_dropped_function_defined(uno):
    assert "{x = 3, y = 4}" in build(uno, "-g").gdb("break used", "continue", "print *p")


def test_stabs_of_each_object_keep_their_own_strings(uno):
    image = uno.link(function_with_stabs(uno, "unused", []), function_with_stabs(uno, "used", []),
                     function_with_stabs(uno, "main", ["call used"]), "-Wl,--gc-sections")
    functions = re.findall(r"FUN .* (\w+) \d+ +(\w+):F", image.tool("objdump", "-G"))
    functions = [(address, name) for address, name in functions if name != "unused"]
    assert {"used", "main"} <= {name for _, name in functions} and "unused" not in image
    assert all(image[name] == int(address, 16) for address, name in functions)


def test_stabs_of_an_overridden_function_stay_with_its_own_code(uno):
    weak = uno.c("volatile int x; __attribute__((weak)) void hook(void) { x = 1; }", "-g",
                 name="weak")
    strong = uno.c("void hook(void) {} int main(void) { hook(); }", "-g -O0", name="strong")
    for options in "", "-Wl,--gc-sections":
        image = uno.link(weak, strong, options)
        assert "strong.c" in offline_gdb(image, f"info line *{image['hook']}")
