import pytest
from arm.helpers import M23, function, thumb
from harness import on

ROUND_TRIP = """
    __attribute__((noipa)) int in_flash(int a, int b, int c, int d, int e) {
      return a + 2 * b + 3 * c + 4 * d + e;
    }
    __attribute__((noipa, section(".ramfunc"))) int in_ram(int a, int b, int c, int d, int e) {
      return in_flash(a, b, c, d, e) + 1;
    }
    int main(void) { return in_ram(1, 2, 3, 4, 5) + in_ram(0, 0, 0, 0, 5); }
"""
FAR = "SECTIONS { .text 0x1000 : { *(.text .text.*) } .ram 0x20000000 : { *(.ram*) } }"
FAR_FUNCTION = function("far", "bx lr", ".ram")
PURE = "0x20000006"


def veneers(image):
    return [symbol for symbol in image.symbol_list if symbol.name.endswith("_veneer")]


@pytest.mark.parametrize("options", ["", "-Wl,--pic-veneer"])
@on("m0", M23, "m3")
def test_calls_run_from_flash_to_ram_and_back(project, options):
    image = project.link(project.c(ROUND_TRIP), options)
    image.run(status=42)
    assert [(v.name, v.section) for v in veneers(image) if "in_" in v.name] in (
        [("__in_ram_veneer", ".text"), ("__in_flash_veneer", ".data")],
        [("__in_flash_veneer", ".data"), ("__in_ram_veneer", ".text")])


@pytest.mark.parametrize("board, flags, expected", [
    ("m0", "ax", ["push", "ldr", "str", "pop", ".word"]),
    ("m0", PURE, ["push", "movs", "lsls", "adds", "str", "pop"]),
    (M23, "ax", ["movw", "movt", "bx"]),
    ("m3", "ax", ["ldr.w", ".word"]),
    ("m3", PURE, ["movw", "movt", "bx"]),
])
def test_the_form_suits_the_core_and_the_memory(new_project, board, flags, expected):
    project = new_project(board)
    start = project.asm(function("_start", "nop; bl far", flags=flags) + FAR_FUNCTION)
    assert project.ld(start, script=FAR).mnemonics("__far_veneer") == expected


@pytest.mark.parametrize("options", ["", "-Wl,--pic-veneer"])
@on("m0", "m3")
def test_execute_only_veneers_keep_the_arguments(project, options):
    main = project.asm(
        function("main", "push {lr}; movs r0, #40; movs r1, #2; bl add; pop {pc}", flags=PURE)
        + function("add", "adds r0, r1; bx lr", ".ramfunc"))
    image = project.link(main, options)
    image.run(status=42)
    assert ".word" not in image.mnemonics("__add_veneer")


def test_armv6m_code_gets_its_own_kind_in_a_mixed_image(m3):
    small_core = m3.asm(function("_start", "bl far"), "-mcpu=cortex-m0")
    image = m3.ld(small_core, m3.asm(FAR_FUNCTION), script=FAR)
    assert image.mnemonics("__far_veneer")[0] == "push"


@pytest.mark.parametrize("distance, count", [(0xfffffe, 0), (0x1000000, 1),
                                             (-0x1000000, 0), (-0x1000002, 1)])
def test_one_is_added_only_beyond_the_reach_of_the_call(m0, distance, count):
    image = m0.ld(m0.asm(function("_start", "bl rom")), "-Ttext=0x8000000",
                  f"--defsym=rom={0x8000004 + distance + 1}")
    assert len(veneers(image)) == count


def test_a_conditional_branch_is_extended_by_a_plain_one(m3):
    start = m3.asm(function("_start", "beq.w far") + FAR_FUNCTION)
    image = m3.ld(start, script=FAR.replace("0x20000000", "0x400000"))
    (branch,) = image.disassemble("__far_veneer")
    assert branch.mnemonic == "b.w" and "<far>" in branch.operands


def test_one_goes_beside_its_caller_when_the_end_is_too_far(m3):
    start = m3.asm(function("_start", "beq.w far") + function("bulk", ".space 0x110000")
                   + FAR_FUNCTION)
    image = m3.ld(start, script=FAR)
    assert image["__far_veneer"] < image["bulk"]


def test_code_that_runs_into_the_next_section_is_not_split(m3):
    first = m3.asm(function("main", "push {r4, lr}; bl far", ".text.parts"))
    second = m3.asm(thumb('.section .text.parts, "ax"; adds r0, #2; pop {r4, pc}')
                    + function("far", "movs r0, #40; bx lr", ".ramfunc"))
    m3.link(first, second).run(status=42)


def test_an_address_that_the_script_gives_late_leaves_no_veneer(m3):
    image = m3.ld(m3.asm(function("_start", "bl late")), script="""
        SECTIONS { .text 0x60000000 : { *(.text.*) } late = later; later = ADDR(.text) + 0x101; }
    """)
    assert image.sections[".text"].size == 4


def test_subalign_does_not_misalign_a_veneer(m4):
    code = m4.asm(""".syntax unified; .thumb; .text; nop; bl far
                     .section .ram, "ax"; .thumb_func; far: bx lr""")
    image = m4.ld(code, "-e 0", script=FAR.replace("0x1000 :", "0x1000 : SUBALIGN(2)"))
    assert image["__far_veneer"] & ~1 == 0x1008
