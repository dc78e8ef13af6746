"""Which output section an input section goes to, and in what order."""
import random

import pytest

from core.parts import FIRMWARE, MEMORY, sections, unit

DISCARDING = "SECTIONS { /DISCARD/ : { *(.text.gone) } .text : { *(.text*) } }"


def order(image):
    labels = [s for s in image.symbol_list if s.name.startswith("in_")]
    return " ".join(s.name[3:] for s in sorted(labels, key=lambda s: s.value))


def place(project, inputs, body):
    return project.ld_like_gnu("-e 0", inputs, script=f"SECTIONS {{ .out 0x100 : {{ {body} }} }}")


@pytest.mark.parametrize("body, expected", [
    ("*(.a .b)", "b a a b"), ("*(.a) *(.b)", "a a b b"), ("*(.b) *(.a*)", "b b a a"),
    ('*(".a") *(.[b-c])', "a a b b"), ("two.o(.b) *(.?)", "b b a a")])
def test_the_first_matching_pattern_takes_sections_in_input_order(rv32, body, expected):
    inputs = [sections(rv32, ".b a 1", ".a a 1", name="one"),
              sections(rv32, ".a a 1", ".b a 1", name="two")]
    assert order(place(rv32, inputs, body)) == expected


@pytest.mark.parametrize("pattern, expected", [
    ("SORT(.s.*)", "s_10 s_2 s_3"), ("SORT_BY_NAME(.s.*)", "s_10 s_2 s_3"),
    ("SORT_BY_ALIGNMENT(.s.*)", "s_3 s_2 s_10"), ("SORT_BY_INIT_PRIORITY(.s.*)", "s_2 s_3 s_10"),
    ("SORT_BY_ALIGNMENT(SORT_BY_NAME(.s.*))", "s_2 s_3 s_10"), ("SORT_NONE(.s.*)", "s_3 s_10 s_2")])
def test_sorting(rv32, pattern, expected):
    inputs = sections(rv32, ".s.3 a 1 4", ".s.10 a 1 1", ".s.2 a 1 4")
    assert order(place(rv32, inputs, f"*({pattern})")) == expected


@pytest.mark.parametrize("body", [
    "*(.s.*a SORT(.s.*b) .s.*c)", "*(SORT_BY_ALIGNMENT(.s.*a) SORT_NONE(.s.*b) .s.*c)",
    "*(SORT(.s.*a) SORT(.s.*b) .s.*c)", "*(SORT(.s.*a) SORT_BY_ALIGNMENT(.s.*b) .s.*c)",
    "SORT(*)(SORT_BY_ALIGNMENT(.s.*a) SORT(.s.*b) SORT(SORT_BY_ALIGNMENT(.s.*c)))"])
def test_several_kinds_of_sorting_in_one_pattern(rv32, body):
    dice = random.Random(1)
    names = [f".s.{n:02}{dice.choice('abc')} a 1 {1 << dice.randrange(3)}"
             for n in sorted(range(60), key=lambda n: n + dice.randrange(30))]
    inputs = [sections(rv32, *names[at::3], name=name) for at, name in enumerate("yzx")]
    assert len(order(place(rv32, inputs, body)).split()) == 60


@pytest.mark.parametrize("others", [".ctors.", ".init_array.0"])
@pytest.mark.parametrize("body", [
    "*(SORT_BY_INIT_PRIORITY(.init_array.*) SORT_BY_INIT_PRIORITY(.ctors.*) .init_array .ctors)",
    "*(SORT_BY_INIT_PRIORITY(.init_array*) SORT_BY_INIT_PRIORITY(.ctors*))",
    "*(SORT_BY_INIT_PRIORITY(.init_array*) SORT_BY_ALIGNMENT(.ctors*))",
    "SORT(*)(SORT_BY_INIT_PRIORITY(.init_array*) SORT(.ctors*))"])
def test_priorities_beside_names_that_have_none(rv32, body, others):
    """With .ctors, the comparisons go round in a circle: .init_array sorts after those, and before
    .init_array.N."""
    dice = random.Random(1)
    names = [".init_array", ".ctors"]
    names += [dice.choice([".init_array.", others]) + str(n) for n in dice.sample(range(65535), 20)]
    inputs = [sections(rv32, *(f"{name} aw 1 {1 << dice.randrange(3)}"
                               for name in dice.sample(names, len(names))), name=file)
              for file in "yzx"]
    assert len(order(place(rv32, inputs, body)).split()) == 66


