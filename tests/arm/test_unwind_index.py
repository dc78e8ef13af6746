import pytest
from arm.helpers import CANNOT_UNWIND, function, index_entries, thumb, unwind_answer
from harness import on
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

INDEX = ".ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }"
PERSONALITIES = thumb("""
    .global __aeabi_unwind_cpp_pr0, personality
    __aeabi_unwind_cpp_pr0 = 0x101
    personality = 0x101
""")
# What a function says about unwinding, and the inline word that this gives.
KINDS = {
    "cannot": (".cantunwind", CANNOT_UNWIND),
    "r4": (".save {r4, lr}", 0x80a8b0b0),
    "r5": (".save {r4, r5, lr}", 0x80a9b0b0),
    "table": (".personality personality; .handlerdata; .word 0", None),
}


def described(name, kind, section=""):
    return function(name, f".fnstart; nop; bx lr; {KINDS[kind][0]}; .fnend", section)


def link(project, source, *options, layout=".text 0x1000 : { *(SORT(.text.*)) }"):
    script = f"SECTIONS {{ {layout} .ARM.extab : {{ *(.ARM.extab*) }} {INDEX} }}"
    return project.ld(project.asm(source + PERSONALITIES), "-e 0", options, script=script)


# Each section is a list of functions; an empty list stands for code without unwind data.
SECTIONS = st.lists(st.sampled_from(list(KINDS)), max_size=4)
MIXES = st.lists(SECTIONS, min_size=1, max_size=8).flatmap(
    lambda sections: st.permutations(list(enumerate(sections))))


@settings(max_examples=25, derandomize=True, deadline=None, database=None,
          suppress_health_check=list(HealthCheck))
@given(MIXES)
def test_merging_changes_no_answer(m3, sections):
    source, kinds = "", {}
    for number, functions in sections:
        for position, kind in enumerate(functions or ["cannot"]):
            name, section = f"f{number}_{position}", f".text.{number}"
            source += described(name, kind, section) if functions else function(
                name, "nop; bx lr", section)
            kinds[name] = kind
    image = link(m3, source)
    merged = index_entries(image)
    unmerged = index_entries(link(m3, source, "--no-merge-exidx-entries"))

    assert merged == sorted(merged) and unmerged == sorted(unmerged)
    assert all(a[1] != b[1] for a, b in zip(merged, merged[1:]))
    for name, kind in kinds.items():
        for address in (image[name], image[name] + 2):
            answer = unwind_answer(merged, address)
            assert answer == unwind_answer(unmerged, address)
            assert answer == KINDS[kind][1] or (kind == "table" and (image[name], answer) in merged)
    assert unwind_answer(merged, image.sections[".text"].end) == CANNOT_UNWIND


@pytest.mark.parametrize("option, count", [("", 3), ("--no-merge-exidx-entries", 5)])
def test_entries_merge_inside_one_section(m3, option, count):
    source = "".join(described(f"f{i}", kind, ".text.all")
                     for i, kind in enumerate(["r4", "r4", "r5", "r5"]))
    assert len(index_entries(link(m3, source, option))) == count


def test_code_before_the_first_entry_of_its_section_cannot_unwind(m3):
    source = described("a", "r4") + function("b", "bx lr") + described("c", "r4", ".text.b")
    image = link(m3, source)
    assert unwind_answer(index_entries(image), image["b"]) == CANNOT_UNWIND


def test_the_order_is_by_address_whatever_the_script_says(m3):
    image = link(m3, described("a", "r4") + described("b", "r5"),
                 layout=".high 0x9000 : { *(.text.a) } .low 0x1000 : { *(.text.b) }")
    assert [start for start, _ in index_entries(image)] == [0x1000, 0x9000, 0x9004]


@pytest.mark.parametrize("far", [function("far", "bx lr"), described("far", "cannot")],
                         ids=["no entry", "cannot unwind"])
@pytest.mark.parametrize("near_at, far_at", [(0x1000, 0x60000000), (0x60000000, 0x1000)])
def test_distant_code_that_cannot_unwind_needs_no_entry(m3, far, near_at, far_at):
    image = link(m3, described("near", "r4") + far,
                 layout=f".far {far_at} : {{ *(.text.far) }} .text {near_at} : {{ *(.text*) }}")
    assert index_entries(image) == [(near_at, KINDS["r4"][1]), (near_at + 4, CANNOT_UNWIND)]


def test_distant_code_that_can_unwind_is_an_error(m3):
    message = m3.ld_error(m3.asm(described("far", "r4") + PERSONALITIES), "-e far", script=f"""
        SECTIONS {{ .text 0x60000000 : {{ *(.text.*) }} . = 0x1000; {INDEX} }}
    """)
    assert "cannot reach 0x60000000" in message and "in function far" in message


def test_collected_code_takes_its_entries_along(m3):
    image = link(m3, described("a", "r4") + described("b", "r5"), "--gc-sections -u b")
    assert [how for _, how in index_entries(image)] == [KINDS["r5"][1], CANNOT_UNWIND]


def test_a_program_without_exceptions_has_at_most_one_entry(m3):
    main = m3.c('#include <stdio.h>\nint main(void) { puts("x"); }', clang=True)
    assert len(index_entries(m3.link(main, "-Wl,--gc-sections"))) <= 1


THROWER = """
    #include <cstdio>
    struct Guard { const char *name; ~Guard() { std::puts(name); } };
    template <int N> __attribute__((noinline)) int down(int x) { return down<N - 1>(x) + x; }
    template <> __attribute__((noinline)) int down<0>(int x) { if (x) throw x; return 0; }
    __attribute__((noinline)) int guarded(int x) { Guard guard{"unwound"}; return down<8>(x); }
    volatile int input = 42;
    int main() { try { return guarded(input); } catch (int x) { return x; } }
"""


@pytest.mark.parametrize("clang", [False, True], ids=["gcc", "clang"])
@on("m0", "m4")
def test_exceptions_pass_through_merged_ranges(project, clang):
    thrower = project.cxx(THROWER, "-O1", clang=clang)
    image = project.link(thrower, "-Wl,--gc-sections", cxx=True)
    assert image.run(status=42) == "unwound\n"
    starts = {start for start, _ in index_entries(image)}
    assert sum(image[f"_Z4downILi{n}EEii"] in starts for n in range(1, 9)) <= 2
    by_gnu = project.link(thrower, "-Wl,--gc-sections", cxx=True, gnu=True)
    assert len(starts) <= len(index_entries(by_gnu))


def test_the_index_may_lie_inside_another_section(m3):
    script = m3.board.script.read_text().replace("} >flash\n  .ARM.exidx : {", ". = ALIGN(4);")
    image = m3.link(m3.cxx(THROWER, "-O1"), "-Wl,--gc-sections", script=script, cxx=True)
    assert ".ARM.exidx" not in image.sections
    image.run(status=42)


def test_an_entry_without_a_function_is_refused(m3):
    broken = m3.asm(function("_start", "bx lr")
                    + '.section .ARM.exidx, "ao", %0x70000001, _start; .word 0, 1', name="broken")
    assert "broken.o: the file is corrupt" in m3.ld_error(broken)
