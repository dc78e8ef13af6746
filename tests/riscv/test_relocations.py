"""Relocations, applied without relaxation, and their limits."""
import pytest

from harness import Image, on
from riscv.code import evaluate, link_code

SCRIPT = """SECTIONS {
  .text 0x10000 : { *(.text) }
  .data 0x7654800 : { *(.data) }
  .tdata : { *(.tdata) }
}"""


@on("rv32", "rv64")
def test_instruction_fields_are_gnu_lds(project):
    project.ld_like_gnu("--no-relax", project.asm("""
        .globl _start, near, value
        _start:
        lui a0, %hi(value); lw a1, %lo(value)(a0); sw a1, %lo(value + 4)(a0)
        1: auipc a0, %pcrel_hi(value + 0x7fc); lw a1, %pcrel_lo(1b)(a0); sw a1, %pcrel_lo(1b)(a0)
        lui a0, %tprel_hi(t); add a0, a0, tp, %tprel_add(t)
        lw a1, %tprel_lo(t)(a0); sw a1, %tprel_lo(t)(a0)
        call near; call near@plt; jal near; c.j near; c.beqz a0, near; bltu a0, a1, near
        .skip 170
        near: c.j _start; c.bnez a0, _start; bge a0, a1, _start; jal _start
        .data
        value: .word near, near - _start, near - .
        .section .tdata, "awT"
        .skip 0x1804
        t: .word 1
    """), script=SCRIPT)


@pytest.mark.parametrize("types, before, after", [
    ("32", 0, 0x12345678), ("64", 0, 0x12345678), ("SET8", 0xffff, 0xff78),
    ("SET16", 0xffffff, 0xff5678), ("SET32", 1, 0x12345678), ("SET6", 0xc1, 0xf8),
    ("SUB6", 0x41, 0x49), ("ADD8", 0x1f0, 0x168), ("ADD16", 1, 0x5679), ("ADD32", 1, 0x12345679),
    ("ADD64", 1 << 32, 0x112345678), ("SUB8", 0x100, 0x188), ("SUB16", 0, 0xa988),
    ("SUB32", 0, 0xedcba988), ("SUB64", 0, 0xffffffffedcba988), ("NONE", 9, 9),
    ("32_PCREL", 0, 0x2345678), ("PLT32", 0, 0x2345678), ("SET8 SUB8 ADD8", 0, 0x78)])
def test_data_fields(rv64, types, before, after):
    relocations = "".join(f".reloc _start, R_RISCV_{name}, value\n" for name in types.split())
    image = link_code(rv64, f"{relocations}.quad {before}", symbols="value = 0x12345678;",
                      clang=True)
    assert image.word("_start", 8) == after


def test_a_uleb128_difference_shrinks_in_value_but_not_in_length(rv32):
    image = link_code(rv32, """
        .rept 20; call _start; .endr
        end:
        .section .gcc_except_table, "a"
        table: .uleb128 end - _start
        .byte 0xaa
    """, clang=True)
    assert image.read("table", 3) == bytes([0x80 | 40, 0, 0xaa])


@on("rv32", "rv64")
def test_a_pcrel_lo_finds_its_auipc_wherever_that_is(project):
    code = """
        j 2f
        1: lw a0, %pcrel_lo(2f)(a1); ret
        2: auipc a1, %pcrel_hi(far); j 1b"""
    assert evaluate(project, code, data=".section .rodata\nfar: .word 0x1234") == 0x1234


@on("rv32", "rv64")
@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
def test_position_independent_code_runs_through_a_static_got(project, clang):
    main = project.c("""
        extern int first, second, absent __attribute__((weak));
        extern int twice(int);
        int (*volatile call)(int);
        int main(void) { call = twice; return &absent ? 1 : call(first) + second; }
    """, "-fPIC", clang=clang)
    other = project.c("int first = 20, second = 2; int twice(int x) { return 2 * x; }")
    assert project.link(main, other).run(status=42) == ""


