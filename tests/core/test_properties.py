"""The objects' .note.gnu.property sections become one that is true of them all."""
import struct

import pytest

from harness import on
from incremental.relinking import Firmware

NOTE = ".note.gnu.property"
STACK_SIZE, ALL_HAVE, ANY_NEEDS, RISCV_FEATURES = 1, 0xb0000000, 0xb0008001, 0xc0000000
SHADOW_STACK = "-menable-experimental-extensions -march=rv32imac_zicfiss1p0 -fcf-protection=return"


def note_source(properties, word=4):
    entries = "".join(f".long {kind}, {word if kind == STACK_SIZE else 4}, {value}; .balign {word};"
                      for kind, value in properties.items())
    return (f'.pushsection {NOTE}, "a", %note; .balign {word}; .long 4, 2f - 1f, 5; .asciz "GNU";'
            f"1: {entries} 2: .popsection;") if properties else ""


def claiming(project, *claims):
    word = 8 if project.board.name == "rv64" else 4
    return [project.asm(note_source(properties, word) + "nop") for properties in claims]


def properties(image):
    if NOTE not in image.sections:
        return {}
    data = image.sections[NOTE].data
    assert struct.unpack_from("<III4s", data) == (4, len(data) - 16, 5, b"GNU\0")
    layout = "<III" if image.elf.elfclass == 32 else "<IIQ"
    return {kind: value for kind, _, value in struct.iter_unpack(layout, data[16:])}


@on("rv32", "rv64", "m3")
@pytest.mark.parametrize("claims, merged", [
    ([{ALL_HAVE: 3}, {ALL_HAVE: 6}], {ALL_HAVE: 2}),
    ([{ANY_NEEDS: 1, STACK_SIZE: 64}, {}, {STACK_SIZE: 96, ALL_HAVE: 1, ANY_NEEDS: 4}],
     {STACK_SIZE: 96, ANY_NEEDS: 5}),
    ([{ALL_HAVE: 1}, {ALL_HAVE: 2}], {}), ([{}, {ALL_HAVE: 1}], {}), ([{ALL_HAVE: 1}, {}], {})])
def test_notes_are_merged_as_gnu_ld_does(project, claims, merged):
    objects = claiming(project, *claims)
    script = "SECTIONS { .text 0x1000 : { *(.text) } }"
    ours, theirs = (project.ld(objects, "-e 0", script=script, gnu=gnu) for gnu in (False, True))
    assert properties(ours) == properties(theirs) == merged
    assert properties(project.ld(objects, "-r")) == merged
    segments = [[(s.type, s.flags, s.address, s.file_size, s.alignment) for s in image.segments
                 if s.type in ("NOTE", "GNU_PROPERTY")] for image in (ours, theirs)]
    assert segments[0] == segments[1] and len(segments[0]) == (2 if merged else 0)


def test_a_shadow_stack_is_claimed_only_if_all_code_has_one(rv32):
    start, other = (rv32.c(f"void {name}(void) {{}}", SHADOW_STACK, clang=True)
                    for name in ("_start", "other"))
    assert properties(rv32.ld(start, other, "--gc-sections -Oz")) == {RISCV_FEATURES: 2}
    joined = rv32.ld("-r", start, rv32.c("void plain(void) {}"))
    assert properties(rv32.ld(joined.path, other)) == {}


def test_what_is_unknown_is_left_out_with_a_warning(rv32):
    image = rv32.ld("-e 0", claiming(rv32, {RISCV_FEATURES: 0x11, 0xc0000007: 1}))
    assert properties(image) == {RISCV_FEATURES: 1}
    assert "0xc0000000 has bits that are unknown" in image.stderr
    assert "0xc0000007 is unknown" in image.stderr


def test_a_malformed_note_is_refused(rv32):
    source = note_source({ALL_HAVE: 1}).replace(f"{ALL_HAVE}, 4", f"{ALL_HAVE}, 12")
    assert f"{NOTE} is malformed" in rv32.ld_error(rv32.asm(source))


@on("rv32", "m4")
def test_an_update_keeps_the_note_true(project):
    def edit(name, claim, value):
        note = note_source(claim).replace('"', '\\"')
        firmware.source(name, f'__asm__("{note}"); unsigned {name}(void) {{ return {value}; }}')

    script = "SECTIONS { .text 0x1000 : { *(.text*) } }"
    firmware = Firmware(project, "-nostdlib -Wl,-e,result,-u,other", script=script)
    firmware.inputs.clear()
    project._startup = []
    edit("result", {ALL_HAVE: 3}, 1)
    edit("other", {ALL_HAVE: 1}, 2)
    assert properties(firmware.full()) == {ALL_HAVE: 1}
    edit("result", {ALL_HAVE: 3}, 3)
    assert properties(firmware.update()) == {ALL_HAVE: 1}
    for claim in ({ALL_HAVE: 3}, {}, {ALL_HAVE: 2}):
        edit("other", claim, 2)
        image = firmware.link("-Wl,--incremental")
        assert properties(image) == claim and "program properties" in image.stderr
