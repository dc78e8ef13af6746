"""Options that say what goes into the output file."""
import pytest

from core.parts import FIRMWARE, sections, unit
from harness import on

PROGRAM = "static volatile int local = 1; int main(void) { return local - 1; }"


@pytest.mark.parametrize("option, debug, globals_, locals_", [
    ("", True, True, True), ("-S", False, True, True), ("-x", True, True, False),
    ("-s", False, False, False)])
def test_stripping_leaves_the_loaded_bytes(rv32, option, debug, globals_, locals_):
    inputs = ["-e main", rv32.c(PROGRAM, "-g")]
    image = rv32.ld(inputs, option)
    assert (".debug_info" in image.sections, "main" in image, "local" in image) == (
        debug, globals_, locals_)
    assert image.sections[".text"].data == rv32.ld(inputs).sections[".text"].data


@on("rv32", "rv64")
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_debug_sections_read_back_the_same(project, method):
    inputs = ["-e main", project.c("#include <stdio.h>\n" + PROGRAM, "-g3")]
    plain, packed = project.ld(inputs), project.ld(inputs, f"--compress-debug-sections={method}")
    assert "C" in packed.sections[".debug_str"].flags and len(packed.data) < len(plain.data)
    assert packed.tool("readelf", "-wim") == plain.tool("readelf", "-wim")


@pytest.mark.parametrize("style, size", [("", 20), ("=sha1", 20), ("=md5", 16)])
def test_a_build_id_follows_the_contents(rv32, style, size):
    def build_id(value):
        image = rv32.ld(rv32.asm(f".word {value}", name="code"), f"-e 0 --build-id{style}")
        return bytes.fromhex(image.tool("readelf", "-n").split("Build ID:")[1].split()[0])

    assert build_id(1) == build_id(1) != build_id(2) and len(build_id(1)) == size


def test_a_given_build_id_lies_where_gnu_ld_puts_it(rv32):
    rv32.ld_like_gnu(unit(rv32, "main", "_start"), "--build-id=0x0123abcd", script="""
        SECTIONS { .text : { *(.text*) } .id : { id = .; KEEP(*(.note.gnu.build-id)) } }""")


def test_orphan_handling(rv32):
    inputs = ["-e 0", sections(rv32, ".text ax 4", ".extra a 4")]
    script = FIRMWARE + "SECTIONS { .riscv.attributes 0 : { *(.riscv.attributes) } }"
    assert "`.extra'" in rv32.ld(inputs, "--orphan-handling=warn", script=script).stderr
    assert "`.extra'" in rv32.ld_error(inputs, "--orphan-handling=error", script=script)
    assert "in_extra" not in rv32.ld(inputs, "--orphan-handling=discard", script=script)


def test_overlaps_can_be_allowed(rv32):
    inputs = ["-e 0", sections(rv32, ".a a 8", ".b a 8")]
    script = "SECTIONS { .a 0x100 : { *(.a) } .b 0x104 : { *(.b) } }"
    assert "overlaps" in rv32.ld_error(inputs, script=script)
    assert rv32.ld(inputs, "--no-check-sections", script=script)["in_b"] == 0x104


@pytest.mark.parametrize("keyword, flags", [("noexecstack", "RW"), ("execstack", "RWX")])
def test_the_stack_segment(rv32, keyword, flags):
    image = rv32.ld(unit(rv32, "main", "_start"), "-z", keyword)
    assert [s.flags for s in image.segments if s.type == "GNU_STACK"] == [flags]
