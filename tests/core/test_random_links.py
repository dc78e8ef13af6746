"""For generated scripts and objects, Whittle makes GNU ld's image, or refuses as it does.

RANDOM_LINKS sets how many seeds are tried.
"""
import os

import pytest

from core.random_links import random_link
from core.random_scripts import random_scripts
from harness import WHITTLE, Image, differences

SEEDS = range(int(os.environ.get("RANDOM_LINKS", 150)))
# Arm's page size differs among GNU ld's versions, and no page is worth saving in firmware.
PAGE_SIZE = "-z max-page-size=4096 -z common-page-size=4"


@pytest.mark.parametrize("seed", SEEDS)
def test_layout_is_gnu_lds(new_project, seed):
    project = new_project("rv32" if seed % 2 else "m3")
    link = random_link(seed, project.board.gnu_ld_version)
    no_relax = "-mno-relax" * (project.board.family == "riscv")
    arguments = [project.board.emulation, PAGE_SIZE, link.options,
                 "-T", project.file("link.ld", link.script),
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


def own_addresses(image):
    """Default scripts differ among GNU ld's versions in what else they define."""
    return {symbol.name: symbol.value for symbol in image.symbol_list
            if symbol.name.startswith(("in_", "more_", "reset"))} | {"entry": image.entry}


@pytest.mark.parametrize("seed", SEEDS)
def test_scripts_combine_as_in_gnu_ld(new_project, seed):
    project = new_project(["rv32", "m3", "uno"][seed % 3])
    link = random_scripts(seed, project.board.gnu_ld_version)
    for i, text in enumerate(link.sources):
        project.asm(text, "-mno-relax" * (project.board.family == "riscv"), name=f"f{i}")
    for name, text in link.files.items():
        project.file(name, text)
    emulation = project.board.emulation
    theirs = project.sh(project.board.prefix + "ld", emulation, link.arguments,
                        PAGE_SIZE, "-o gnu.elf", check=False)
    ours = project.sh(WHITTLE, emulation if link.names_emulation else [], link.arguments,
                      PAGE_SIZE, "-o whittle.elf", check=False)
    assert ours.returncode == theirs.returncode, (link, ours.stderr + theirs.stderr)
    if theirs.returncode == 0:
        assert own_addresses(Image(project.folder / "whittle.elf", project.board)) == own_addresses(
            Image(project.folder / "gnu.elf", project.board)), link
