"""Whole programs, linked through the compiler driver and run."""
import re

import pytest

from harness import BOARDS, on

HELLO = r"""
    #include <stdio.h>
    int answer = 41, zeroed;
    __attribute__((constructor)) static void prepare(void) { answer++; }
    int main(void) {
      printf("answer %d.\nzeroed %d\n", answer, zeroed);
      return 7;
    }
"""


@on(*BOARDS)
@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
def test_a_program_starts_prints_and_exits(project, clang):
    image = project.link(project.c(HELLO, clang=clang), "-Wl,--gc-sections")
    assert image.run(status=7) == "answer 42.\nzeroed 0\n"


@on("rv32", "rv64")
def test_gdb_stops_at_a_line_of_relaxed_code_and_finds_the_callers(project):
    code = project.c("""\
        volatile int total;
        __attribute__((noinline)) void add(int amount) {
          total += amount;
          total *= 2;
        }
        __attribute__((noinline)) void run(void) { add(1); total++; }
        int main(void) { run(); return total != 3; }
    """, "-g", name="sum")
    image = project.link(code)
    assert "auipc" not in image.mnemonics("run")
    text = image.gdb("break sum.c:4", "continue", "backtrace")
    frames = re.findall(r"^#\d .*?(\w+) \(.*\) at \S*sum\.c:(\d+)", text, re.MULTILINE)
    assert frames == [("add", "4"), ("run", "6"), ("main", "7")], text