@on("rv32", "rv64")
@pytest.mark.parametrize("model", ["local-exec", "initial-exec", "global-dynamic"])
def test_thread_local_data_in_each_model(project, model):
    main = project.c("""
        extern __thread int filled, zeroed, far[1000];
        int main(void) { far[999] += 2; return filled + zeroed + far[999]; }
    """, f"-fPIC -ftls-model={model}")
    other = project.c("""
        __thread int filled = 40, zeroed, far[1000];
        int plain[8];
        void *__tls_get_addr(unsigned long *index) {
          return (char *)__builtin_thread_pointer() + index[1] + 0x800;
        }
    """)
    assert project.link(main, other).run(status=42) == ""


def test_picolibcs_script_reserves_room_for_zeroed_thread_local_data(rv32):
    main = rv32.c("__thread int t[9]; int b[9]; int main(void) { return t[8]++ + b[0]++; }")
    image = rv32.link_like_gnu(main, "-Wl,--no-relax", ignore="contents")
    assert image.sections[".bss"].address >= image.sections[".tbss"].end


@pytest.mark.parametrize("instruction, kind, limit", [
    (".insn 0x63", "BRANCH", 4096), (".insn 0x6f", "JAL", 0x100000),
    (".insn 0xc001", "RVC_BRANCH", 256), (".insn 0xa001", "RVC_JUMP", 2048)])
def test_a_jump_out_of_range_names_its_place_target_and_limit(rv32, instruction, kind, limit):
    jump = rv32.asm(f".globl _start\n_start: .reloc ., R_RISCV_{kind}, target\n{instruction}",
                    name="jump")
    for distance in (limit - 2, -limit):
        image = rv32.ld(jump, f"-Ttext=0x200000 --defsym=target={0x200000 + distance}")
        assert f"{0x200000 + distance:x}" in image.disassemble("_start")[0].operands
    for distance in (limit, -limit - 2):
        error = rv32.ld_error(jump, f"-Ttext=0x200000 --defsym=target={0x200000 + distance}")
        assert all(word in error for word in ("jump.o", ".text", "target", f"R_RISCV_{kind}"))
        assert str(limit) in error or hex(limit) in error


def test_a_jump_to_an_odd_address_is_refused(rv32):
    assert "target" in rv32.ld_error(rv32.asm("jal target"), "-Ttext=0x100 --defsym=target=0x201")


@pytest.mark.parametrize("code", ["lui a0, %hi(far)", "lla a0, far", "call far", ".word far"])
def test_rv64_refuses_an_address_out_of_reach(rv64, code):
    assert "far" in rv64.ld_error(rv64.asm(code), "-Ttext=0x100 --defsym=far=0x200000000")


def test_rv32_addresses_wrap_around(rv32):
    source = rv32.asm(".globl _start\n_start: lla a0, high; call high; lui a0, %hi(high)")
    rv32.ld_like_gnu(source, "--no-relax", script=SCRIPT + "high = 0xfff00000;")


def test_a_pcrel_lo_without_its_auipc_is_refused(rv32):
    assert "odd.o" in rv32.ld_error(rv32.asm("1: nop; addi a0, a0, %pcrel_lo(1b)", name="odd"))


def test_an_unknown_relocation_is_refused(rv32):
    source = rv32.asm(".word target", name="odd")
    data = bytearray(source.read_bytes())
    data[Image(source, rv32.board).sections[".rela.text"].offset + 4] = 150
    error = rv32.ld_error(rv32.file("odd.o", bytes(data)), "--defsym=target=0")
    assert "odd.o" in error and "150" in error


def test_a_got_reference_with_an_addend_is_refused(rv32):
    code = "1: auipc a0, %got_pcrel_hi(x + 4); lw a0, %pcrel_lo(1b)(a0)\n.globl x\nx: .word 0"
    assert "addend" in rv32.ld_error(rv32.asm(code))


def test_the_low_half_of_a_got_reference_takes_no_addend(rv32):
    code = rv32.asm("""
        .globl _start
        _start: auipc a0, %got_pcrel_hi(_start); lw a0, %pcrel_lo(_start + 4)(a0)""")
    assert "addend" in rv32.ld_error(code)
