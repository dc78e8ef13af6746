"""--oformat gives what objcopy makes of the ELF image."""
import pytest

CODE = """
    .globl _start; _start: .fill 37, 2, 0x1234
    .data; .ascii "initial data, over one record long"
    .bss; .space 100
"""


def script(flash, data=0x100):
    return f"""ENTRY(_start) SECTIONS {{
        .text {flash} : {{ *(.text) }}
        .data 0x20000000 : AT({flash + data}) {{ *(.data) }}
        .bss : {{ *(.bss) }}
    }}"""


@pytest.mark.parametrize("flash", [0, 0xffd8, 0xfffd8, 0x8000000])
@pytest.mark.parametrize("name", ["binary", "ihex", "srec"])
def test_formats_match_objcopy(rv32, name, flash):
    code = rv32.asm(CODE)
    ours = rv32.ld(code, "--oformat", name, script=script(flash))
    rv32.tool("objcopy", "-O", name, rv32.ld(code, script=script(flash)).path, ours.path)
    assert ours.data == ours.path.read_bytes()


def test_a_script_can_choose_the_format(rv32):
    image = rv32.ld(rv32.asm(CODE), script="OUTPUT_FORMAT(binary)" + script(0))
    assert image.data.startswith(b"\x34\x12")


def test_a_binary_with_a_huge_gap_is_refused(rv32):
    message = rv32.ld_error(rv32.asm(CODE), "--oformat=binary", script=script(0, 0x80000000))
    assert "over 1 GiB: .text is loaded at 0x0 and .data at 0x80000000" in message


def test_an_unknown_format_is_refused(rv32):
    assert "cannot write the format tekhex" in rv32.ld_error(rv32.asm(CODE), "--oformat=tekhex")
