"""AVR64 and AVR128 devices, which show one 32 KiB block of flash at address 0x8000.

avr-gcc 5.4 does not know them, so the start-up code is written here. The values are avr-ld 2.44's.
"""
import pytest

from harness import WHITTLE, avr_board, on

AVR64 = avr_board("avr64", "avrxmega2", "avrxmega2_flmap")
AVR128 = avr_board("avr128", "avrxmega4", "avrxmega4_flmap")
IN_RAM = avr_board("in-ram", "avrxmega4", "avrxmega4")

PROGRAM = """
    .global __flmap_init_start, __flmap_noinit_start, __flmap_lock_mask
    __flmap_lock_mask = 0x80
    .section .init3, "ax"
    rjmp __flmap_init_label
    __flmap_init_start: ori r18, __flmap_value_with_lock
    __flmap_noinit_start: ldi r31, hi8(constant)
    .section .rodata
    constant: .byte 7, 8
    .data
    .word 1
"""


def linked(project, *options):
    return project.ld(project.asm(PROGRAM), *options)


@pytest.mark.parametrize("project, block", [(AVR64, 1), (AVR128, 3)], indirect=["project"],
                         ids=["avr64", "avr128"])
@pytest.mark.parametrize("level", ["", "--relax", "-Oz"])
def test_constants_lie_in_the_last_block(project, block, level):
    image = linked(project, level)
    assert image["constant"] == 0xa08000
    assert image.sections[".rodata"].load_address == image["__rodata_load_start"] == block << 15
    assert image["__rodata_load_end"] == (block << 15) + 2
    assert image["__flmap_init_label"] == image["__flmap_init_start"]
    assert image.word("__flmap_init_start", 2) == 0x6020 | block << 8  # ori r18, block << 4


@on(AVR128)
@pytest.mark.parametrize("option, load_address, address, value", [
    ("__flmap=1", 0x8000, 0xa08000, 0x10), ("__RODATA_FLASH_START__=64K", 0x10000, 0xa08000, 0x20),
    ("__flmap=0", 8, 0xa08008, 0), ("__flmap_lock=1", 0x18000, 0xa08000, 0xb0),
    ("__flmap_bpos=2", 0x18000, 0xa08000, 0xc)])
def test_symbols_choose_the_block_and_lock_it(project, option, load_address, address, value):
    image = linked(project, f"--defsym={option}")
    assert image.sections[".rodata"].load_address == load_address
    assert (image["constant"], image["__flmap_value_with_lock"]) == (address, value)


@on(AVR128)
def test_a_start_inside_a_block_is_refused(project):
    assert "not the start of a 32 KiB block" in project.ld_error(
        project.asm(PROGRAM), "--defsym=__RODATA_FLASH_START__=0x9000")


@on(AVR64)
def test_code_and_constants_have_to_fit_the_last_block_together(project):
    def filler(size):
        return project.asm(f".text\n.space {size}")
    assert linked(project, filler(0xfff6))["constant"] == 0xa0fffe
    assert "region `rodata'" in project.ld_error(project.asm(PROGRAM), filler(0xfff8))


@on(IN_RAM)
def test_with_constants_in_ram_start_up_code_leaves_the_mapping_alone(project):
    image = linked(project, "--defsym=__flmap_lock=1")
    assert image["constant"] == 0x802002
    assert image["__flmap_init_label"] == image["__flmap_noinit_start"]
    assert image["__flmap_value_with_lock"] == image["__do_init_flmap"] == 0


@on(AVR64)
def test_a_flat_image_has_the_constants_at_their_load_address(project):
    project.sh(WHITTLE, project.board.emulation, project.asm(PROGRAM), "--oformat=binary -o a.bin")
    assert (project.folder / "a.bin").read_bytes()[0x8000:] == b"\x07\x08"
