"""For generated scripts and objects, Whittle makes GNU ld's image, or refuses as it does.

RANDOM_LINKS sets how many seeds are tried.
"""
import os

import pytest

from core.random_links import random_link
from harness import WHITTLE, Image, differences

SEEDS = range(int(os.environ.get("RANDOM_LINKS", 150)))


@pytest.mark.parametrize("seed", SEEDS)
def test_layout_is_gnu_lds(new_project, seed):
    project = new_project("rv32" if seed % 2 else "m3")
    link = random_link(seed)
    no_relax = "-mno-relax" * (project.board.family == "riscv")
    arguments = [project.board.emulation, link.options, "-T", project.file("link.ld", link.script),
                 [project.asm(text, no_relax, name=f"f{i}") for i, text in enumerate(link.sources)]]
    theirs = project.sh(project.board.prefix + "ld", arguments, "-o gnu.elf", check=False)
    ours = project.sh(WHITTLE, arguments, "-o whittle.elf", check=False)
    assert ours.returncode == theirs.returncode, ours.stderr + theirs.stderr
    if theirs.returncode == 0:
        image = Image(project.folder / "whittle.elf", project.board)
        # Where one segment of PHDRS cannot hold its sections, GNU ld loads them elsewhere.
        is_split = "PHDRS" in link.script and sum(s.type == "LOAD" for s in image.segments) > 3
        assert not differences(image, Image(project.folder / "gnu.elf", project.board),
                               "sections segments" * is_split)
