"""Compares an image with GNU ld's. Each aspect is listed as text, and the listings are diffed.

File offsets, sections that are empty or not allocated, and the order of symbols and of section
headers are the linker's own affair.
"""
import difflib
import math
from collections.abc import Callable

from .image import Image, Section, Segment

MOST_LINES = 60


def allocated(image: Image) -> list[Section]:
    return sorted((s for s in image.section_list if "A" in s.flags and s.size),
                  key=lambda s: (s.address, s.name, s.load_address))


def loader_flags(section: Section) -> str:
    """Whittle's .data is writable even if it holds only constants, so that flag is left out."""
    compared = "AXT" if section.name == ".data" else "WAXT"
    return "".join(flag for flag in section.flags if flag in compared)


def list_sections(image: Image) -> list[str]:
    return [f"{s.name} {s.type} {loader_flags(s)} "
            f"at {s.address:#x} from {s.load_address:#x} size {s.size:#x} "
            f"align {math.gcd(s.alignment, s.address)}" for s in allocated(image)]


def holds(segment: Segment, section: Section) -> bool:
    if section.address < segment.address or section.end > segment.address + segment.memory_size:
        return False
    if section.type == "NOBITS":
        return "T" not in section.flags and segment.type == "LOAD"
    return section.offset - segment.offset == section.address - segment.address


def list_segments(image: Image) -> list[str]:
    """By the sections in them, since GNU ld stretches a segment over headers and empty sections."""
    lines, sections = [], allocated(image)
    for segment in image.segments:
        names = [section.name for section in sections if holds(segment, section)]
        if names and segment.type in ("LOAD", "TLS", "ARM_EXIDX", "NOTE"):
            # Whether an empty section makes its segment writable differs among GNU ld's versions.
            writes = any("W" in s.flags for s in sections if holds(segment, s))
            flags = segment.flags if writes else segment.flags.replace("W", "")
            lines.append(f"{segment.type} {flags} with {' '.join(names)}, loaded "
                         f"{(segment.address - segment.load_address) % 2**32:#x} lower")
    return lines


def list_symbols(image: Image) -> list[str]:
    """Without mapping symbols, the assembler's labels and GNU ld's helper for dynamic TLS."""
    return [f"entry {image.entry:#x}"] + sorted(
        f"{s.name} = {s.value:#x} size {s.size} {s.type} {s.binding}" for s in image.symbol_list
        if s.type not in ("FILE", "SECTION") and s.section != "UNDEF"
        and not s.name.startswith(("$", ".L", "L0\1", "_TLS_MODULE_BASE_")))


def functions_and_variables(image: Image) -> dict[str, int]:
    """Their addresses. Those of constants depend on where GNU ld's version puts merged strings."""
    return {s.name: s.value for s in image.symbol_list if s.type == "FUNC" or
            s.type == "OBJECT" and s.section in image.sections
            and "W" in image.sections[s.section].flags}


def list_contents(image: Image) -> list[str]:
    return [f"{s.name}+{at:#x}: {s.data[at:at + 16].hex(' ')}"
            for s in allocated(image) for at in range(0, len(s.data), 16)]


ASPECTS: dict[str, Callable[[Image], list[str]]] = {
    "sections": list_sections, "segments": list_segments, "symbols": list_symbols,
    "contents": list_contents}


def differences(ours: Image, theirs: Image, ignore: str = "") -> str:
    """Empty if the images agree. Lines with + are ours, and lines with - are theirs."""
    assert set(ignore.split()) <= set(ASPECTS), f"cannot ignore {ignore}"
    report = []
    for aspect, listing in ASPECTS.items():
        if aspect in ignore.split():
            continue
        own = listing(ours)
        if "__flmap" not in theirs.symbols:  # The scripts of avr-ld 2.26 lack these symbols.
            own = [line for line in own if not line.startswith(("__flmap", "__do_init_flmap"))]
        lines = list(difflib.unified_diff(listing(theirs), own, lineterm="", n=1))[2:]
        if lines:
            report += [f"{aspect}:", *[line for line in lines if line[0] != "@"][:MOST_LINES]]
    return "\n".join(report)
