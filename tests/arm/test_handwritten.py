"""What assembly does and compilers do not. Each program has to run as it does under GNU ld."""
import pytest
from arm.bare import asm, bodies, c, calls, check, check_asm, link, script
from harness import on

# Each is the function f and its helpers.
PROGRAMS = {
    "runs on into the next function": """
        function f, .text.both; enter; work; end
        function unnamed, .text.both; adds r0, #3; leave; end""",
    "runs on through alignment": """
        function f, .text.both; enter; work; loose; end
        .balign 16
        function unnamed, .text.both; ldr r1, =0x12345; adds r0, r1; leave; .ltorg; end""",
    "runs on after a call": """
        function f, .text.both; enter; work; bl g; end
        function unnamed, .text.both; adds r0, #3; leave; end
        function g; adds r0, #7; lsls r0, #1; bx lr; end""",
    "runs on into the next section after a call": """
        function f; enter; work; bl g; .reloc ., R_ARM_NONE, next; bl g; end
        function next; adds r0, #3; leave; end
        function g; adds r0, #7; lsls r0, #1; bx lr; end""",
    "reaches functions by a sum": """
        function f; ldr r1, =op0; add r1, r1, r0, lsl #5; orr r1, #1; bx r1; .ltorg; end
        .irp n, 0, 1, 2
          .section .text.ops, "ax"; .balign 16; .type op\\n, %function
          op\\n: adds r0, #1 + \\n; bx lr; .size op\\n, 4
        .endr""",
    "restores the flags and returns": """
        function f; push {r4, lr}; ldr r1, =back; b resume; .ltorg; end
        function resume; push {r1}; movs r2, #0; msr APSR_nzcvq, r2; mov r0, #0; pop {pc}; end
        function back; ite eq; moveq r0, #1; movne r0, #2; pop {r4, pc}; end""",
    "is entered in the middle": """
        function f; enter; bl g; bl middle; leave; end
        function g; loose; lsls r1, r0, #1
          .global middle; .thumb_func; middle: adds r0, #50; eors r0, r1; work; bx lr; end""",
    "is entered at a distance from its symbol": """
        function f; enter; bl g + 8; leave; end
        function g; loose; loose 2; loose 3; bx lr; end""",
    "is entered at a computed distance": """
        function f; enter; ldr r2, =slide; adds r2, #8; blx r2; leave; .ltorg; end
        function slide; loose; loose 2; loose 3; loose 4; bx lr; end""",
    "jumps to a computed distance from a label": """
        function f; enter; ldr r2, =1f + 1; adds r2, #12; bx r2; .ltorg; 1: work; leave; end""",
    "does that with the literal after its end": """
        function f; enter; ldr r2, =1f + 1; adds r2, #12; bx r2; 1: work; leave; end""",
    "does that with the label in a variable": """
        function f; enter; ldr r2, =base; ldr r2, [r2]; adds r2, #12; bx r2; .ltorg
          1: work; leave; end
        .section .rodata; .balign 4; base: .word 1b + 1""",
    "adds to the pc": """
        function f; enter; movs r2, #10; add pc, r2; work; leave; end""",
    "calls a part of itself": """
        function f; enter; bl 1f; bl 1f; leave; 1: work; bx lr; end""",
    "calls a part of itself that leaves by a jump": """
        function f, .text.both; enter; cmp r0, #0; beq 2f; bl 1f
          2: adds r0, #9; leave; 1: work; b g; end
        function g, .text.both; adds r0, #1; bx lr; end""",
    "sets lr to a label": """
        function f; enter; ldr r2, =1f + 1; mov lr, r2; work; ldr r2, =g; bx r2; .ltorg
          1: work; leave; end
        function g; adds r0, #1; bx lr; end""",
    "sets lr for the code that it pops": """
        function f; mov r3, lr; ldr r2, =g; push {r2}; mov lr, r3; work; pop {pc}; .ltorg; end
        function g; adds r0, #1; bx lr; end""",
    "sets lr and branches to such a pop": """
        function f; mov r3, lr; ldr r2, =g; push {r2}; b 2f
          1: pop {pc}; 2: mov lr, r3; work; b 1b; .ltorg; end
        function g; adds r0, #1; bx lr; end""",
    "keeps a value in lr": """
        function f; enter; mov lr, r0; work; add r0, lr; leave; end""",
    "gets lr back from its callee": """
        function f; push {lr}; bl count; work; bx lr; end
        function count; mov r2, lr; pop {r3}; mov lr, r3; bx r2; end""",
    "has arguments after a call": """
        function f; enter; work; bl g; .short 5; work; leave; end
        function g; mov r2, lr; subs r3, r2, #1; ldrh r3, [r3]; adds r0, r3; adds r2, #2; bx r2
        end""",
    "has a zero after a call": """
        function f; .balign 4; enter; bl g; .short 0; work; leave; end
        function g; mov r2, lr; subs r3, r2, #1; ldrh r3, [r3]; adds r0, r3; adds r2, #2; bx r2
        end""",
    "has a zero after svc": """
        function f; .balign 4; enter; work; adds r0, #1; adds r0, #1; svc 0; .short 0; work; leave
        end
        function svc_handler; ldr r2, [sp, #24]; adds r2, #2; str r2, [sp, #24]; bx lr; end""",
    "changes its own literal": """
        function f; enter; ldr r1, =1f; str r0, [r1]; bl patched; bl other; leave; .ltorg; end
        function patched, .ramfunc; ldr r1, 1f; adds r0, r1; bx lr; .balign 4; 1: .word 77; end
        function other, .ramfunc; ldr r1, =77; eors r0, r1; bx lr; .ltorg; end""",
    "lends its literal": """
        function f; enter; bl g; ldr r1, =lent; ldr r1, [r1]; adds r0, r1; bl h; leave; .ltorg; end
        function g, .text.both; ldr r1, lent; adds r0, r1; bx lr; .balign 4; lent: .word 7777; end
        function h, .text.both; ldr r1, =7777; eors r0, r1; bx lr; .ltorg; end""",
    "shares a pool with its neighbour": """
        function f, .text.both; enter; ldr r4, =0x1234; work; adds r0, r4; bl g; leave; end
        function unused, .text.both; work; bx lr; end
        function g, .text.both; loose; ldr r1, =0x1234; eors r0, r1; bx lr; end""",
    "measures itself": """
        function f; enter; work; ldr r1, =g; ldr r2, 1f; adds r1, r2; ldrb r1, [r1]; adds r0, r1
          leave; .balign 4; 1: .word g_end - g; .ltorg; end
        function g; enter; work; bl plain_a; leave; end; g_end: .short 0x4321""",
    "names the instructions that may fault": """
        function f; enter; ldr r2, =0xf0000001; 1: ldm r2!, {r3}; work; adds r0, #1; 2: leave
          .ltorg; end
        function twin; enter; ldm r2!, {r3}; work; adds r0, #1; adds r0, #1; leave; end
        function fault_handler; ldr r2, =table; ldm r2, {r1, r2}; ldr r3, [sp, #24]; cmp r1, r3
          bne 3f; str r2, [sp, #24]; bx lr; 3: udf 0; .ltorg; end
        .section .rodata; .balign 4; table: .word 1b, 2b, twin""",
    "returns flags": """
        function f; enter; bl g; it lo; addlo r0, #5; leave; end
        function g; cmp r0, #9; add.w r0, r0, #1; sub.w r0, r0, #1; bx lr; end""",
    "returns flags through a pointer": """
        function f; enter; ldr r2, 1f; ldr r2, [r2]; blx r2; it lo; addlo r0, #5; leave
          .balign 4; 1: .word pointer; end
        function g; cmp r0, #9; add.w r0, r0, #1; sub.w r0, r0, #1; bx lr; end
        .data; pointer: .word g""",
    "passes flags": """
        function f; cmp r0, #9; sub.w r0, r0, #1; b g; end
        function g; it lo; addlo r0, #5; bx lr; end""",
    "passes flags through a pointer": """
        function f; ldr r2, =g; cmp r0, #9; sub.w r0, r0, #1; bx r2; .ltorg; end
        function g; it lo; addlo r0, #5; bx lr; end""",
    "passes flags to a handler": """
        function f; cmp r0, #9; sub.w r0, r0, #1; svc 0; bx lr; end
        function svc_handler; ldr r2, [sp, #28]; str r2, [sp]; bx lr; end""",
    "returns flags past an argument": """
        function f; enter; bl g; .word 5; it lo; addlo r0, #5; leave; end
        function g; add lr, #4; cmp r0, #9; sub.w r0, r0, #1; bx lr; end""",
    "branches by a table elsewhere": """
        function f; enter; ldr r2, =table; tbb [r2, r0]
          1: work; 2: loose; work; leave; .ltorg; end
        .section .rodata; table: .byte 0, (2b - 1b) / 2""",
    "indexes jumps": """
        function f; enter; ldr r2, =rows; add r2, r2, r0, lsl #2; blx r2; leave; .ltorg; end
        function rows; b.w g; b.w h; b.w g; end
        function g; adds r0, #1; bx lr; end
        function h; adds r0, #2; bx lr; end""",
    "indexes jumps that are functions": """
        function f; enter; ldr r2, =base; ldr r2, [r2]; add r2, r2, r0, lsl #2; blx r2; leave
          .ltorg; end
        .section .rodata; .balign 4; base: .word row0
        function row0, .text.rows; b.w g; end
        function row1, .text.rows; b.w h; end
        function g; adds r0, #1; bx lr; end
        function h; adds r0, #2; bx lr; end""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_code_that(m4, name):
    assert bodies(check_asm(m4, PROGRAMS[name]))


# The routine loads a literal that its neighbours have too, and calls through a pointer.
COPIES = """
    OPAQUE unsigned helper(unsigned x) { return x * 0x1234567; }
    OPAQUE unsigned routine(unsigned x, unsigned (*g)(unsigned)) {
      x = g(x * 0x1234567); WORK(x); return g(x) + 1;
    }
    OPAQUE unsigned twin(unsigned x, unsigned (*g)(unsigned)) {
      x = g(x * 0x1234567); WORK(x); return g(x) + 2;
    }
    unsigned (*volatile pointer)(unsigned) = helper;
    static volatile unsigned short ram[128] __attribute__((aligned(4)));
    unsigned main(void) {
      const unsigned short *from = (void *)(%s);
      for (int i = 0; i < 100; i++) ram[i] = from[i];
      unsigned entry = (unsigned)ram + (unsigned)routine - (unsigned)from;
      return ((typeof(&routine))entry)(twin(1, pointer), pointer);
    }"""


@pytest.mark.parametrize("start", ["(unsigned)routine & ~3", "(char *)routine - 1"])
@on("m0", "m4")
def test_a_routine_that_is_copied_to_ram_stays_whole(project, start):
    check(project, c(project, COPIES % start))


@pytest.mark.parametrize("end", ["end", ".inst 0xbf06; end"], ids=["decoded", "undecoded"])
def test_the_address_of_a_copied_routine_may_lie_after_the_copier(m4, end):
    check_asm(m4, f"""
        function routine, .text.all; ldr r1, =0x12345; adds r0, r1; bx lr; .ltorg; end
        function pad, .text.all; ldr r1, =0x12345; eors r0, r1; bx lr; .ltorg; end
        function f; ldr r1, =routine; subs r1, #1; ldr r2, =0x20080000; ldm r1, {{r1, r3, ip}}
          stm r2, {{r1, r3, ip}}; adds r2, #1; mov ip, r2; b go; {end}
        function go; bx ip; end""", "pad f")


@pytest.mark.parametrize("end", ["ldr r3, =last", "ldr r3, 2f; adds r3, r1"])
@on("m0", "m4")
def test_several_routines_that_are_copied_together_stay_whole(project, end):
    check_asm(project, f"""
        function copier; enter; ldr r1, =f; subs r1, #1; {end}; ldr r2, =0x20080000
          1: ldm r1!, {{r4}}; stm r2!, {{r4}}; cmp r1, r3; blo 1b
          ldr r2, =0x20080001; blx r2; leave; .ltorg; 2: .word last - first; end
        .section .text.copied, "ax"; .balign 4; first:
        function f, .text.copied; enter; work; bl g; leave; end
        function g, .text.copied; enter; work; adds r0, #1; leave; end
        last:""", "copier")


def test_an_end_label_is_seen_behind_any_number_of_entries_and_before_a_function(m4):
    entries = "; ".join(f".thumb_func; entry{n}: adds r0, #1; .size entry{n}, 2" for n in range(80))
    code = asm(m4, f"""
        .section .text.copied, "ax"
        function f, .text.copied; enter; work; leave; end
        function g, .text.copied; {entries}; bx lr; end
        last:
        function h, .text.copied; bx lr; end""")
    ours, theirs = check(m4, calls(m4, "f"), code), link(m4, calls(m4, "f"), code, gnu=True)
    assert ours.read("f") == theirs.read("f")


@on("m0", "m4")
def test_a_word_placed_with_org_keeps_its_offset(project):
    image = check_asm(project, """
        function f, .text.head; enter; work; loose; leave; end
        .org 0x7c; protection: .word 0x87654321""", layout=script("*(.text.head) *(.text.*)"))
    assert image["protection"] - image["f"] == 0x7c


@on("m0", "m4")
def test_a_label_for_another_image_stays_on_its_instruction(project):
    image = check_asm(project, """
        function f; enter; lsls r1, r0, #1; .global resume; resume: adds r0, #50; eors r0, r1
          lsls r1, r0, #2; adds r0, #100; eors r0, r1; lsls r1, r0, #3; adds r0, #150; leave
        end""")
    assert image.word("resume", 2) == 0x3032


@on("m0", "m4")
def test_a_literal_with_a_global_name_stays_for_tools_to_patch(project):
    image = check_asm(project, """
        function f, .text.both; ldr r1, baud; adds r0, r1; bx lr
          .balign 4; .global baud; baud: .word 115200; end
        function g, .text.both; ldr r1, =115200; eors r0, r1; bx lr; .ltorg; end""", "f g")
    load, other = image.disassemble("f")[0], image.disassemble("g")[0]
    assert "<baud>" in load.operands and "<baud>" not in other.operands


def test_code_without_a_stack_gets_no_veneer_that_needs_one(m0):
    # The callers lie so far apart that a shared tail would be out of reach for some.
    stackless = "".join(f"""
        function f{i}; adds r0, #{i}; work 7; work 8; work 9; bx lr; end
        function gap{i}; bx lr; .space 3000, 1; end""" for i in range(3))
    main = asm(m0, """
        function main; mov r4, lr; mov r5, sp; ldr r1, =0xf0000000; mov sp, r1; movs r0, #1
          bl f0; bl gap0; bl f1; bl gap1; bl f2; bl gap2; mov sp, r5; bx r4; .ltorg; end""")
    check(m0, main, asm(m0, stackless), options="-Oz --no-order-functions")


TIMED = {
    "a counting loop": "movs r2, #9; 1: subs r2, #1; bne 1b",
    "a long count": "movs r2, #9; movs r3, #0; movs r4, #0; 1: subs r2, #1; sbcs r3, r4; bcs 1b",
    "a count in memory": """sub sp, #8; movs r2, #9; str r2, [sp]
        1: ldr r2, [sp]; subs r2, #1; str r2, [sp]; bne 1b; add sp, #8""",
    "a pulse": "ldr r2, =0x20080000; str r0, [r2]; nop; nop; nop; str r1, [r2]",
}


