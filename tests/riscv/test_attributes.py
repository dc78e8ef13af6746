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
    assert "a.o is for version 1.9.1" in image.stderr


def with_isa(project, name, arch, body="nop"):
    abi = "ilp32e" if arch.startswith("rv32e") or name.endswith("_e") else "ilp32"
    return project.asm(f'.attribute arch, "{arch}"\n{body}', f"-march={arch} -mabi={abi}",
                       name=name, clang=True)


def with_tags(project, tag, *values):
    """GNU as would leave out a value of zero."""
    return [project.asm(f".attribute {tag}, {value}\nnop", name=name, clang=True)
            for name, value in zip("abc", values)]


@pytest.mark.parametrize("first, second, words", [
    ("rv32imfc", "rv32imc_zfinx", ["has f", "has zfinx"]),
    ("rv32imfdc", "rv32im_zcmp", ["has zcd", "has zcmp"]),
    ("rv32imfd_zcd", "rv32im_zcmt", ["has zcd", "has zcmt"]),
    ("rv32imfc", "rv32im_zilsd_zclsd", ["has zcf", "has zclsd"]),
    ("rv32imc", "rv32emc", ["has i", "has e"]),
])
def test_extensions_that_exclude_each_other_are_refused(rv32, first, second, words):
    suffix = "_e" * second.startswith("rv32e")
    inputs = [with_isa(rv32, "one" + suffix, first), with_isa(rv32, "other" + suffix, second)]
    for order in (inputs, inputs[::-1]):
        error = rv32.ld_error("-e 0", order)
        assert all(word in error for word in [*words, "one", "other"]), error
    assert not rv32.ld("-e 0 --no-warn-mismatch", inputs).stderr


def test_c_with_d_implies_zcd(rv32):
    library = built_for(rv32, "library", "-march=rv32imfdc")
    error = rv32.ld_error(library, with_isa(rv32, "program", "rv32im_zcmp"))
    assert "library.o has zcd" in error


@pytest.mark.parametrize("first, second", [
    ("rv32imac", "rv32im_zfinx"), ("rv32imafc", "rv32im_zcmp_zcmt"), ("rv32imac", "rv32imfd_zcmp")])
def test_a_library_for_a_smaller_core_links_and_links_again(rv32, first, second):
    inputs = [with_isa(rv32, "library", first), with_isa(rv32, "program", second)]
    joined = rv32.ld("-r", inputs)
    assert not joined.stderr + rv32.ld("-e 0", joined.path, inputs).stderr


def test_the_isa_of_data_does_not_count_against_that_of_code(rv32):
    data = with_isa(rv32, "data", "rv32imfdc", ".data\n.word 1")
    image = rv32.ld("-e 0", data, with_isa(rv32, "code", "rv32im_zfinx"))
    assert b"zfinx" in image.data and b"_f2p" not in image.sections[".riscv.attributes"].data


ATOMIC_ABI, X3_USAGE = 14, 16


@pytest.mark.parametrize("tag, values, merged", [
    (ATOMIC_ABI, (0, 3), 3), (ATOMIC_ABI, (2, 1), 1), (ATOMIC_ABI, (3, 2, 0), 3),
    (X3_USAGE, (0, 1), 1), (X3_USAGE, (2, 0), 2), (X3_USAGE, (3, 3), 3)])
def test_compatible_values_are_merged(rv32, tag, values, merged):
    image = rv32.ld("-e 0", with_tags(rv32, tag, *values), built_for(rv32, "silent", ""))
    assert image.sections[".riscv.attributes"].data.endswith(bytes([tag, merged]))


@pytest.mark.parametrize("tag, values, words", [
    (ATOMIC_ABI, (1, 3), "a.o has A6C, but"), (ATOMIC_ABI, (2, 3, 1), "b.o has A7, but"),
    (ATOMIC_ABI, (2, 4), "a.o has A6S, but"), (X3_USAGE, (0, 3), "a.o has a fixed register, but"),
    (X3_USAGE, (3, 0), "b.o has a fixed register"), (X3_USAGE, (0, 1, 2), "b.o has the global"),
    (X3_USAGE, (0, 1024), "b.o has 1024"), (40, (1,), "a.o: build attribute 40 is mandatory"),
    (32768, (1,), "attribute 32768 is mandatory")])
def test_incompatible_values_are_refused(rv32, tag, values, words):
    inputs = with_tags(rv32, tag, *values)
    assert words in rv32.ld_error("-e 0", inputs)
    assert not rv32.ld("-e 0 --no-warn-mismatch", inputs).stderr


def test_an_unknown_optional_attribute_is_left_out(rv32):
    image = rv32.ld("-e 0", with_tags(rv32, 70, 1, 2))
    assert not image.stderr and "Tag_unknown" not in image.tool("readelf", "-A")