def test_only_the_number_right_after_ctors_counts_down(rv32):
    inputs = sections(rv32, ".ctors.x.2 a 1", ".ctors.x.1 a 1", ".ctors.x.3 a 1")
    image = place(rv32, inputs, "*(SORT_BY_INIT_PRIORITY(.ctors.*))")
    assert order(image) == "ctors_x_1 ctors_x_2 ctors_x_3"


def namesakes(project):
    """start.o and app/start.o"""
    (project.folder / "app").mkdir()
    other = sections(project, ".s.app a 1", ".t.app a 1", name="start")
    other.rename(project.folder / "app/start.o")
    sections(project, ".s.own a 1", ".t.own a 1", name="start")


@pytest.mark.parametrize("arguments, expected", [
    ("app/start.o start.o -T s.ld", "s_own s_app t_app t_own"),
    ("-T s.ld app/start.o start.o", "s_own s_app t_own t_app"),
    ("app/start.o -T s.ld", "s_own s_app t_app t_own")])
def test_a_plain_name_is_one_file_which_loads_at_its_first_mention(rv32, arguments, expected):
    namesakes(rv32)
    rv32.file("s.ld", "SECTIONS { .out 0x100 : { start.o(.s.*) *(.s.*) *(.t.*) } }")
    assert order(rv32.ld_like_gnu("-e 0", arguments)) == expected


@pytest.mark.parametrize("pattern, listed", [("app/start.o", "./app/start.o"),
                                             ("./app/start.o", "app/start.o")])
def test_a_plain_name_may_be_spelled_otherwise_than_the_input(rv32, pattern, listed):
    namesakes(rv32)
    script = f"SECTIONS {{ .out 0x100 : {{ {pattern}(.s.*) *(.s.*) *(.t.*) }} }}"
    assert order(rv32.ld("-e 0 start.o", listed, script=script)) == "s_app s_own t_own t_app"


def test_a_pattern_may_start_with_a_folder(rv32):
    namesakes(rv32)
    image = place(rv32, "start.o app/start.o", "app/*.o(.s.*) *(.s.*) *(.t.*)")
    assert order(image) == "s_app s_own t_own t_app"


def test_a_plain_name_is_no_member_of_an_archive(rv32):
    member = sections(rv32, ".s.a a 1", name="start")
    library = rv32.archive("libx.a", [member])
    member.unlink()
    assert "cannot find start.o" in rv32.ld_error(
        "--whole-archive", library, script="SECTIONS { .out : { start.o(.s.*) } }")


def test_files_can_be_sorted(rv32):
    inputs = [sections(rv32, f".ctors.{name} a 1", name=name) for name in "cab"]
    assert order(place(rv32, inputs, "SORT(*)(.ctors.*)")) == "ctors_a ctors_b ctors_c"


@pytest.mark.parametrize("body, expected", [
    ("*libx.a:b.o(.s.*)", "s_b s_main s_a"), ("*libx.a:(.s.*)", "s_a s_b s_main"),
    (":*.o(.s.*) *:b.o(.s.*)", "s_main s_b s_a"), ("*b.o(.s.*)", "s_b s_main s_a"),
    ("*(EXCLUDE_FILE(*libx.a:a.o main.o) .s.*)", "s_b s_main s_a"),
    ("EXCLUDE_FILE(*libx.a) *(.s.*) *b.o(.s.*)", "s_main s_b s_a")])
def test_patterns_name_archives_and_members(rv32, body, expected):
    library = rv32.archive("libx.a", [sections(rv32, f".s.{name} a 1", name=name) for name in "ab"])
    inputs = [sections(rv32, ".s.main a 1", name="main"), "--whole-archive", library]
    assert order(place(rv32, inputs, body + " *(.s.*)")) == expected


