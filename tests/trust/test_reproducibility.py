"""The loaded bytes follow from the program and the options alone."""
import shutil

import pytest

from harness import ROOT, on

# The C library's printf gives the passes plenty to do.
SOURCE = (ROOT / "fuzz/seeds/program.c").read_text().replace("_start", "unused") + """
#include <stdio.h>
int missing(int x) { return printf("%d\\n", x); }
"""
BOARDS = on("rv32", "m4", "uno")
LEVELS = pytest.mark.parametrize("level", ["-Wl,-O0", "-Wl,-Os", "-Wl,-Oz"])


def link(project, *arguments):
    return project.link(arguments, "-Wl,--relax,--gc-sections")


def loaded(image):
    return [(segment.load_address, image.data[segment.offset:][:segment.file_size])
            for segment in image.segments if segment.type == "LOAD" and segment.file_size]


@BOARDS
@LEVELS
def test_the_folder_and_the_spelling_of_paths_do_not_matter(project, new_project, level):
    program = project.c(SOURCE, name="main")
    elsewhere = new_project(project.board)
    moved = elsewhere.file("a long/way down/zzz.o", b"")
    shutil.copy(program, moved)
    assert loaded(link(project, program, level)) == loaded(link(elsewhere, [f"'{moved}'"], level))


@BOARDS
@LEVELS
def test_the_number_of_threads_does_not_matter(project, level):
    # Threads start only for work that repays them.
    notes = [project.asm(f'.section .debug_notes{number}, ""\n.rept 30000\n.long main\n.endr')
             for number in range(2)]
    program = project.c(SOURCE, "-g")
    one, *others = (link(project, program, notes, level, f"-Wl,--threads={count}").data
                    for count in (1, 2, 7))
    assert others == [one, one]


@BOARDS
@LEVELS
def test_debug_information_does_not_matter(project, level):
    plain = project.c(SOURCE)
    expected = loaded(link(project, plain, level))
    for option in ("-g", "-gdwarf-2 -g3"):
        assert loaded(link(project, project.c(SOURCE, option), level)) == expected
    assert loaded(link(project, plain, level, "-s")) == expected
