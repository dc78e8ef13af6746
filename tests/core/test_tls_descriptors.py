"""Calls of a TLS descriptor's resolver become loads of the offset that it would return."""
import pytest

from arm.helpers import function
from harness import on
from incremental.relinking import Firmware

# The functions repeat each other, so that -Oz has something to share, and keep values in registers
# that a resolver preserves and an ordinary call would not.
USER = """
    extern __thread int filled, zeroed, far[1000];
    static __thread int own = 5;
    #define STEP(name, n) __attribute__((noinline)) int name(int a, int b, int c, int d) { \\
      far[999] += a * b + c * d; own += n; return (filled + a) * b + (zeroed ^ c) - d + own; }
    STEP(one, 1) STEP(two, 2) STEP(three, 1)
    unsigned result(void) {
      int sum = one(1, 2, 3, 4);
      sum += two(2, 3, 4, 5);
      return sum + three(3, 4, 5, 6) + far[999];
    }
"""
MAIN = "unsigned result(void); int main(void) { return result() != 482; }"
VARIABLES = "__thread int filled = 40, far[1000] = {1}, zeroed;"
OPTIONS = ["", "-Wl,--no-relax", "-Wl,-Os", "-Wl,--gc-sections,-Oz", "-Wl,--emit-relocs"]
DESCRIPTORS = "-fPIC -mtls-dialect=desc"
# Variables are used where they are loaded, after the control block that the ABI puts first.
ARM_THREAD_POINTER = function("__aeabi_read_tp", "ldr r0, =thread_data - 8; bx lr")


def arm_script(project):
    return project.board.script.read_text().replace(".bss ", """
        .tdata : ALIGN(8) { thread_data = .; *(.tdata .tdata.*) } >ram AT>ram
        .tbss : { *(.tbss .tbss.*) } >ram AT>ram
        .bss (. + 16) """, 1)


@on("rv32", "rv32im", "rv64")
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("relax", ["-mrelax", "-mno-relax"])
def test_riscv_code_runs(project, options, relax):
    user = project.c(USER, DESCRIPTORS, relax, "-g", clang=True)
    project.link(project.c(MAIN), user, project.c(VARIABLES), options).run()


@pytest.mark.parametrize("offset, options, expected", [
    (2044, "", ["addi"]), (2048, "", ["lui", "addi"]),
    (4, "--no-relax", ["addi", "addi", "lui", "addi"])])
def test_relaxation_leaves_only_what_loads_the_offset(rv32, offset, options, expected):
    code = rv32.asm(f"""
        .globl _start
        _start: auipc a1, %tlsdesc_hi(variable)
                lw a2, %tlsdesc_load_lo(_start)(a1)
                addi a0, a1, %tlsdesc_add_lo(_start)
                jalr t0, 0(a2), %tlsdesc_call(_start)
        .section .tbss, "awT", @nobits; .space {offset}; variable: .word 0
    """, clang=True)
    assert rv32.ld(code, options).mnemonics("_start") == expected


@on("m0", "m3")
@pytest.mark.parametrize("options", OPTIONS)
def test_thumb_code_runs(project, options):
    inputs = [project.c(MAIN), project.c(USER, "-fPIC -mtls-dialect=gnu2 -g"),
              project.c(VARIABLES), project.asm(ARM_THREAD_POINTER)]
    project.link(inputs, options, script=arm_script(project)).run()


@on("m0", "m3")
@pytest.mark.parametrize("options", ["", "-Wl,-Oz"])
def test_a_thumb_call_may_be_written_out(project, options):
    main = project.asm(function("main", """
        push {r4, lr}
        ldr.n r0, 2f
        1: .tlsdescseq second
        add r0, pc
        .tlsdescseq second
        ldr.n r1, [r0, #4]
        .tlsdescseq second
        blx r1
        pop {r4, pc}
        .balign 4
        2: .word second(tlsdesc) + (. - 1b + 1)
    """) + '.section .tdata, "awT"; .balign 4; .word 1; second: .word 2')
    project.link(main, options, script=arm_script(project)).run(status=8 + 4)


@on("rv32", "m3")
def test_descriptors_pass_through_a_partial_link(project):
    is_arm = project.board.family == "arm"
    user = project.c(USER, "-fPIC -mtls-dialect=gnu2" if is_arm else DESCRIPTORS, clang=not is_arm)
    joined = project.ld("-r", project.c(VARIABLES), project.c(MAIN), user,
                        project.asm(ARM_THREAD_POINTER) if is_arm else [])
    project.link(joined.path, script=arm_script(project) if is_arm else "").run()


@pytest.mark.parametrize("relax", ["-mrelax", "-mno-relax"])
def test_descriptors_are_right_after_an_update(rv32, relax):
    firmware = Firmware(rv32)
    firmware.inputs.append(rv32.c(USER, DESCRIPTORS, relax, name="user", clang=True))
    variables = "__thread int far[1000] = {1}, %s;"
    firmware.source("variables", variables % "filled = 40, zeroed = 0, spare = 1",
                    "-fno-data-sections")
    assert firmware.full().run() == "482\n"
    rv32.c(USER.replace("+ far[999];", "+ far[999] + filled;"), DESCRIPTORS, relax, name="user",
           clang=True)
    assert firmware.update().run() == "522\n"
    firmware.source("variables", variables % "spare = 1, zeroed = 0, filled = 40",
                    "-fno-data-sections")
    assert firmware.link("-Wl,--incremental").run() == "522\n"
