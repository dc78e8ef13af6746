"""The run-time unwind tables."""
import struct

import pytest
from elftools.dwarf.callframe import CIE, FDE, ZERO
from harness import on

UNWIND = "-fasynchronous-unwind-tables"
SCRIPT = """
    SECTIONS {
      .text 0x10000 : { *(.text*) }
      .eh_frame_hdr : { *(.eh_frame_hdr) }
      .eh_frame : { KEEP(*(.eh_frame)) }
      .gcc_except_table : { *(.gcc_except_table*) }
      .data : { *(.*data*) }
    }
"""
TERMINATOR = '.section .eh_frame, "a"; .balign 4; .word 0'
CATCHER = """
    void may_throw();
    extern "C" int %s() { try { may_throw(); } catch (...) { return 1; } return 0; }
"""
RUNTIME = """
    void may_throw() {}
    extern "C" void __gxx_personality_v0() {}
    extern "C" void __cxa_begin_catch() {}
    extern "C" void __cxa_end_catch() {}
    extern "C" void plain() {}
"""


def records(image, kind):
    return [r for r in image.elf.get_dwarf_info().EH_CFI_entries() if isinstance(r, kind)]


def described(image):
    return sorted((fde["initial_location"], fde["address_range"]) for fde in records(image, FDE))


def extents(image, names):
    return sorted((image[name], image.symbols[name].size) for name in names.split())


def chain(project, clang=False):
    return [project.c(source, UNWIND, clang=clang) for source in (
        "int b(int); int unused(int x) { return b(x) + 2; } int a(int x) { return b(x) + 1; }",
        "int c(int); int spare(int x) { return c(x) + 5; }",
        "int c(int); int b(int x) { return c(x) * c(x + 1); }",
        "int c(int x) { return x + 3; }")]


@on("rv32", "rv64")
@pytest.mark.parametrize("clang", [False, True])
def test_only_live_functions_keep_their_records(project, clang):
    objects = chain(project, clang)
    image, gnu = (project.ld(objects, "-e a --gc-sections", script=SCRIPT, gnu=gnu)
                  for gnu in (False, True))
    assert described(image) == extents(image, "a b c")
    assert len(records(image, CIE)) == 1
    assert image.sections[".eh_frame"].size <= gnu.sections[".eh_frame"].size


def test_cie_precedes_its_records_when_the_script_reorders_files(rv32):
    objects = chain(rv32)
    script = SCRIPT.replace("KEEP(", f"KEEP(*{objects[-1].name}(.eh_frame)) KEEP(")
    image = rv32.ld(objects, "-e a", script=script)
    assert [cie.offset for cie in records(image, CIE)] == [0]
    assert described(image) == extents(image, "unused spare a b c")


@on("rv32", "rv64")
def test_only_the_last_terminator_stays(project):
    first, *rest = chain(project)
    image = project.ld(first, project.asm(TERMINATOR), rest, project.asm(TERMINATOR), "-e a",
                       script=SCRIPT)
    assert [end.offset for end in records(image, ZERO)] == [image.sections[".eh_frame"].size - 4]


def test_catch_table_and_personality_live_with_their_function(rv32):
    objects = rv32.cxx(CATCHER % "catcher"), rv32.cxx(RUNTIME)
    used, unused = (rv32.ld(objects, "--gc-sections -e", entry, script=SCRIPT)
                    for entry in ("catcher", "plain"))
    assert "__gxx_personality_v0" in used and ".gcc_except_table" in used.sections
    assert "__gxx_personality_v0" not in unused and ".gcc_except_table" not in unused.sections


def test_cies_with_different_personalities_stay_apart(rv32):
    function = """
        .globl {0}; {0}: .cfi_startproc; .cfi_personality 0x1b, {1}; ret; .cfi_endproc
    """
    objects = [rv32.asm(function.format(*names)) for names in ("ac", "bc", "cb")]
    image = rv32.ld(objects, "-e a", script=SCRIPT)
    first, second, third = (fde.cie.offset for fde in records(image, FDE))
    assert first == second != third


