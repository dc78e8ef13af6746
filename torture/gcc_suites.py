"""GCC's execution tests and exception tests, read from Debian's package of GCC's source."""
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from harness import Board, sh

from . import cache
from .cases import Case
from .programs import Program, Unit
from .targets import TARGETS

# The two suites, and what their tests include.
PARTS = ["gcc.c-torture/execute", "g++.dg/eh", "gcc.dg/*.h", "gcc.dg/tree-ssa/pr*.c"]
LEVELS = {"O0": "-O0", "Os": "-Os -ffunction-sections -fdata-sections", "O2": "-O2"}
STEPS = 50_000_000


def testsuite() -> Path:
    """The folder of tests that come with the system's own version of GCC."""
    gcc = "gcc-" + sh("gcc -dumpversion").stdout.strip()
    [archive] = Path("/usr/src", gcc).glob(f"{gcc}.*.tar.xz")

    def extract(folder: Path) -> None:
        folder.mkdir()
        sh("tar -xJf", archive, "-C", folder, "--strip-components=3 --wildcards",
           [f"*/gcc/testsuite/{part}" for part in PARTS], timeout=1200)

    return cache.made(f"{gcc}-{cache.digest(archive, PARTS)[:8]}", extract)


def directives(text: str, name: str) -> list[str]:
    """The words of a test's directives, without those that are meant for some targets only."""
    return " ".join(re.findall(rf'{{ *dg-{name} +(?:{{ *)?"?([^"{{}}]*)"? *}}', text)).split()


def program(board: Board, level: str, source: Path) -> Program:
    text = source.read_text(errors="replace")
    own = directives(text, "(?:additional-)?options")
    cxx = source.suffix == ".C"
    dialect = ["-std=gnu++98" if "target { ! c++11 }" in text else "-std=gnu++14"] if cxx else []
    relax = ["-mrelax"] if board.family == "avr" and level != "O0" else []
    options = " ".join(["-w -DSIGNAL_SUPPRESS", *dialect, *own, LEVELS[level], *relax])
    sources = [source] + [source.with_name(name) for name in directives(text, "additional-sources")]
    return Program(board, tuple(Unit(path, options) for path in sources),
                   " ".join(["-Wl,--gc-sections", *relax]), cxx, STEPS)


def cases(suite: str, targets: str, sources: list[Path]) -> Iterator[Case]:
    for target in targets.split():
        for level in LEVELS:
            for source in sources:
                yield Case(f"{suite}/{target}/{level}/{source.stem}",
                           functools.partial(program, TARGETS[target], level, source), True)


def execution_tests() -> Iterator[Case]:
    folder = testsuite() / "gcc.c-torture/execute"
    return cases("execute", "rv32 rv64 m0 m4 avr", sorted(folder.glob("*.c")))


def exception_tests() -> Iterator[Case]:
    folder = testsuite() / "g++.dg/eh"
    return cases("eh", "m0 m4", [path for path in sorted(folder.glob("*.C"))
                                 if b"dg-do run" in path.read_bytes()])
