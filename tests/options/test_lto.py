"""Link-time optimization through the compiler's plugin."""
import pytest

from harness import on
from harness.compare import functions_and_variables

MAIN = """
    #include <stdio.h>
    int triple(int);
    int main(void) { printf("%d\\n", triple(14)); }
"""
TRIPLE = "int triple(int x) { return 3 * x; }"


@on("rv32", "m3", "uno")
def test_functions_are_inlined_across_files_and_archives(project):
    library = project.archive("libmath.a", project.c("int spare(void) { return 1; }", "-flto"),
                              project.c(TRIPLE, "-flto"))
    image = project.link(project.c(MAIN, "-flto"), library, "-Os -flto")
    assert image.run() == "42\n"
    assert "triple" not in image and "spare" not in image


@on("rv32", "m3", "uno")
def test_the_layout_is_gnu_lds(project):
    plain = project.c("int triple(int); int plain(void) { return triple(1); }")
    inputs = [project.c(MAIN, "-flto"), plain, project.c(TRIPLE, "-flto")]
    if project.board.family == "avr":
        # avr-ld 2.26 and 2.44 differ in where they put the helpers of a member that is found late.
        inputs.append("-Wl,-u,printf")
    ours, theirs = (project.link(inputs, "-Os -flto -Wl,--no-relax,-u,plain", gnu=gnu)
                    for gnu in (False, True))
    assert functions_and_variables(ours) == functions_and_variables(theirs)
    assert {"main", "plain"} < set(functions_and_variables(ours))


def test_members_of_a_thin_archive(m3):
    library = m3.archive("libmath.a", m3.c(TRIPLE, "-flto"), thin=True)
    assert m3.link(m3.c(MAIN, "-flto"), library, "-Os -flto").run() == "42\n"


@on("m3", "uno")
def test_calls_that_code_generation_adds_are_resolved(project):
    source = """
        volatile long long top = 84, bottom = 2;
        int main(void) { return top / bottom; }
    """
    project.link(project.c(source, "-flto"), "-Os -flto").run(status=42)


@pytest.mark.parametrize("order", [1, -1])
def test_a_strong_handler_replaces_a_weak_default_in_assembly(m3, order):
    table = m3.asm("""
        .syntax unified
        .globl _start; _start: .word handler
        .thumb_func; fallback: b fallback
        .weak handler; .thumb_set handler, fallback
    """)
    handler = m3.c("volatile int ticks; void handler(void) { ticks++; }", "-flto")
    image = m3.link([table, handler][::order], "-Os -flto -nostdlib -Wl,--gc-sections,-e,_start",
                    script="SECTIONS { .text : { *(.text*) } }", startup=False)
    assert image.word("_start") == image["handler"] + 1 != image["fallback"] + 1
    assert "ticks" in image


def test_an_avr_interrupt_handler_reaches_the_vector_table(uno):
    source = """
        #include <avr/interrupt.h>
        volatile char fired;
        ISR(TIMER0_OVF_vect) { fired = 1; }
        int main(void) { TCCR0B = 1; TIMSK0 = 1; sei(); while (!fired) {} return 7; }
    """
    uno.link(uno.c(source, "-flto"), "-Os -flto").run(status=7)


def test_what_options_and_scripts_name_survives(rv32):
    code = rv32.c("""
        void entry(void) {}
        int by_option = 1, by_script = 2, by_nothing = 3;
    """, "-flto")
    image = rv32.link(code, "-Os -flto -nostdlib -Wl,-u,by_option", startup=False,
                      script="ENTRY(entry) alias = by_script;")
    assert (image.word("by_option"), image.word("alias"), image.entry) == (1, 2, image["entry"])
    assert "by_nothing" not in image


@pytest.mark.parametrize("caller, callee", [("-flto", "-fno-lto"), ("-fno-lto", "-flto")])
def test_wrapping(m3, caller, callee):
    wrapper = "int __real_triple(int); int __wrap_triple(int x) { return __real_triple(x) + 1; }"
    image = m3.link(m3.c(MAIN, caller), m3.c(TRIPLE, callee), m3.c(wrapper, "-flto"),
                    "-Os -flto -Wl,--wrap=triple")
    assert image.run() == "43\n"


