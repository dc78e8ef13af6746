"""Which definition a name gets."""
import pytest

from core.parts import FIRMWARE, sections, unit


@pytest.mark.parametrize("order", [1, -1], ids=["weak-first", "strong-first"])
def test_a_strong_definition_beats_a_weak_one(rv32, order):
    rivals = [unit(rv32, "weak", "f?"), unit(rv32, "strong", "f")][::order]
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "f"), rivals, script=FIRMWARE)
    assert image.word("_start") == image["from_strong"]


def test_the_first_weak_definition_wins(rv32):
    image = rv32.ld_like_gnu(unit(rv32, "one", "f?"), unit(rv32, "two", "_start f?", "f?"),
                             script=FIRMWARE)
    assert image.word("_start") == image["from_one"]


def test_locals_of_one_name_stay_apart(rv32):
    source = "static int own = %d; int *%s = &own;"
    image = rv32.ld_like_gnu(rv32.c(source % (1, "first")), rv32.c(source % (2, "second")),
                             unit(rv32, "main", "_start"), script=FIRMWARE)
    assert [image.word(image.word(name)) for name in ("first", "second")] == [1, 2]


def test_common_symbols_take_the_largest_size_and_alignment(rv32):
    image = rv32.ld_like_gnu(sections(rv32, ".bss awb 1"), rv32.asm(".comm shared, 4, 32"),
                             rv32.asm(".comm shared, 100, 4"), unit(rv32, "main", "_start"),
                             script=FIRMWARE)
    assert image.symbols["shared"].size == 100 and image["shared"] == 0x20000020


def test_a_common_symbol_yields_to_a_definition_but_not_to_a_weak_one(rv32):
    common = rv32.c("int strong, weak;", "-fcommon")
    defined = rv32.c("int strong = 1; __attribute__((weak)) int weak = 2;")
    for inputs in ([common, defined], [defined, common]):
        image = rv32.ld_like_gnu(inputs, unit(rv32, "main", "_start"), script=FIRMWARE)
        assert [image.symbols[name].section for name in ("strong", "weak")] == [".data", ".bss"]


def test_common_symbols_do_not_overlap(rv32):
    sizes = {f"c{i}": 1 + i * 5 % 13 for i in range(20)}
    source = "\n".join(f".comm {name}, {size}, {1 << size % 4}" for name, size in sizes.items())
    image = rv32.ld(rv32.asm(source), unit(rv32, "main", "_start"), script=FIRMWARE)
    spans = sorted((image[name], image[name] + size) for name, size in sizes.items())
    assert all(end <= start for (_, end), (start, _) in zip(spans, spans[1:]))
    assert all(image[name] % (1 << size % 4) == 0 for name, size in sizes.items())
    assert spans[-1][1] <= image.sections[".bss"].end


def test_one_copy_of_a_comdat_group_is_kept(rv32):
    source = """
        .section .text.f, "axG", @progbits, f, comdat
        .globl f
        f: .word %d
        .section .data.f, "awG", @progbits, f, comdat
        .word f
    """
    image = rv32.ld_like_gnu(rv32.asm(source % 1), rv32.asm(source % 2),
                             unit(rv32, "main", "_start", "f"), script=FIRMWARE)
    assert image.word("f") == 1 and image.sections[".data"].size == 4


def test_one_copy_of_a_linkonce_section_is_kept(rv32):
    source = '.section .gnu.linkonce.t.f, "ax"\n.globl f\nf: .word %d'
    image = rv32.ld_like_gnu("-e f", rv32.asm(source % 1), rv32.asm(source % 2),
                             script="SECTIONS { .text 0x100 : { *(.gnu.linkonce.t.*) } }")
    assert image.sections[".text"].data == bytes([1, 0, 0, 0])


def test_an_inline_functions_static_is_shared_between_units(rv32):
    counter = "inline __attribute__((noinline)) int next() { static int n; return ++n; }\n"
    other = rv32.cxx(counter + "int other() { return next(); }", "-g3 -fno-exceptions")
    main = rv32.cxx(counter + "int other(); int main() { other(); return next(); }",
                    "-g3 -fno-exceptions")
    assert rv32.link(main, other).run(status=2) == ""


