"""The ABI flags and attributes of the inputs, merged or refused."""
import pytest


def built_for(project, name, flags, directives=""):
    return project.asm(directives + "\nnop", flags, name=name)


def test_extensions_are_united_in_canonical_order(rv32):
    inputs = [built_for(rv32, arch, f"-march={arch} -mabi=ilp32")
              for arch in ("rv32ic_zbb", "rv32im_zba", "rv32iaf_zifencei")]
    ours, theirs = (rv32.ld("-e 0", inputs, gnu=gnu) for gnu in (False, True))
    assert ours.tool("readelf", "-A") == theirs.tool("readelf", "-A")
    assert ours.elf["e_flags"] == theirs.elf["e_flags"] == 1


def test_gcc_and_clang_objects_mix(rv32):
    image = rv32.ld("-e 0", rv32.c("void a(void) {}"), rv32.c("void b(void) {}", clang=True))
    assert "rv32i2p1_m2p0_a2p1_c2p0" in image.tool("readelf", "-A")


def test_unaligned_access_by_any_input_is_recorded(rv32):
    image = rv32.ld("-e 0", built_for(rv32, "a", ""),
                    built_for(rv32, "b", "", ".attribute unaligned_access, 1"))
    assert "Tag_RISCV_unaligned_access: Unaligned access" in image.tool("readelf", "-A")


@pytest.mark.parametrize("flags, cause", [("-march=rv32imafc -mabi=ilp32f", "float"),
                                          ("-march=rv32emac -mabi=ilp32e", "rve")])
def test_mismatched_abis_name_both_files(rv32, flags, cause):
    error = rv32.ld_error(built_for(rv32, "usual", ""), built_for(rv32, "other", flags))
    assert "usual.o" in error and "other.o" in error
    assert cause in error.lower().replace("rv32e", "rve").replace("ilp32e", "rve")


def test_mismatched_stack_alignments_are_refused(rv32):
    error = rv32.ld_error(built_for(rv32, "a", "", ".attribute stack_align, 16"),
                          built_for(rv32, "b", "", ".attribute stack_align, 4"))
    assert "stack" in error and "b.o" in error


def test_an_object_of_data_alone_fits_any_abi(rv32):
    rv32.file("font.bin", b"font")
    rv32.tool("objcopy", "-I binary -O elf32-littleriscv font.bin font.o")
    image = rv32.ld("-e 0 font.o", built_for(rv32, "code", "-march=rv32imafc -mabi=ilp32f"))
    assert image.read("_binary_font_bin_start", 4) == b"font" and image.elf["e_flags"] == 3


def test_the_latest_privileged_version_is_recorded(rv32):
    version = (".attribute priv_spec, 1; .attribute priv_spec_minor, %d;"
               ".attribute priv_spec_revision, %d")
    image = rv32.ld("-e 0", built_for(rv32, "a", "", version % (9, 1)),
                    built_for(rv32, "b", "", version % (11, 0)))
    attributes = image.tool("readelf", "-A")
    assert "priv_spec_minor: 11" in attributes and "revision" not in attributes