@pytest.mark.parametrize("name", TIMED)
@on("m0", "m4")
def test_a_function_keeps_its_bytes_if_it_has(project, name):
    timed = asm(project, f"function f; enter; work; {TIMED[name]}; loose; leave; .ltorg; end")
    image = link(project, calls(project, "f"), timed, "-Oz")
    assert bodies(image)
    assert image.read("f") == project.ld(timed, "-ef").read("f")


def test_a_table_of_jumps_goes_on_after_a_longer_row(m4):
    check_asm(m4, """
        function f; ldr r2, =1f; ldr r2, [r2]; adds r2, #22; bx r2; .ltorg; end
        function row0, .text.rows; b.w plain_a; end
        function row1, .text.rows; b.w plain_b; end
        function row2, .text.rows; adds r0, #1; adds r0, #2; adds r0, #3; bx lr; end
        function row4, .text.rows; adds.w r0, #7; bx lr; end
        function row5, .text.rows; adds r0, #9; bx lr; end
        .data; 1: .word row0""")


def test_a_sum_of_an_address_that_a_helper_has_preserved(m4):
    check_asm(m4, """
        function f; enter; ldr r2, =row0; bl helper; adds r2, #8; blx r2; leave; .ltorg; end
        function helper; push {r2}; movs r2, #5; adds r0, r2; pop {r2}; bx lr; end
        function row0, .text.rows; adds r0, #1; adds r0, #2; b.w plain_a; end
        function row1, .text.rows; adds r0, #7; bx lr; end""")