@pytest.mark.parametrize("seed", range(8))
def test_random_file_patterns_place_as_under_gnu_ld(rv32, seed):
    dice, names = random.Random(seed), ["ab", "abb", "ba", "bab"]

    def blurred(text):
        start = dice.randrange(len(text))
        end = dice.randint(start + 1, len(text))
        wildcard = dice.choice(["*", "*", "?" * (end - start), f"[{text[start]}x]*"])
        return text[:start] + wildcard + text[end:] if dice.random() < 0.7 else text

    def files():
        member, archive = blurred(dice.choice(names) + ".o"), blurred(dice.choice(archives))
        return dice.choice([f"*{member}", f"{archive}:", f"{archive}:{member}", f":{member}"])

    def excluded():
        return f"EXCLUDE_FILE({files()} {files()})" * (dice.random() < 0.3)

    objects = [sections(rv32, *[f".s.{part}.{name} a 1" for part in names], name=name).name
               for name in names]
    archives = ["liba.a", "libab.a"]
    rv32.archive(archives[0], objects[:3]), rv32.archive(archives[1], objects[1:])
    body = [f"{excluded()} {files()}({excluded()} .s{blurred('.' + dice.choice(names))}*)"
            for _ in range(12)]
    image = rv32.ld_like_gnu("-e 0", objects, "--whole-archive", archives, script=f"""
        SECTIONS {{ .some 0x1000 : {{ {' '.join(body)} }} .rest : {{ *(.s.*) }} }}""")
    assert image.sections[".some"].size > 0


def test_constructors_run_in_order_of_priority(rv32):
    source = '#include <stdio.h>\n__attribute__((%s)) static void f(void) { puts("%s"); }'
    kinds = ["constructor", "destructor(200)", "constructor(1000)", "constructor(200)"]
    inputs = [rv32.c(source % (kind, kind)) for kind in kinds]
    image = rv32.link(inputs, rv32.c("int main(void) { return 0; }"))
    assert image.run().split() == [kinds[3], kinds[2], kinds[0], kinds[1]]


def test_discarded_sections_are_gone(rv32):
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start"), unit(rv32, "gone", "gone", "missing"),
                             script=DISCARDING)
    assert "gone" not in image


def test_a_reference_to_a_discarded_section_is_refused(rv32):
    error = rv32.ld_error(unit(rv32, "main", "_start", "lost"), unit(rv32, "gone", "lost"),
                          script=DISCARDING)
    assert all(word in error for word in ("lost", "discarded", "main.o", "gone.o"))


def test_a_section_without_flags_can_hold_the_reset_code(rv32):
    reset = rv32.asm(".section .reset\n.globl _start\n_start: j main")
    image = rv32.ld_like_gnu(reset, unit(rv32, "main", "main"), "--gc-sections --no-relax",
                             script="SECTIONS { .text 0x100 : { KEEP(*(.reset)) *(.text*) } }")
    assert image.entry == 0x100 and "<main>" in image.disassemble("_start")[0].operands


def test_orphans_follow_the_sections_of_their_kind(rv32):
    inputs = sections(rv32, ".zeros awb 4", ".vars aw 4", ".table a 4", ".code ax 4",
                      ".text ax 4", ".rodata a 4", ".data aw 4", ".bss awb 4")
    image = rv32.ld_like_gnu("-e 0", inputs, script=FIRMWARE)
    assert order(image) == "text code rodata table data vars bss zeros"


def test_an_orphan_never_comes_before_the_vector_table(rv32):
    note = rv32.asm('.section .note.id, "a", @note\n.word 0, 0, 1')
    inputs = [sections(rv32, ".table a 4", ".code ax 4", ".vectors a 8", ".text ax 4"), note]
    image = rv32.ld("-e 0 --build-id", inputs, script=MEMORY + """SECTIONS {
        .vectors : { *(.vectors) } >flash
        .text : { *(.text) } >flash
    }""")
    assert image["in_vectors"] == 0x8000000


def test_an_orphan_joins_the_output_section_of_its_name(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".out a 4", ".a a 4"),
                             script="SECTIONS { .out 0x100 : { *(.a) end = .; } }")
    assert image["in_out"] == image["end"] == 0x104


def test_an_orphan_leaves_symbols_with_the_section_that_they_follow(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 4", ".code ax 4", ".data aw 4"),
                             script="""SECTIONS {
        .text 0x100 : { *(.text) }  text_end = .;
        . = 0x1000;  data_start = .;  .data : { *(.data) }
    }""")
    assert (image["text_end"], image["in_code"], image["data_start"]) == (0x104, 0x104, 0x1000)


def test_a_whole_program_can_be_orphans(rv32):
    source = "".join(f"int v{i} = {i % 2}; int f{i}(void) {{ return v{i}; }}\n" for i in range(300))
    image = rv32.ld_like_gnu("-e f0 --no-relax", rv32.c(source), script=MEMORY + """SECTIONS {
        .text : { *(.text) } >flash
        .data : { *(.data) } >ram AT>flash
        .bss : { *(.bss) } >ram
    }""")
    assert len(image.sections) > 600


