"""A load image that AT(address) places has to fit the region that it starts in."""
import pytest

from harness import on

MEMORY = """MEMORY { rom : ORIGIN = 0x1000, LENGTH = 4K
                     ram : ORIGIN = 0x8000, LENGTH = 8K %s }"""


def link(project, run, constants, load_address, regions="", *options):
    code = project.asm(f'.section .rodata, "a"\n.space {constants}\n.data\n.space 200, 1\n'
                       '.section .more, "aw"\n.space 40, 1')
    return run(code, "-e 0", options, script=MEMORY % regions + f"""
        SECTIONS {{ .rodata : {{ *(.rodata) }} >rom
                    image = .;
                    .data : AT({load_address}) {{ *(.data) }} >ram
                    .more : {{ *(.more) }} >ram }}""")


@on("rv32", "m4", "uno")
@pytest.mark.parametrize("constants, load_address, regions, over", [
    (4000, "image", "", 144),
    (3880, "image", "", 24),  # only the section that inherits the load offset is over
    (4096, "image", "", 240),
    (4090, "ALIGN(LOADADDR(.rodata) + SIZEOF(.rodata), 256)", "", 240),
    (4096, "image", "settings : ORIGIN = 0x2000, LENGTH = 4K", 240),
    (4000, "image", "whole : ORIGIN = 0, LENGTH = 32K", 144),
    (16, "0x1f80", "", 112)])
def test_an_image_past_the_end_is_an_overflow(project, constants, load_address, regions, over):
    messages = link(project, project.ld_error, constants, load_address, regions)
    assert f"region `rom' overflowed by {over} bytes" in messages
    assert "Largest symbols in `rom'" in messages


@pytest.mark.parametrize("constants, load_address, regions", [
    (3856, "image", ""),
    (4096, "ORIGIN(second)", "second : ORIGIN = 0x2000, LENGTH = 4K"),
    (4096, "0x2000", ""),
    (4096, "ADDR(.data) + 0x10000000", "")])
def test_an_image_that_fits_or_lies_elsewhere_links(rv32, constants, load_address, regions):
    assert link(rv32, rv32.ld, constants, load_address, regions).stderr == ""


def test_no_check_sections_allows_it(rv32):
    image = link(rv32, rv32.ld, 4000, "image", "", "--no-check-sections")
    assert image.sections[".data"].load_address == 0x1000 + 4000
