"""Compares an image with GNU ld's. Each aspect is listed as text, and the listings are diffed.

File offsets, sections that are not allocated, and the order of symbols and of section headers are
the linker's own affair.
"""
import difflib
from collections.abc import Callable

from .image import Image, Section, Segment

MOST_LINES = 60


def allocated(image: Image) -> list[Section]:
    return sorted((section for section in image.section_list if "A" in section.flags),
                  key=lambda section: (section.address, section.name, section.load_address))


def list_sections(image: Image) -> list[str]:
    # Whether an output section could be merged again means nothing to a loader.
    return [f"{s.name} {s.type} {s.flags.replace('M', '').replace('S', '')} at {s.address:#x} "
            f"from {s.load_address:#x} size {s.size:#x} align {s.alignment}"
            for s in allocated(image)]


def without_headers(image: Image, segment: Segment) -> Segment:
    """GNU ld stretches the first segment down over the ELF headers when they fit below it."""
    if segment.type != "LOAD" or segment.offset or not segment.memory_size:
        return segment
    starts = [s.address - segment.address for s in allocated(image) if s.size]
    skip = min((at for at in starts if 0 <= at < segment.memory_size), default=0)
    return Segment("LOAD", segment.flags, segment.address + skip, segment.load_address + skip,
                   max(segment.file_size - skip, 0), segment.memory_size - skip,
                   segment.alignment, skip)


def list_segments(image: Image) -> list[str]:
    segments = [without_headers(image, segment) for segment in image.segments]
    return [f"{s.type} {s.flags} at {s.address:#x} from {s.load_address:#x} "
            f"file {s.file_size:#x} memory {s.memory_size:#x}"
            for s in segments if s.memory_size and s.type in ("LOAD", "TLS", "ARM_EXIDX", "NOTE")]


def list_symbols(image: Image) -> list[str]:
    """Mapping symbols and the assembler's labels are left out."""
    return [f"entry {image.entry:#x}"] + sorted(
        f"{s.name} = {s.value:#x} size {s.size} {s.type} {s.binding}" for s in image.symbol_list
        if s.type not in ("FILE", "SECTION") and s.section != "UNDEF"
        and not s.name.startswith(("$", ".L")))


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
        lines = list(difflib.unified_diff(listing(theirs), listing(ours), lineterm="", n=1))[2:]
        if lines:
            report += [f"{aspect}:", *[line for line in lines if line[0] != "@"][:MOST_LINES]]
    return "\n".join(report)
