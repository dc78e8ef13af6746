"""Devices and shorthands that the AVR tests share."""
from harness import Image, Project, avr_board
from harness.tools import Argument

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


def function(name: str, body: str, section: str = "") -> str:
    """An assembly function in a section of its own. Its instructions are separated by `;`."""
    return (f'.section {section or ".text." + name}, "ax"\n.global {name}\n'
            f".type {name}, @function\n{name}:\n" + body.replace(";", "\n")
            + f"\n.size {name}, . - {name}\n")


def rewritten(project: Project, source: str, *options: str) -> Image:
    """Assembly linked by itself, with -Oz."""
    return project.ld(project.asm(source), "-Oz", *options)


def bodies(image: Image, kind: str) -> list[str]:
    return [name for name in image.symbols if name.startswith(kind + ".")]


def runs_alike(project: Project, *inputs: Argument, options: str = "-Wl,-Oz") -> Image:
    """Requires a smaller image that prints what GNU ld's prints."""
    ours = project.link(*inputs, options, "-Wl,--gc-sections")
    theirs = project.link(*inputs, "-mrelax -Wl,--gc-sections", gnu=True)
    assert ours.flash_size < theirs.flash_size
    assert ours.run() == theirs.run() != ""
    return ours
