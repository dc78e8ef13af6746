"""Data in flash lies where its pointers reach, or the link says why not."""
import pytest

from harness import WHITTLE

LEVELS = pytest.mark.parametrize("level", ["", "-Wl,-Os", "-Wl,-Oz"])
GROUPINGS = pytest.mark.parametrize("grouping", ["-fdata-sections", "-fno-data-sections"])
HEADERS = "#include <avr/pgmspace.h>\n#include <stdio.h>\n"


def tables(attribute: str) -> str:
    """90,000 bytes, in three arrays that each end in their own name."""
    return "".join(f"const char {name}[30000] {attribute} = {{[29999] = '{name}'}};\n"
                   for name in "abc")


READ_FAR = """
    extern const char a[], b[], c[];
    #define LAST(table) pgm_read_byte_far(pgm_get_far_address(table) + 29999)
    void print_far(void) { putchar(LAST(a)); putchar(LAST(b)); putchar(LAST(c)); }
"""
READ_NEAR = """
    void print_far(void);
    int main(void) { print_far(); puts_P(PSTR(" near")); }
"""


@LEVELS
def test_far_data_follows_the_code_and_leaves_progmem_low(mega, level):
    far = mega.c(HEADERS + tables('__attribute__((section(".progmemx.data")))') + READ_FAR)
    image = mega.link(far, mega.c(HEADERS + READ_NEAR), level)
    assert min(image[name] for name in "abc") > image["main"]
    assert image.run() == "abc near\n" and not image.stderr


@LEVELS
@GROUPINGS
def test_progmem_that_is_read_by_far_addresses_may_pass_64_kib(mega, level, grouping):
    far = mega.c(HEADERS + tables("PROGMEM") + READ_FAR, grouping)
    image = mega.link(mega.c(HEADERS + READ_NEAR), far, level)
    assert "warning" in image.stderr and "outside the first 64 KiB" in image.stderr
    assert image.run() == "abc near\n"


@LEVELS
def test_progmem_that_is_pushed_out_of_its_pointers_reach_is_refused(mega, level):
    far = mega.c(HEADERS + tables("PROGMEM") + READ_FAR)
    message = mega.link_error(far, mega.c(HEADERS + READ_NEAR, name="near"), level)
    assert "is not within the first 64 KiB" in message and "near.o" in message


@pytest.mark.parametrize("pointer", [".word table", "ldi r31, hi8(table)",
                                     "sbci r31, hi8(-(table))", ".byte lo8(table), hi8(table)"])
def test_an_object_has_to_end_within_reach(mega, pointer):
    def unit(size):
        return mega.asm(f"""
            .section .progmem.data, "a"
            .space 0xff00
            table: .space {size}
            .size table, {size}
            .text
            {pointer}""")
    assert not mega.ld(unit(0x100)).stderr
    assert "`table' at 0xff00 is not within" in mega.ld_error(unit(0x101))


@pytest.mark.parametrize("first, then", [((10, "s"), (3000, "s")), ((3000, "0"), (3000, "s"))],
                         ids=["the-data-grows", "a-pointer-appears"])
def test_an_incremental_link_is_refused_as_a_full_one_is(mega, first, then):
    def units(size, pointer):
        return [mega.asm('.section .progmem.data, "a"\n.space 64000', name="filler"),
                mega.asm(f'.section .progmem.data, "a"\n.global s\ns: .space {size}\n'
                         f".size s, {size}", name="data"),
                mega.asm(f"ldi r31, hi8({pointer})", name="user")]
    image = mega.ld(units(*first), "--incremental")
    result = mega.sh(WHITTLE, "-mavr6", units(*then), "--incremental -o", image.path, check=False)
    assert result.returncode == 1 and "`s' at 0xfa00 is not within" in result.stderr


def test_a_bootloader_may_supply_the_third_byte_itself(mega):
    main = mega.c(HEADERS + """
        const char text[] PROGMEM = "boot";
        int main(void) { return pgm_read_byte_far(0x30000 + (uint16_t)text); }""")
    assert "warning: `text' at 0x3e" in mega.link(main, "-Wl,-Ttext=0x3e000", startup=False).stderr


BANKED = """
    #include <stdio.h>
    const __flash1 char one[] = "1", uno[] = "u";
    const __flash2 char two[] = "2";
    volatile int at;
    int main(void) { printf("%c%c%c", one[at], uno[at], two[at]); }
"""
STARTS = "-Wl,--section-start=.progmem1.data=0x10000,--section-start=.progmem2.data=0x20000"


@LEVELS
@GROUPINGS
def test_section_start_moves_a_numbered_space_to_its_bank(mega, level, grouping):
    image = mega.link(mega.c(BANKED, grouping), STARTS, level)
    assert image["two"] == 0x20000 and not image.stderr
    # simavr loads only .text and .data, so the whole of flash is passed to it as one .text.
    mega.tool("objcopy", "-O binary", image.path, "flash.bin")
    mega.file("flash.bin", (mega.folder / "flash.bin").read_bytes())
    assert mega.ld(mega.asm('.incbin "flash.bin"')).run() == "1u2"


def test_initial_values_follow_the_code_and_not_a_bank_that_was_moved(mega):
    unit = mega.asm('nop\n.data\n.word 1\n.section .progmem3.data, "a"\n.fill 256')
    image = mega.ld(unit, "--section-start=.progmem3.data=0x3ff00",
                    "--defsym=__TEXT_REGION_LENGTH__=0x40000")
    assert image["__data_load_start"] == image["_etext"]


def test_patch_space_does_not_push_progmem_out_of_reach(mega):
    """The far reference makes that no error, so nothing else would stop it."""
    unit = mega.asm("""ldi r31, hi8(last)
        ldi r24, hh8(last)
        .section .progmem.gcc_sw_table, "a"
        .word 0
        .section .progmem.data, "a"
        .fill 0xfff0
        last: .word 1""")
    image = mega.ld(unit, "--incremental")
    assert image["last"] <= 0xfffe and "warning" not in image.stderr


@GROUPINGS
def test_a_numbered_space_outside_its_bank_is_refused(mega, grouping):
    message = mega.link_error(mega.c(BANKED, grouping), STARTS.rsplit(",", 1)[0])
    assert "`two'" in message and "--section-start=.progmem2.data=0x20000" in message


@pytest.mark.parametrize("name", [".progmem", ".progmem_fonts", ".progmem1.data.font"])
def test_section_start_moves_any_section_that_is_an_orphan_in_gnu_ld(mega, name):
    unit = mega.asm(f'nop\n.section {name}, "a"\nfont: .byte 1')
    assert mega.ld(unit, f"--section-start={name}=0x18000")["font"] == 0x18000


@pytest.mark.parametrize("name", [".progmem", ".progmem_fonts"])
def test_other_spellings_of_progmem_precede_the_code(mega, name):
    assert mega.ld(mega.asm(f'nop\n.section {name}, "a"\nfont: .byte 1'))["font"] == 0
