"""Devices and shorthands that the AVR tests share."""
from harness import Image, Project, avr_board

ATMEGA8 = avr_board("atmega8", "atmega8", "avr4")
ATTINY10 = avr_board("attiny10", "attiny10", "avrtiny")
ATXMEGA128A1 = avr_board("atxmega128a1", "atxmega128a1", "avrxmega7")


def relaxed(project: Project, source: str, *options: str) -> Image:
    """Assembly linked by itself, with --relax."""
    return project.ld(project.asm(source), "--relax", *options)


def destination(image: Image, address: int) -> int:
    """Where the jump or call at this address leads."""
    word = image.word(address, 2)
    if word & 0xe000 == 0xc000:
        return address + 2 + 2 * ((word & 0x7ff) - (word & 0x800))
    assert word & 0xfffc == 0x940c, f"{word:#x} is no jump"
    return 2 * ((word & 1) << 16 | image.word(address + 2, 2))
