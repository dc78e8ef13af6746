"""--enable-non-contiguous-regions."""
import random

import pytest

from harness import on

OPTION = "--enable-non-contiguous-regions"


def parts(project, sizes, alignments=None):
    return project.asm("\n".join(
        f'.section .data.{i}, "aw"; .balign {alignment}; .globl p{i}; p{i}: .fill {size}, 1, {i}'
        for i, (size, alignment) in enumerate(zip(sizes, alignments or [1] * len(sizes)))))


def three_banks(lengths, pattern="*(.data.*)", after_first=""):
    regions = [f"r{i} : ORIGIN = {0x1000 * (i + 1)}, LENGTH = {n}" for i, n in enumerate(lengths)]
    outputs = [f".bank{i} : {{ {pattern} }} >r{i}" for i in range(3)]
    return f"""MEMORY {{ {" ".join(regions)} }}
        SECTIONS {{ {outputs[0]} {after_first} {outputs[1]} {outputs[2]}
                    /DISCARD/ : {{ *(*) }} }}"""


@pytest.mark.parametrize("seed", range(12))
def test_sections_go_where_gnu_ld_puts_them(rv32, seed):
    choose = random.Random(seed)
    sizes = [choose.randint(1, 30) for _ in range(10)]
    code = parts(rv32, sizes, [choose.choice([1, 1, 4, 8]) for _ in sizes])
    script = three_banks([choose.randint(20, 90), choose.randint(20, 90), 1000],
                         choose.choice(["*(.data.*)", "*(SORT_BY_ALIGNMENT(.data.*))"]))
    ours, theirs = (rv32.ld(code, OPTION, "-e 0", script=script, gnu=gnu) for gnu in (False, True))
    assert [ours[f"p{i}"] for i in range(10)] == [theirs[f"p{i}"] for i in range(10)]
    assert max(ours[f"p{i}"] for i in range(10)) >= 0x2000


def test_room_is_left_for_what_cannot_move(rv32):
    fixed = rv32.asm('.section .fixed, "aw"; .fill 8')
    image = rv32.ld(parts(rv32, [8, 8, 8]), fixed, OPTION, "-e 0",
                    script=three_banks([24, 24, 24], after_first=".fixed : { *(.fixed) } >r0"))
    assert [image["p1"], image.sections[".fixed"].address, image["p2"]] == [0x1008, 0x1010, 0x2000]


def test_nothing_spills_if_all_fits_once_strings_are_merged(rv32):
    string = '.section .rodata.text, "aMS", %progbits, 1; .fill 200, 1, 65; .byte 0'
    copies = rv32.asm("\n".join(string.replace("text", str(i)) for i in range(40)))
    image = rv32.ld(copies, OPTION, "-e 0", script=three_banks([256, 8, 8], "*(.rodata.*)"))
    assert image.sections[".bank0"].size == 201 and ".bank1" not in image.sections


def test_what_fits_nowhere_is_an_overflow_and_is_not_discarded(rv32):
    messages = rv32.ld_error(parts(rv32, [8, 8, 8, 8]), OPTION, script=three_banks([8, 8, 8]))
    assert "region `r2' overflowed by 8 bytes" in messages


def test_a_spill_leads_to_a_full_link_every_time(rv32):
    arguments = [parts(rv32, [8, 8]), OPTION, "-e 0 --incremental"]
    for _ in range(2):
        image = rv32.ld(arguments, script=three_banks([8, 8, 8]), output="fw.elf")
    assert "have spilled" in image.stderr and image["p1"] == 0x2000


PROGRAM = r"""
    #include <stdio.h>
    #include <stdlib.h>
    int main(void) { printf("%.2f %s\n", strtod("2.5", 0) * 3, "spread"); return 0; }"""


def two_flashes(project, first, second):
    """The second is out of a call's reach, so veneers have to fit as well."""
    text = project.board.script.read_text()
    text = text.replace("ram (rwx)", f"""low (rx) : ORIGIN = 0x100000, LENGTH = {first}
                                         high (rx) : ORIGIN = 0x20180000, LENGTH = {second}
                                         ram (rwx)""")
    return text.replace(".text : { *(.text .text.*) } >flash",
                        ".text : { *(.text .text.*) } >low .far : { *(.text .text.*) } >high")


@on("m0", "m4")
@pytest.mark.parametrize("level", ["-O0", "-Os", "-Oz"])
def test_code_runs_from_two_regions_and_fills_the_first(project, level):
    script = two_flashes(project, 20000, "1M")
    image = project.link(project.c(PROGRAM), f"-Wl,--gc-sections,{OPTION},{level}", script=script)
    assert image.run() == "7.50 spread\n"
    assert image.sections[".text"].size > 14000 and image.sections[".far"].size


def test_a_program_that_fits_only_when_shrunk(m4):
    code, options = m4.c(PROGRAM), f"-Wl,--gc-sections,{OPTION}"
    whole = m4.link(code, options, script=two_flashes(m4, "1M", "1M")).sections[".text"].size
    script = two_flashes(m4, whole * 3 // 4, whole // 4).replace("0x20180000", "0x200000")
    assert "it fits if linked with -Wl,-O" in m4.link_error(code, options, script=script)
    assert m4.link(code, options + ",-Oz", script=script).run() == "7.50 spread\n"
