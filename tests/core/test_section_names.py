"""The flags that an output section has because of its name."""
from harness import on


@on("rv32", "m3", "uno")
def test_data_is_writable_even_if_it_holds_only_constants(project):
    constants = project.asm('.section .a, "a"\n.byte 1\n.section .b, "a"\n.byte 2')
    script = "SECTIONS { .data %s : { *(.a) } .data.more : { *(.b) } /DISCARD/ : { *(.data) } }"
    sections = project.ld(constants, script=script % "").sections
    assert (sections[".data"].flags, sections[".data.more"].flags) == ("WA", "A")
    assert project.ld(constants, script=script % "(READONLY)").sections[".data"].flags == "A"


@on("rv32", "m3")
def test_a_section_without_inputs_has_the_flags_of_its_name(project):
    image = project.ld_like_gnu(project.asm("nop"), ignore="segments", script="""SECTIONS {
        .text : { *(.text) }
        .init : { BYTE(1) }
        .text.gap : { . += 4; }
        .data.mark : { BYTE(1) }
        .other : { BYTE(1) }
    }""")
    assert [image.sections[name].flags for name in (".init", ".data.mark", ".other")] == \
        ["AX", "WA", "A"]
