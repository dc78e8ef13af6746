"""Sources and readers that the Cortex-M tests share."""
import struct
import textwrap

from harness import Image, cortex_m_board

# QEMU has no Cortex-M23, but its Cortex-M33 runs the same code.
M23 = cortex_m_board("m23", "-mcpu=cortex-m23", "mps2-an505", flash=0x10000000, ram=0x38000000)
CANNOT_UNWIND = 1


def thumb(source: str) -> str:
    return ".syntax unified\n.thumb\n" + textwrap.dedent(source) + "\n"


def function(name: str, body: str, section: str = "", flags: str = "ax") -> str:
    """A global function, by default in a section of its own."""
    return thumb(f'.section {section or ".text." + name}, "{flags}", %progbits\n'
                 f".global {name}\n.type {name}, %function\n{name}:\n"
                 f"{textwrap.dedent(body)}\n.size {name}, . - {name}")


def prel31(place: int, word: int) -> int:
    return (place + (word & 0x3fffffff) - (word & 0x40000000)) % 2**32


def index_entries(image: Image) -> list[tuple[int, int]]:
    """Each entry's address, and its inline word or the address of its .ARM.extab entry."""
    start, end = image["__exidx_start"], image["__exidx_end"]
    entries = []
    for place in range(start, end, 8):
        code, how = struct.unpack("<II", image.read(place, 8))
        is_inline = how == CANNOT_UNWIND or how >> 31
        entries.append((prel31(place, code), how if is_inline else prel31(place + 4, how)))
    return entries


def unwind_answer(entries: list[tuple[int, int]], address: int) -> int:
    return next((how for start, how in reversed(entries) if start <= address), CANNOT_UNWIND)
