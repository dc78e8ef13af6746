"""The built-in script, for every family and address space."""
import re

import pytest

from avr.helpers import ATTINY10
from harness import WHITTLE, Image, avr_board, on

DEVICES = {
    "avr2": "at90s8515", "avr25": "attiny85", "avr3": "at43usb355", "avr31": "atmega103",
    "avr35": "at90usb162", "avr4": "atmega8", "avr5": "atmega328p", "avr51": "atmega1284p",
    "avr6": "atmega2560", "avrtiny": "attiny40", "avrxmega2": "atxmega32a4",
    "avrxmega4": "atxmega64a3", "avrxmega5": "atxmega64a1", "avrxmega6": "atxmega256a3",
    "avrxmega7": "atxmega128a1"}
WITHOUT_C_LIBRARY = ["avr1", "avrxmega1", "avrxmega3"]

PROGRAM = """
    #include <string.h>
    volatile int counter = 7;
    char copy[8];
    const char greeting[] = "hello";
    int main(void) { strcpy(copy, greeting + counter % 3); return copy[1] / counter; }
"""


@on(*(avr_board(family, device, family) for family, device in DEVICES.items()))
def test_a_program_matches_gnu_ld_and_relaxes_as_far(project):
    main = project.c(PROGRAM)
    project.link_like_gnu(main)
    ours, theirs = (project.link(main, "-mrelax", gnu=gnu) for gnu in (False, True))
    assert ours.flash_size <= theirs.flash_size
    assert ours.elf["e_flags"] == theirs.elf["e_flags"]


@on(*(avr_board(family, family, family) for family in WITHOUT_C_LIBRARY))
def test_families_without_a_c_library_match_gnu_ld(project):
    source = project.file("a.s", "start: rjmp start\n.section .eeprom,\"aw\"\n.byte 1\n")
    project.tool("as", f"-mmcu={project.board.name} -o a.o", source)
    project.ld_like_gnu("a.o")


@on(ATTINY10)
def test_constants_stay_in_flash_where_loads_can_see_it(project):
    image = project.ld_like_gnu(project.asm("ldi r30, lo8(k)\n.section .rodata\nk: .byte 1, 2"))
    assert image["k"] == 0x4000 + image.sections[".rodata"].load_address


def test_every_address_space_is_placed_and_readable(uno):
    image = uno.link_like_gnu(uno.c("""
        #include <avr/eeprom.h>
        #include <avr/io.h>
        #include <avr/pgmspace.h>
        #include <avr/signature.h>
        #include <stdio.h>
        FUSES = {.low = 0xe2, .high = 0xd9, .extended = 0xff};
        LOCKBITS = 0xfc;
        uint8_t saved EEMEM = 42;
        int survivor __attribute__((section(".noinit")));
        int main(void) { printf_P(PSTR("%d %d\\n"), eeprom_read_byte(&saved), survivor = 3); }
    """), "-Wl,--gc-sections", ignore="symbols")
    starts = [image.sections[name].address for name in (".eeprom", ".fuse", ".lock", ".signature")]
    assert starts == [0x810000, 0x820000, 0x830000, 0x840000]
    assert image.run() == "42 3\n"
    assert re.search(r"EEPROM: +1 bytes", image.tool("size", "--format=avr --mcu=atmega328p"))
    uno.tool("objcopy", "-O binary -j .fuse", image.path, "fuses.bin")
    assert (uno.folder / "fuses.bin").read_bytes() == b"\xe2\xd9\xff"


def test_strings_alone_count_as_ram(uno):
    main = uno.c('int main(void) { *(const char *volatile *)0x200 = "in RAM."; }')
    sizes = uno.link(main, "-Wl,--gc-sections", startup=False).tool("size").splitlines()
    assert dict(zip(sizes[0].split(), sizes[1].split()))["data"] == "8"


def test_init_and_fini_sections_run_in_order(uno):
    parts = "".join(f'.section {name}, "ax"\n ldi r24, {ord(name[-1])}\n clr r25\n call putchar\n'
                    for name in (".fini2", ".init8", ".fini4", ".init7"))
    assert uno.link(uno.asm(parts), uno.c("int main(void) { return 0; }"),
                    "-mrelax -Wl,--gc-sections").run() == "7842"


@pytest.mark.parametrize("option", [
    "-Tdata=0x800200", "-Ttext=0x7000", "--section-start=.text=0x7000",
    "--defsym=__TEXT_REGION_ORIGIN__=0x1000"])
def test_options_move_the_regions(uno, option):
    uno.link_like_gnu(uno.c(PROGRAM), f"-Wl,{option}", startup=False)


def test_the_device_limits_flash(uno):
    big = uno.asm('.section .progmem.data, "a"\n.space 32768\n.text\n.global main\nmain: ret')
    assert "region `text' overflowed" in uno.link_error(big)


def test_the_family_is_inferred_without_an_emulation(mega):
    mega.sh(WHITTLE, mega.asm("nop\n.data\nvalue: .word 1"), "-o a.elf")
    assert Image(mega.folder / "a.elf", mega.board)["value"] == 0x800200


def test_an_unknown_emulation_lists_the_known_ones(uno):
    assert re.search(r"avr9.*\n.* avrxmega7", uno.ld_error(uno.asm("nop"), "-mavr9"))


def test_code_for_another_family_is_refused(uno, mega):
    assert "code for avr5 cannot be linked into a program for avr6" in mega.ld_error(uno.asm("nop"))


def test_data_suits_every_family(uno, mega):
    assert mega.ld(uno.asm(".data\nvalue: .word 5")).word("value", 2) == 5


@on("uno", "mega")
def test_clang_objects_run_when_relaxed(project):
    main = project.c("""
        #include <stdio.h>
        int main(void) { for (volatile int i = 0; i < 3; i++) putchar('a' + i); }
    """, clang=True)
    assert project.link(main, "-mrelax").run() == "abc"


@pytest.mark.parametrize("format", ["-g", "-gdwarf-2"])
def test_gdb_finds_lines_in_relaxed_code(uno, format):
    main = uno.c("""volatile int sink;
        __attribute__((noinline)) void put(int value) { sink = value; }
        int main(void) {
          put(1);
          put(2);
          put(3);
          return 0;
        }
    """, format, "-mrelax", name="main")
    log = uno.link(main, "-mrelax").gdb("break main.c:6", "continue", "print sink")
    assert "main.c:6" in log and "$1 = 2" in log
