"""Generates a firmware project of any number of objects, for timing links.

    PYTHONPATH=tests python3 bench/generate.py FOLDER 1000 [--board m4]
    cd FOLDER && ld.whittle @ld.args -o image.elf

Compiling thousands of files would take minutes. So a few dozen random C files are compiled once,
with -g and function sections, and each object is a copy of one in which the placeholders in the
names are overwritten. Every object calls three others and has a function that nothing uses.
"""
import argparse
import functools
import random
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BOARDS, Project

TEMPLATES = 24
FUNCTIONS = 8
COMPONENTS = 100  # each has patterns of its own in the script
PEERS = ("uPEERA", "uPEERB", "uPEERC")

# What a developer might do to one file, as a line added to its first function.
EDITS = {
    "none": "state->total ^= 17;",
    "constant": "state->total ^= 19;",
    "grow": "state->total ^= 17; for (int i = 0; i < 8; i++) state->slots[i] += x * i + (x >> i);",
    "string": 'state->total ^= 17; log_text("uSELF_: a new message", x);',
}

HEADER = """
#include <stdint.h>
struct state { uint32_t total, flags; uint16_t slots[8]; const char *name; struct state *next; };
struct unit { const char *name; uint32_t (*run)(struct state *, uint32_t); };
void log_text(const char *text, uint32_t value);
"""

MAIN = HEADER + """
extern const struct unit units_start[], units_end[];
static struct state state;
volatile uint32_t port;
void log_text(const char *text, uint32_t value) { while (*text) port = *text++ + value; }
void _start(void) {
  for (const struct unit *unit = units_start;; unit = unit + 1 < units_end ? unit + 1 : units_start)
    port = unit->run(&state, port);
}
"""


def statement(dice: random.Random, function: int) -> str:
    small, shift, large = dice.randrange(1, 200), dice.randrange(1, 15), dice.randrange(1 << 24)
    own = f"uSELF__step{dice.randrange(function)}" if function else f"{PEERS[0]}_step1"
    return dice.choice([
        f"x = (x << {shift}) ^ (state->total + {small});",
        f"if (x & {1 << shift}) state->flags |= {large}; else state->total += x;",
        f"for (int i = 0; i < (x & 7); i++) state->slots[i] += uSELF__table[i] + {small};",
        f"x += {own}(state, x + {small});",
        f"if (x > {small}) x ^= {dice.choice(PEERS)}_step{dice.randrange(3)}(state, x);",
        f"uSELF__count += x >> {shift}; x += {dice.choice(PEERS)}_count;",
        f"uSELF__buffer[x & 15] = uSELF__limit + {small};",
        f'if (state->flags == {small}) log_text("uSELF_: step {function} failed", x);',
        f'if (!state->next) log_text("error {dice.randrange(30)}", x);',
    ])


def template_source(number: int, edit: str) -> str:
    dice = random.Random(number)
    signature = "uint32_t {}(struct state *state, uint32_t x)".format
    lines = [HEADER]
    for peer in PEERS:
        lines += [f"extern uint32_t {peer}_count;"]
        lines += [signature(f"{peer}_step{function}") + ";" for function in range(3)]
    lines += ["uint32_t uSELF__count, uSELF__limit = 9; uint8_t uSELF__buffer[16];",
              f"const uint16_t uSELF__table[] = {{{str(dice.sample(range(999), 8))[1:-1]}}};"]
    for function in range(FUNCTIONS):
        body = [statement(dice, function) for _ in range(dice.randrange(2, 7))]
        lines += [signature(f"uSELF__step{function}"), "{", "" if function else EDITS[edit], *body,
                  "return x; }"]
    steps = "".join(f"x = uSELF__step{function}(state, x);" for function in range(FUNCTIONS - 1))
    lines += [signature("cGRP_uSELF__run") + f"{{ {steps} return x; }}",
              '__attribute__((section(".units.uSELF_"), used))',
              'static const struct unit unit = {"uSELF_", cGRP_uSELF__run};']
    return "\n".join(lines) + "\n"


@functools.cache
def compiled(board: str, source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(BOARDS[board], Path(folder) / "template")
        return project.c(source, "-g -fno-inline", name="uSELF_").read_bytes()


def script() -> str:
    def by_component(pattern: str) -> str:
        return "".join(f"    {pattern.format(f'c{number:03}')}\n" for number in range(COMPONENTS))

    return ("MEMORY { flash (rx) : ORIGIN = 0x08000000, LENGTH = 64M\n"
            "         ram (rw) : ORIGIN = 0x20000000, LENGTH = 16M }\n"
            "ENTRY(_start)\nSECTIONS {\n  .text : {\n    *(.text._start)\n"
            + by_component("{0}_start = .; *(.text.{0}_*)")
            + by_component("{0}/u*.o(.text.*_step0 .text.*_step1)")
            + "    *(.text .text.*)\n  } >flash\n"
            "  .units : { units_start = .; KEEP(*(SORT(.units.*))) units_end = .; } >flash\n"
            "  .rodata : {\n" + by_component("*(.rodata.{0}_*)")
            + "    *(.rodata .rodata.* .srodata .srodata.*)\n  } >flash\n"
            "  .data : { *(.data .data.*) __global_pointer$ = . + 0x800; *(.sdata .sdata.*) }"
            " >ram AT>flash\n"
            "  .bss (NOLOAD) : { *(.sbss .sbss.* .bss .bss.* COMMON) } >ram\n}\n")


@dataclass(frozen=True)
class Generated:
    """A project whose link is `LINKER @ld.args -o FILE`, run in its folder."""
    folder: Path
    count: int
    board: str

    def path(self, index: int) -> Path:
        return self.folder / f"c{index % COMPONENTS:03}" / f"u{index:05}.o"

    def write_object(self, index: int, edit: str = "none") -> Path:
        """Writes one object, as it is after one of EDITS."""
        dice = random.Random(index)
        data = compiled(self.board, template_source(dice.randrange(TEMPLATES), edit))
        names = {"uSELF_": f"u{index:05}", "cGRP": f"c{index % COMPONENTS:03}"}
        names |= {peer: f"u{dice.randrange(self.count):05}" for peer in PEERS}
        for placeholder, name in names.items():
            data = data.replace(placeholder.encode(), name.encode())
        path = self.path(index)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path


def generate(folder: Path, count: int, board: str = "rv32") -> Generated:
    """Fills the folder afresh. The board is a RISC-V or Cortex-M one of the tests."""
    project = Generated(folder, count, board)
    if (folder / "ld.args").exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "script.ld").write_text(script())
    (folder / "main.o").write_bytes(compiled(board, MAIN))
    arguments = [*BOARDS[board].emulation.split(), "--gc-sections", "-Tscript.ld", "main.o"]
    arguments += [str(project.write_object(index).relative_to(folder)) for index in range(count)]
    (folder / "ld.args").write_text("\n".join(arguments) + "\n")
    return project


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generates a firmware project.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("objects", type=int)
    parser.add_argument("--board", default="rv32", choices=["rv32", "rv64", "m0", "m4"])
    options = parser.parse_args()
    generate(options.folder, options.objects, options.board)
