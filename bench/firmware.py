"""The benchmarks' programs, built for the boards of the tests."""
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BOARDS, ROOT, Project

WORK = ROOT / "build/bench"
SOURCES = ROOT / "bench/programs"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
CORE = ARDUINO / "cores/arduino"
DUKTAPE = Path("/usr/share/duktape")

FAMILIES = {"rv32": "RISC-V", "rv64": "RISC-V", "m4": "Thumb-2", "m0": "Thumb-1",
            "uno": "AVR", "mega": "AVR"}


@dataclass(frozen=True)
class Program:
    source: str
    boards: str
    options: str = ""
    library: tuple[Path, ...] = ()  # more sources, from Debian's packages


def sketch(board: str, variant: str) -> Program:
    unused = re.compile(r"USB|CDC|IPAddress|Tone|pulse|WInterrupts|Serial[1-9]")
    core = [path for path in sorted(CORE.glob("*.c*")) if not unused.search(path.name)]
    return Program("sketch.cpp", board, f"-I{CORE} -I{ARDUINO}/variants/{variant} "
                   "-DDECIMAL_DIG=__DECIMAL_DIG__ -fno-exceptions", tuple(core))


PROGRAMS = [
    Program("printf.c", "rv32 rv64 m4 m0 uno"),
    Program("libc.c", "rv32 m4 m0 mega"),
    Program("image.c", "rv32 rv64 m4 m0", "-idirafter /usr/include -DNDEBUG"),
    Program("script.c", "rv32 m4 m0", f"-I{DUKTAPE}", (DUKTAPE / "duktape.c",)),
    Program("json.cpp", "m4 m0", "-idirafter /usr/include"),
    sketch("uno", "standard"),
    sketch("mega", "mega"),
]


@dataclass(frozen=True)
class Firmware:
    """A compiled program. In the project's folder, `LINKER @ld.args` links it."""
    name: str
    family: str
    project: Project


def build(name: str, program: Program, board: str) -> Firmware:
    shutil.rmtree(WORK / name, ignore_errors=True)
    project = Project(BOARDS[board], WORK / name)
    is_avr = project.board.family == "avr"
    options = f"-g -w {program.options}" + " -mrelax" * is_avr
    objects = [project.cxx(path.read_text(), options, "-std=gnu++11", name=path.stem)
               if path.suffix == ".cpp" else
               project.c(path.read_text(), options, "-std=gnu11", name=path.stem)
               for path in (SOURCES / program.source, *program.library)]

    is_cxx = program.source.endswith(".cpp")
    floats = "-Wl,-u,vfprintf -lprintf_flt" if is_avr and not is_cxx else ""
    image = project.link(objects, floats, "-mrelax" * is_avr,
                         "-lm -Wl,--gc-sections -fno-use-linker-plugin -v", gnu=True,
                         cxx=is_cxx and not is_avr, startup=not (is_cxx and is_avr))
    command = shlex.split(next(line for line in image.stderr.splitlines() if "/collect2 " in line))
    output = command.index("-o")
    project.file("ld.args", "\n".join(command[1:output] + command[output + 2:]) + "\n")
    return Firmware(name, FAMILIES[board], project)


def build_all(only: str) -> Iterator[Firmware]:
    """The programs with a name, such as libc-rv32, in which the regular expression is found."""
    for board in FAMILIES:
        for program in PROGRAMS:
            name = f"{Path(program.source).stem}-{board}"
            if board in program.boards.split() and re.search(only, name):
                yield build(name, program, board)