def test_more_sections_than_a_16_bit_index_can_count(rv32):
    many = rv32.asm("""
        .macro one
        .section .text.f\\@, "ax"
        f\\@: .word f\\@
        .endm
        .rept 66000; one; .endr
        .globl _start
        _start: .word _start
    """)
    image = rv32.ld(many, "-s -e _start", script="SECTIONS { .text 0 : { *(.text.*) } }")
    assert image.entry == 66000 * 4 and image.word(65999 * 4) == 65999 * 4


@pytest.mark.parametrize("first, orphan", [(".vectors a 8", ".code ax 4"),
                                           (".vectors awx 8", ".table a 4")])
def test_an_orphan_that_resembles_nothing_still_follows_the_vector_table(rv32, first, orphan):
    image = rv32.ld("-e 0", sections(rv32, orphan, first),
                    script=MEMORY + "SECTIONS { .start : { KEEP(*(.vectors)) } >flash }")
    assert image["in_vectors"] == 0x8000000 and image.flash_size == 12


def test_stray_common_symbols_join_the_first_section_that_takes_any(rv32):
    image = rv32.ld_like_gnu("-e 0", rv32.asm(".comm stray, 4", name="one"),
                             script="SECTIONS { .zeros 0x100 : { *two.o(COMMON) } }")
    assert image.symbols["stray"].section == ".zeros"


def test_thread_local_orphans_do_not_share_addresses(rv32):
    image = rv32.ld("-e 0", sections(rv32, ".tbss.a awTb 8", ".tbss.b awTb 4", ".tdata.c awT 4"),
                    script=FIRMWARE)
    assert sorted(image[f"in_{name}"] for name in ("tbss_a", "tbss_b", "tdata_c")) == [0, 8, 12]
    assert [s.memory_size for s in image.segments if s.type == "TLS"] == [16]


def test_other_data_between_thread_local_sections_is_refused(rv32):
    error = rv32.ld_error(sections(rv32, ".tdata awT 4", ".data aw 4", ".tbss awTb 4"), script="""
        SECTIONS { .tdata : { *(.tdata) } .data : { *(.data) } .tbss : { *(.tbss) } }""")
    assert "not adjacent" in error and ".data" in error


@pytest.mark.parametrize("option, expected", [
    ("", ".text.one .text.two .text.boot .text.fixed .rodata.table"),
    ("-Os", ".text.functions .text.boot .text.fixed .rodata.constants")])
def test_size_options_gather_the_orphans_that_the_compiler_named(m3, option, expected):
    code = m3.c("""
        const int table[] = {1, 2, 3};
        __attribute__((section(".text.boot"))) int reset(void) { return 7; }
        int fixed(void) { return 9; }
        __attribute__((noinline)) static int one(int i) { return table[i]; }
        int two(int i) { return one(i) + 1; }
    """)
    image = m3.ld(code, option, "-e two --section-start=.text.fixed=0x9000",
                  script="SECTIONS { .text 0x100 : { *(.text) } .rodata : { *(.rodata) } }")
    assert {s.name for s in image.section_list if s.is_loaded} == set(expected.split())


def test_an_undeclared_region_starts_at_zero(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".text ax 4", ".spare a 4"), script=MEMORY + """
        SECTIONS { .text : { *(.text) } >flash .spare : { *(.spare) } >typo }""")
    assert image["in_spare"] == 0 and "`typo' not declared" in image.stderr


def test_init_array_has_its_type_when_it_holds_ctors(rv32):
    image = rv32.ld_like_gnu("-e 0", sections(rv32, ".ctors aw 4 4"),
                             script="SECTIONS { .init_array : { *(.ctors) } }")
    assert image.sections[".init_array"].type == "INIT_ARRAY"


def test_link_order_sections_are_sorted_within_their_own_pattern(rv32):
    code = rv32.asm("""
        .section .text.f, "ax"; f: .word 0
        .section .text.g, "ax"; g: .word 0
        .section .one.g, "ao", %progbits, g; .byte 2
        .section .one.f, "ao", %progbits, f; .byte 1
        .section .two.f, "ao", %progbits, f; .byte 3
    """)
    image = rv32.ld_like_gnu("-e 0", code, script="""
        SECTIONS { .text : { *(.text.*) } .tables : { *(.one.*) second = .; *(.two.*) } }""")
    assert image.sections[".tables"].data == bytes([1, 2, 3])