def test_discarded_copy_of_an_inline_function_loses_its_record(rv32):
    source = """
        [[gnu::noinline]] inline int shared(int x) { return x * x + 7; }
        extern "C" int %s(int x) { return shared(x) + 1; }
    """
    image = rv32.ld([rv32.cxx(source % name, UNWIND) for name in "ab"], "-e a", script=SCRIPT)
    assert described(image) == extents(image, "a b _Z6sharedi")


@on("rv32", "rv64")
def test_header_indexes_every_record_by_address(project):
    objects = chain(project)
    script = SCRIPT.replace("*(.text*)", "*(.text.c) *(.text*)")
    image = project.ld(objects, "-e a --gc-sections --eh-frame-hdr", script=script)
    header, table = image.sections[".eh_frame_hdr"], image.sections[".eh_frame"]
    encodings, pointer, count = struct.unpack_from("<4sii", header.data)
    assert encodings == b"\x01\x1b\x03\x3b" and count == 3
    assert header.address + 4 + pointer == table.address
    assert list(struct.iter_unpack("<ii", header.data[12:])) == sorted(
        (fde["initial_location"] - header.address, table.address + fde.offset - header.address)
        for fde in records(image, FDE))
    assert [s.address for s in image.segments if s.type == "GNU_EH_FRAME"] == [header.address]


def test_unreadable_table_is_passed_on_with_a_warning(rv32):
    odd = rv32.asm('.globl a; a: ret; .section .eh_frame, "a"; .word 4, 99')
    image = rv32.ld(odd, "-e a", script=SCRIPT)
    assert ".eh_frame cannot be read" in image.stderr
    assert image.sections[".eh_frame"].data == struct.pack("<ii", 4, 99)


def test_every_call_in_rewritten_code_has_a_record(rv32):
    code = rv32.c("""
        volatile int g[8];
        __attribute__((noipa)) int depth(void) { return g[7]; }
        int f(int x) { g[0] = 1; return depth() + g[1] * x; }
        int h(int x) { g[5] += x; return depth() + g[1] * x; }
        int _start(int x) { return f(x) + h(x); }""", UNWIND, "-fno-function-sections -fno-inline")
    image = rv32.ld(code, "-Oz", script=SCRIPT)
    for name in (name for name in image.symbols if name.startswith("tail.")):
        assert not any("jal" in mnemonic for mnemonic in image.mnemonics(name))
    assert all(any("jal" in mnemonic for mnemonic in image.mnemonics(name)) for name in "fh")


def test_a_function_with_a_record_does_not_shrink_to_nothing(rv32):
    code = rv32.c("""
        int real(int);
        __attribute__((noipa)) int wrapper(int x) { return real(x); }
        __attribute__((noipa)) int real(int x) { return x * 77 + 1; }
        int _start(int x) { return wrapper(x) + 1; }
    """, UNWIND, "-fno-function-sections -fno-toplevel-reorder")
    assert all(size for _, size in described(rv32.ld(code, "-Os", script=SCRIPT)))


@pytest.mark.parametrize("options", ["", "--gc-sections", "--eh-frame-hdr", "-Oz"])
def test_an_unloaded_table_may_be_far_from_its_code(rv64, options):
    code = rv64.asm(".globl _start; _start: .cfi_startproc; addi a0, a0, 1; ret; .cfi_endproc")
    script = """
        ENTRY(_start)
        SECTIONS {
          .text 0x80000100 : { *(.text) }
          .eh_frame 0 (INFO) : { KEEP(*(.eh_frame)) }
          .eh_frame_hdr 0 (INFO) : { *(.eh_frame_hdr) }
        }
    """
    ours, theirs = rv64.ld(code, options, script=script), rv64.ld(code, script=script, gnu=True)
    assert ours.sections[".eh_frame"].data == theirs.sections[".eh_frame"].data
    assert ours.flash_size == theirs.flash_size
    assert "out of range" in rv64.ld_error(code, script=script.replace("(INFO)", ""))
