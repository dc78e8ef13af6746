"""The short cuts and threads that only large inputs reach."""
import random
import struct

from harness import on

SCRIPT = "ENTRY(_start) SECTIONS { .text 0x200000 : { *(.text .text.*) } }"
CALL = {"riscv": "call", "arm": "bl"}


def described_unit(project, number, labels=4000):
    """Calls that relaxation shortens, with their addresses and a string each in .debug_info."""
    order = random.Random(number).sample(range(labels), labels)
    call = CALL[project.board.family]
    return project.asm("\n".join([
        ".text", ".weak _start", ".type _start, %function", "_start:", f"unit{number}:",
        *[f".Lcode{n}: {call} _start" for n in range(labels)],
        '.section .debug_str,"MS",%progbits,1',
        *[f'.Ltext{n}: .asciz "{n * number % 5000}{"x" * (n % 90)}"' for n in range(labels)],
        '.section .debug_info,"",%progbits',
        *[f".4byte .Lcode{n}, .Ltext{n}" for n in order]]))


@on("rv32", "m4")
def test_debug_sections_are_right_on_any_number_of_threads(project):
    units = [described_unit(project, number) for number in range(1, 14)]
    first, *others = [project.ld(units, f"--threads={n}", script=SCRIPT) for n in (1, 2, 7)]
    assert all(other.path.read_bytes() == first.path.read_bytes() for other in others)

    info, strings = (first.elf.get_section_by_name(name).data()
                     for name in (".debug_info", ".debug_str"))
    last_unit = list(struct.iter_unpack("<II", info))[-4000:]
    for n, (address, text) in zip(random.Random(13).sample(range(4000), 4000), last_unit):
        assert address == first["unit13"] + 4 * n
        assert strings[text:strings.index(0, text)].decode() == f'{n * 13 % 5000}{"x" * (n % 90)}'


def test_a_bad_relocation_in_a_debug_section_is_reported(rv64):
    code = rv64.asm('.text\n.globl _start\n_start: ret\n.section .debug_info\n.4byte _start')
    assert "out of range" in rv64.ld_error(code, "-Ttext=0x100000000")


def test_more_inputs_than_one_thread_reads(rv32):
    template = rv32.asm(".data\n.globl nameXXXX\nnameXXXX: .ascii \"nameXXXX\"").read_bytes()
    names = [f"name{n:04}" for n in range(400)]
    files = [rv32.file(f"{name}.o", template.replace(b"nameXXXX", name.encode())) for name in names]
    for threads in (1, 3):
        image = rv32.ld(files, f"-e 0 --threads={threads}")
        assert image.read(names[0], 8 * len(names)).decode() == "".join(names)
    assert "cannot open absent.o" in rv32.ld_error(files, "absent.o --threads=3")


def test_stats_add_up(rv32):
    log = rv32.ld(rv32.asm(".globl _start\n_start: ret"), "--stats -Os").stderr
    rows = {line[:28].strip(): [float(cell) for cell in line[28:].split()]
            for line in log.splitlines()[1:]}
    total = rows.pop("total")
    assert {"load", "rewrite", "lay out", "write"} <= set(rows) and min(total) > 0
    for column, figure in enumerate(total):
        assert abs(sum(row[column] for row in rows.values()) - figure) < 0.05 * len(rows)


@on("rv32", "m0", "m4")
def test_rewriting_gives_one_image_on_any_number_of_threads(project):
    main = project.c("""
        #include <math.h>
        #include <stdio.h>
        int main(void) { double x; sscanf("2", "%lf", &x); printf("%.3f\\n", pow(x, 0.5)); }""")
    first, *others = [project.link(main, f"-lm -Wl,--gc-sections,-Oz,--threads={n}")
                      for n in (1, 2, 7)]
    assert all(other.path.read_bytes() == first.path.read_bytes() for other in others)
    assert others[-1].run() == "1.414\n"


def test_warnings_keep_their_order_on_threads(rv32):
    units = [described_unit(rv32, number, labels=1500) for number in range(1, 7)]
    warned = rv32.ld(units, "-Os --threads=4", script=SCRIPT).stderr.splitlines()
    assert len(warned) == len(units)
    assert all(f"{unit.name}: .debug_info cannot be read" in line
               for unit, line in zip(units, warned))
