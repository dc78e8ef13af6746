"""Each architecture with each C library, linked plainly and with -Oz."""
import pytest
from arm.helpers import M23
from harness import WHITTLE, Image, on

C_PROGRAM = r"""
    #include <errno.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(void) {
      char *text = malloc(16);
      strtol("99999999999", 0, 10);
      sprintf(text, "%d %d", 85 / atoi("2"), errno == ERANGE);
      puts(text);
    }"""
CXX_PROGRAM = r"""
    #include <cstdio>
    #include <stdexcept>
    #include <vector>
    int main() {
      std::vector<int> numbers(42);
      try { return numbers.at(99); } catch (const std::out_of_range &) { std::puts("42 1"); }
    }"""
CORES = "m0", "m3", "m4", M23, "m33"
OPTIONS = "-Wl,--gc-sections", "-Wl,--gc-sections,-Oz"


@on(*CORES)
def test_newlib_nano(project):
    main = project.c(C_PROGRAM, "--specs=nano.specs")
    for options in OPTIONS:
        assert project.link(main, "--specs=nano.specs", options).run() == "42 1\n"


@on(*CORES)
def test_picolibc(project):
    main = project.c(C_PROGRAM, "--specs=picolibc.specs")
    memory = [word for word in project.board.link.split() if "defsym" in word]
    for options in OPTIONS:
        project.tool("gcc -B", WHITTLE.parents[1] / "libexec/whittle", project.board.cpu, main,
                     "--specs=picolibc.specs --oslib=semihost --crt0=hosted", memory, options,
                     "-Wl,--verify -o pico.elf")
        assert Image(project.folder / "pico.elf", project.board).run() == "42 1\n"


@on(M23, "m33")  # test_exceptions.py has the older architectures
def test_newlib_with_libstdcxx(project):
    assert project.link(project.cxx(CXX_PROGRAM), OPTIONS[1], cxx=True).run() == "42 1\n"


@pytest.mark.parametrize("options", OPTIONS)
def test_clang_drives_the_link(m4, options):
    board = m4.board
    libraries = [m4.tool("gcc", board.cpu, f"-print-file-name=lib{name}.a").strip()
                 for name in ("stdc++", "c", "rdimon", "gcc")]
    objects = m4.cxx(CXX_PROGRAM, "-Oz", clang=True), m4.c(board.startup.read_text(), clang=True)
    m4.sh("clang-22", board.clang, board.cpu, f"-fuse-ld={WHITTLE} -nostdlib -T", board.script,
          [word for word in board.link.split() if "defsym" in word], objects,
          "-Wl,--start-group", libraries, "-Wl,--end-group,--verify", options, "-o clang.elf")
    assert Image(m4.folder / "clang.elf", board).run() == "42 1\n"