def test_wrap_redirects_references_and_keeps_the_real_one(rv32):
    image = rv32.ld_like_gnu("--wrap=f", unit(rv32, "main", "_start", "f"), unit(rv32, "real", "f"),
                             unit(rv32, "wrapper", "__wrap_f", "__real_f"), script=FIRMWARE)
    assert image.word("_start") == image["from_wrapper"]
    assert image.word("__wrap_f") == image["from_real"]


def test_wrap_leaves_references_within_the_defining_object(rv32):
    image = rv32.ld_like_gnu("--wrap=f", unit(rv32, "real", "_start f", "f"),
                             unit(rv32, "wrapper", "__wrap_f"), script=FIRMWARE)
    assert image.word("f") == image["from_real"]


def test_wrapping_to_an_undefined_name_fails_only_if_it_is_used(rv32):
    inputs = [unit(rv32, "main", "_start"), unit(rv32, "user", "user", "malloc"),
              unit(rv32, "heap", "malloc"), "--wrap=malloc --gc-sections"]
    assert "malloc" not in rv32.ld(inputs, script=FIRMWARE)
    assert "__wrap_malloc" in rv32.ld_error(inputs, "-u user", script=FIRMWARE)


def test_a_scripts_assignment_overrides_an_objects_definition(rv32):
    image = rv32.ld(unit(rv32, "main", "_start", "f"), unit(rv32, "other", "f"),
                    script=FIRMWARE + "f = 0x1234;")
    assert image.word("_start") == 0x1234


def test_hidden_symbols_resolve_across_objects(rv32):
    image = rv32.ld_like_gnu(rv32.asm(".globl f; .hidden f; f: .word 0"),
                             unit(rv32, "main", "_start", "f g"),
                             script=FIRMWARE + "PROVIDE_HIDDEN(g = f + 2);")
    assert image.word(image["_start"] + 4) == image.word("_start") + 2


def test_start_and_stop_symbols_bound_a_section_named_like_an_identifier(rv32):
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "__start_table __stop_table"),
                             sections(rv32, "table a 8"), sections(rv32, "table a 4"),
                             script=FIRMWARE)
    table = image.sections["table"].address
    assert [image.word(image["_start"] + at) for at in (0, 4)] == [table, table + 12]


def test_start_symbols_are_made_only_when_wanted_and_undefined(rv32):
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start __start_table", "__start_absent?"),
                             sections(rv32, "table a 8"), script=FIRMWARE)
    assert image["__start_table"] == image["_start"] and "__stop_table" not in image
    assert image.word("_start") == 0


@pytest.mark.parametrize("option, script, entry", [
    ("-e chosen", "ENTRY(scripted)", "chosen"), ("", "ENTRY(scripted)", "scripted"),
    ("", "", "start")])
def test_the_entry_point_is_chosen_in_order_of_precedence(rv32, option, script, entry):
    inputs = [unit(rv32, name, name) for name in ("first", "start", "scripted", "chosen")]
    image = rv32.ld_like_gnu(option, inputs, script=script + "SECTIONS { .text : { *(.text*) } }")
    assert image.entry == image[entry]


def test_a_missing_entry_symbol_warns_and_gives_the_start_of_text(rv32):
    image = rv32.ld(unit(rv32, "main"), script=FIRMWARE)
    assert image.entry == 0x8000000 and "_start" in image.stderr


def test_the_names_of_section_groups_are_not_listed(m3):
    image = m3.ld("-e f", m3.c("#include <limits.h>\nvoid f(void) {}", "-g3"))
    assert ".debug_macro" in image.sections
    assert not [symbol for symbol in image.symbol_list if symbol.name.startswith("wm4.")]


def test_a_script_reads_an_object_s_symbol_before_it_assigns_it(rv32):
    image = rv32.ld_like_gnu("-e 0", rv32.asm(".globl STACK; .set STACK, 0x800; nop"), script="""
        size = DEFINED(STACK) ? STACK : 0x400; STACK = size;
        SECTIONS { .text 0x100 : { *(.text) } }""")
    assert image["size"] == 0x800
