import pytest
from arm.helpers import M23, function, thumb
from harness import on

SCRIPT = """
    ENTRY(_start)
    SECTIONS { .text 0x1000 : { *(.text .text.*) } .data 0x20000000 : { *(.data .data.*) } }
"""
TARGETS = function("code", "nop; nop; nop; bx lr") + """
    .balign 4
    .global literal, variable, small
    literal: .word 1, 2
    .data
    .word 0
    variable: .word 3
    small = 0x7b
"""


@pytest.mark.parametrize("use", [
    ".word code, code + 4, variable - 8; .short small + 0x10; .byte small + 1, 0",
    ".word code - ., variable + 4 - .",
    ".word code(target1), variable(target2)",
    ".reloc ., R_ARM_PREL31, code; .word 0xfffffffc",
    "bl code; bl code + 4; b.w code; beq.w code + 2; bl _start",
    ".reloc ., R_ARM_THM_JUMP11, code; b .; .reloc ., R_ARM_THM_JUMP8, code; bne .",
    "movw r0, #:lower16:code; movt r0, #:upper16:code",
    "movw r0, #:lower16:variable - 8; movt r0, #:upper16:variable - 8",
    "movw r0, #:lower16:(variable - 1f); movt r0, #:upper16:(variable - 1f); 1:",
    "nop; .reloc ., R_ARM_THM_PC12, literal; ldr.w r0, [pc, #-4]",
    "movs r0, #:upper8_15:variable; adds r0, #:upper0_7:variable;"
    "adds r0, #:lower8_15:code; adds r0, #:lower0_7:code",
])
def test_is_applied_as_gnu_ld_does(m3, use):
    m3.ld_like_gnu(m3.asm(function("_start", use)), m3.asm(TARGETS), script=SCRIPT)


def test_short_forms_reach_into_other_files(m3):
    start = m3.asm(function("_start", """
        .reloc ., R_ARM_THM_JUMP6, code; .inst.n 0xb3f0
        .reloc ., R_ARM_THM_PC8, literal; .inst.n 0x48ff
        nop
        .reloc ., R_ARM_THM_ALU_PREL_11_0, literal; .inst.w 0xf2af0004
    """))
    image = m3.ld(start, m3.asm(TARGETS), script=SCRIPT)
    cbz, load, _, adr = image.disassemble("_start")
    assert "<code>" in cbz.operands and "<literal>" in load.operands
    assert f"#{image['literal'] - ((adr.address + 4) & ~3)}" in adr.operands


@pytest.mark.parametrize("option, expected", [
    ("--target1-rel", [0x20000004 - 0x1000, 0x20000004 - 0x1004]),
    ("--target2=abs", [0x20000004, 0x20000004]),
])
def test_options_choose_what_target1_and_target2_mean(m3, option, expected):
    start = m3.asm(function("_start", ".word variable(target1), variable(target2)"))
    image = m3.ld(start, m3.asm(TARGETS), option, script=SCRIPT)
    assert [image.word(0x1000), image.word(0x1004)] == expected


@pytest.mark.parametrize("use, name", [
    (".reloc ., R_ARM_THM_JUMP11, variable; b .", "R_ARM_THM_JUMP11"),
    (".short variable", "R_ARM_ABS16"),
    (".reloc ., R_ARM_THM_PC12, variable; ldr.w r0, [pc, #-4]", "R_ARM_THM_PC12"),
])
def test_a_value_that_does_not_fit_is_an_error(m3, use, name):
    message = m3.ld_error(m3.asm(function("_start", use)), m3.asm(TARGETS), script=SCRIPT)
    assert f"{name} against `variable' is out of range" in message


@on("m0", "m3")
def test_a_call_to_an_undefined_weak_function_does_nothing(project):
    main = project.asm(thumb(".weak absent") + function("main", """
        movs r0, #7
        bl absent
        bx lr
    """))
    project.link(main).run(status=7)


def test_a_jump_to_an_undefined_weak_function_falls_through(m3):
    main = m3.asm(thumb(".weak absent") + function("main", """
        movs r0, #7
        bne.w absent
        b.w absent
        bx lr
    """))
    m3.link(main).run(status=7)


PROGRAM = """
    extern int table[4];
    extern int (*const chosen)(int);
    int twice(int);
    int main(void) { return chosen(table[2]) + (chosen == twice); }
"""
LIBRARY = """
    int table[4] = {1, 2, 20, 4};
    int twice(int x) { return 2 * x; }
    int (*const chosen)(int) = twice;
"""


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
@pytest.mark.parametrize("option", ["-mpure-code", "-fPIC"])
@on("m0", M23, "m4")
def test_code_models_run(project, option, clang):
    objects = [project.c(source, option, clang=clang) for source in (PROGRAM, LIBRARY)]
    script = project.board.script.read_text().replace("*(.data .data.*)", "*(.data .data.* .got)")
    project.link(objects, script=script).run(status=41)


def test_variables_count_from_the_static_base(m3):
    start = m3.c("int first = 1, second = 2; int _start(void) { return second; }",
                 "-frwpi -mno-movt", clang=True)
    image = m3.ld(start, script=SCRIPT)
    assert image.disassemble("_start")[-1].operands == "0x00000004"


@pytest.mark.parametrize("model", ["local-exec", "initial-exec"])
def test_thread_local_variables_follow_the_control_block(m3, model):
    main = m3.c("""
        extern __thread int first, second;
        int main(void) { return first + second; }
    """, f"-ftls-model={model}")
    variables = m3.c("__thread int first __attribute__((aligned(16))) = 30, second = 12;")
    pointer = m3.asm(function("__aeabi_read_tp", "ldr r0, =thread_data - 16; bx lr"))
    script = m3.board.script.read_text().replace(".ARM.extab :", """
        .got : { *(.got .got.plt) } >flash
        .tdata : { thread_data = .; *(.tdata .tdata.*) } >flash
        .ARM.extab :""")
    m3.link(main, variables, pointer, script=script).run(status=42)


def test_data_that_the_script_puts_among_code_is_marked(m3):
    code = m3.asm(function("_start", "bx lr") + ".section .rodata; table: .word 0x47704770")
    image = m3.ld(code, script="SECTIONS { .text : { *(.text.*) *(.rodata) } }")
    assert set(image.mnemonics("table")) <= {".word", ".short"} and image.mnemonics("table")