def test_inline_functions_and_commons_are_shared_with_plain_objects(m3):
    shared = "inline int &count() { static int n; return n; } extern \"C\" int common;"
    first = m3.cxx(shared + "void bump(); int main() { bump(); return ++count() + common; }",
                   "-flto -fno-exceptions")
    second = m3.cxx(shared + "void bump() { count() += 10; common = 20; }", "-fno-exceptions")
    commons = [m3.c("int common;", "-fcommon", lto) for lto in ("-flto", "-fno-lto")]
    for objects in ([first, second, commons], [second, first, commons[::-1]]):
        m3.link(objects, "-Os -flto").run(status=31)


def test_debug_information_survives(m3):
    image = m3.link(m3.c(MAIN, "-flto -g", name="main"), m3.c(TRIPLE, "-flto -g"), "-Os -flto -g")
    assert "main () at" in image.gdb("break main", "continue", "bt")


def test_temporary_names_leave_no_trace(m3):
    objects = m3.c(MAIN, "-flto -g"), m3.c(TRIPLE, "-flto -g")
    first, second = (m3.link(objects, "-Os -flto -g -Wl,--dependency-file=out.d", output="out.elf")
                     for _ in range(2))
    assert first.data == second.data
    assert "ltrans" not in (m3.folder / "out.d").read_text()


def test_a_partial_link_of_ir_can_be_linked_again(m3):
    objects = m3.c(MAIN, "-flto"), m3.c(TRIPLE, "-flto")
    for kind in ("", "-flinker-output=nolto-rel"):
        both = m3.link(objects, "-r -nostdlib -flto", kind, script=" ", startup=False)
        assert m3.link(both.path, "-Os -flto").run() == "42\n"


def test_a_duplicate_definition_names_both_objects(m3):
    twins = [m3.c(TRIPLE, "-flto", name=name) for name in ("one", "two")]
    message = m3.link_error(m3.c(MAIN, "-flto"), twins, "-flto")
    assert "one.o" in message and "two.o" in message and "triple" in message


def test_a_symbol_that_only_removed_code_needs_may_be_undefined(m3):
    source = "void missing(void); void unused(void) { missing(); } int main(void) { return 0; }"
    assert "missing" not in m3.link(m3.c(source, "-flto"), "-Os -flto")


def test_a_failure_of_the_compiler_fails_the_link(m3):
    code = m3.c('int main(void) { __asm__("no_such_instruction"); }', "-flto")
    assert "lto-wrapper failed" in m3.link_error(code, "-flto")


def test_without_a_plugin_only_fat_objects_link(m3):
    assert "triple" in m3.ld(m3.c(TRIPLE, "-flto -ffat-lto-objects"))
    assert "link through gcc" in m3.ld_error(m3.c(TRIPLE, "-flto"))


def test_bitcode_without_a_plugin_says_what_to_pass(rv32):
    assert "LLVMgold.so" in rv32.ld_error(rv32.c(TRIPLE, "-flto", clang=True))


def test_bitcode_links_through_llvmgold(m3):
    plugin = m3.sh("clang-22 -print-resource-dir").stdout.strip() + "/../../LLVMgold.so"
    objects = [m3.c(source, "-flto", clang=True)
               for source in ("int triple(int); int _start(void) { return triple(14); }", TRIPLE)]
    image = m3.ld("-plugin", plugin, "-e _start", objects)
    assert "#42" in image.disassemble("_start")[0].operands and "triple" not in image


def test_export_dynamic_keeps_what_the_compiler_would_drop(m3):
    assert "triple" in m3.link(m3.c(MAIN, "-flto"), m3.c(TRIPLE, "-flto"), "-Os -flto -Wl,-E")


def test_a_weak_symbol_that_only_dropped_ir_named_first(m3):
    uses = "void hook(void) __attribute__((weak)); void %s(void) { if (hook) hook(); }"
    inputs = [m3.c(uses % "unused", "-flto"), m3.c(uses % "poll"),
              m3.c('int puts(const char *); void poll(void); int main() { poll(); puts("ok"); }')]
    assert m3.link(inputs, "-Wl,-Os").run() == "ok\n"
