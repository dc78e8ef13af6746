"""Whole programs, linked through the compiler driver and run."""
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
