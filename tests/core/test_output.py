"""The ELF file, as its readers see it."""
import shutil

import pytest

from core.parts import FIRMWARE, MEMORY, sections, unit
from harness import WHITTLE, Image, on

PROGRAM = r"""
    #include <stdio.h>
    int counter = 3;
    int main(void) { return printf("%d\n", counter) < 0; }
"""


def loads(image):
    return [s for s in image.segments if s.type == "LOAD"]


def test_data_is_loaded_in_flash_and_runs_in_ram(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 8", ".data aw 4", ".bss awb 16"),
                             script=FIRMWARE)
    assert [(s.address, s.load_address, s.file_size, s.memory_size) for s in loads(image)] == [
        (0x8000000, 0x8000000, 8, 8), (0x20000000, 0x8000008, 4, 20)]


@on("rv32", "m3")
def test_headers_are_not_loaded_over_a_bootloader(project):
    image = project.ld("-e 0", sections(project, ".text ax 8"),
                       script="SECTIONS { .text 0x8000400 : { *(.text) } }")
    assert [(s.load_address, s.file_size) for s in loads(image)] == [(0x8000400, 8)]


def test_headers_are_loaded_when_the_script_asks(rv32):
    image = rv32.ld("-e 0", sections(rv32, ".text ax 8"), script="""
        PHDRS { all PT_LOAD FILEHDR PHDRS; }
        SECTIONS { . = 0x10000 + SIZEOF_HEADERS; .text : { *(.text) } :all }""")
    assert [(s.offset, s.address) for s in loads(image)] == [(0, 0x10000)]


def test_phdrs_chooses_segments_and_later_sections_inherit_them(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 8", ".rodata a 4", ".data aw 4"),
                             script=MEMORY + """
        PHDRS { code PT_LOAD FLAGS(1); data PT_LOAD; }
        SECTIONS {
          .text : { *(.text) } >flash :code
          .rodata : { *(.rodata) } >flash
          .data : { *(.data) } >ram AT>flash :data
        }""")
    assert [(s.flags, s.file_size) for s in loads(image)] == [("X", 12), ("RW", 4)]


def test_distant_sections_do_not_make_a_large_file(rv32):
    image = rv32.ld("-e 0", sections(rv32, ".a a 4", ".b a 4"),
                    script="SECTIONS { .a 0 : { *(.a) } .b 0x90000000 : { *(.b) } }")
    assert len(loads(image)) == 2 and len(image.data) < 0x10000


def test_segments_offsets_agree_with_their_addresses(rv32):
    image = rv32.link(rv32.c(PROGRAM))
    assert all((s.address - s.offset) % s.alignment == 0 for s in loads(image) if s.file_size)


@on("rv32", "rv64", "m3", "uno")
def test_binutils_read_the_image_without_complaint(project):
    image = project.link(project.c(PROGRAM, "-g"))
    assert "main" in image.tool("readelf", "--all --wide")
    assert ".text" in image.tool("size", "-A")
    project.tool("objcopy", "-O binary", image.path, "raw.bin")
    assert (project.folder / "raw.bin").stat().st_size == image.flash_size


@on("rv32", "m3", "uno")
def test_a_stripped_copy_still_runs(project):
    image = project.link(project.c(PROGRAM, "-g"))
    image.tool("strip")
    assert image.run() == "3\n"


@on("rv32", "m3", "uno")
def test_the_same_inputs_give_the_same_bytes_in_any_folder(project, new_project):
    program = project.c(PROGRAM, "-g", name="main")
    elsewhere = new_project(project.board)
    shutil.copy(program, elsewhere.folder)
    assert project.link(program).data == elsewhere.link("main.o").data


@pytest.mark.parametrize("debug", ["-g3", "-g -gz"])
def test_loaded_bytes_do_not_depend_on_debug_information(rv32, debug):
    plain, described = (rv32.link(rv32.c(PROGRAM, option)) for option in ("", debug))
    assert ([s.data for s in plain.section_list if s.is_loaded]
            == [s.data for s in described.section_list if s.is_loaded])


@on("rv32", "rv64")
def test_the_default_script_gives_gnu_lds_addresses(project):
    source = project.c("""
        int small = 1, zero, large[40] = {2}, zeros[40];
        const char text[] = "constant text";
        extern char _edata[], __bss_start[], _end[];
        char *marks[] = {_edata, __bss_start, _end};
        __attribute__((constructor)) void prepare(void) { zero = small; }
        void _start(void) {}
    """)
    project.ld_like_gnu(source, "--no-relax")


def test_the_target_is_inferred_from_the_first_object(rv32, m3):
    for project, machine in ((rv32, "EM_RISCV"), (m3, "EM_ARM")):
        project.sh(WHITTLE, unit(project, "main", "_start"))
        assert Image(project.folder / "a.out", project.board).elf["e_machine"] == machine


@on("rv32", "m3", "uno")
def test_a_probe_can_link_to_dev_null(project):
    project.sh(WHITTLE, project.board.emulation, unit(project, "main", "_start"), "-o /dev/null")
    assert project.sh("test -c /dev/null").returncode == 0


@on("rv32", "m3")
def test_the_default_script_starts_the_zeroed_range_on_a_boundary(project):
    """Start-up code clears it by words. GNU ld 2.40 starts it at the odd end of the data."""
    code = project.asm("""
        .text; .balign 4; .globl _start; _start: .4byte 0
        .data; .balign 4; .byte 1, 2, 3, 4, 5
        .bss; .balign 8; .globl zeroed; zeroed: .fill 8
        .section .note.ABI-tag, "a", %note; .balign 4; .4byte 0, 0, 1
        .section .rodata; .4byte 1
    """)
    image = project.ld(code)
    assert image["__bss_start"] == image["zeroed"] > image["_edata"]
    assert image.sections[".note.ABI-tag"].address >= image.sections[".rodata"].end
    if project.board.gnu_ld_version >= (2, 44):
        project.ld_like_gnu(code, "-z max-page-size=4096")


def test_the_default_script_puts_the_got_before_the_data(rv32):
    code = rv32.asm(".option pic; .globl _start; _start: la a0, value; .data; value: .4byte 1")
    sections = rv32.ld(code, "--no-relax").sections
    assert sections[".got"].end <= sections[".data"].address


@on("rv32", "m3", "uno")
def test_the_default_script_can_store_the_linkers_version(project):
    code = project.c("void _start(void) {}")
    plain, marked = (project.ld(code, option) for option in ("", "--enable-linker-version"))
    assert b"Whittle" in marked.sections[".comment"].data
    assert b"Whittle" not in plain.sections[".comment"].data
    flat = [project.ld(code, option, "--oformat=binary").path.read_bytes()
            for option in ("", "--enable-linker-version")]
    assert flat[0] == flat[1]
