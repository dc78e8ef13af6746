"""Compiles, links, runs and reads firmware for the tests.

    def test_prints(rv32):
        main = rv32.c('#include <stdio.h>\\nint main(void) { puts("hi"); }')
        assert rv32.link(main).run() == "hi\\n"

    @on("rv32", "m0", "uno")
    def test_keeps_the_order(project):
        project.ld_like_gnu(project.asm(".byte 1"), script="SECTIONS { .text : { *(.text) } }")
"""
import pytest

from .boards import BOARDS, Board, avr_board, cortex_m_board, riscv_board
from .compare import differences
from .image import Image
from .project import Project
from .tools import ROOT, WHITTLE, sh

__all__ = ["BOARDS", "Board", "Image", "Project", "ROOT", "WHITTLE", "avr_board", "cortex_m_board",
           "differences", "on", "riscv_board", "sh"]


def on(*boards: str | Board) -> pytest.MarkDecorator:
    """Runs a test once for each board, which it gets as its `project` argument."""
    names = [board if isinstance(board, str) else board.name for board in boards]
    return pytest.mark.parametrize("project", boards, ids=names, indirect=True)
