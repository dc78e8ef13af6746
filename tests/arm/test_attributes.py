import pytest
from arm.helpers import function, thumb

M4F = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16"


def pair(project, first, second):
    return [project.c("float _start(float x) { return x; }", first, name="first"),
            project.c("float other(float x) { return x; }", second, name="second")]


def attributes(image):
    """Without what only describes how one of the files was built."""
    return [line for line in image.tool("readelf", "-A").splitlines()
            if "_name" not in line and "goals" not in line]


@pytest.mark.parametrize("first, second", [
    ("-mcpu=cortex-m0", "-mcpu=cortex-m3"),
    ("-mcpu=cortex-m4", "-mcpu=cortex-m0"),
    ("-mcpu=cortex-m0", "-mcpu=cortex-m23"),
    ("-mcpu=cortex-m33", "-mcpu=cortex-m4"),
    ("-mcpu=cortex-m23", "-mcpu=cortex-m55"),
    ("-mcpu=cortex-m3 -ffast-math", f"{M4F} -mfloat-abi=softfp"),
    (f"{M4F} -mfloat-abi=hard", "-mcpu=cortex-m7 -mfpu=fpv5-d16 -mfloat-abi=hard"),
])
def test_are_merged_as_gnu_ld_does(m3, first, second):
    objects = pair(m3, first, second)
    ours, theirs = m3.ld(objects), m3.ld(objects, gnu=True)
    assert attributes(ours) == attributes(theirs)
    assert ours.elf["e_flags"] == theirs.elf["e_flags"]


@pytest.mark.parametrize("first, second, words", [
    (f"{M4F} -mfloat-abi=hard", f"{M4F} -mfloat-abi=softfp",
     ["float ABIs", "first.o uses VFP register", "second.o passes floats in integer"]),
    ("-mcpu=cortex-m3", "-mcpu=cortex-m23",
     ["architectures", "first.o is for ARMv7", "second.o is for ARMv8-M Baseline"]),
    ("-mcpu=cortex-m3", "-mcpu=cortex-a8",
     ["architectures", "first.o is for the M profile", "second.o is for the A profile"]),
])
def test_a_conflict_names_both_files(m3, first, second, words):
    objects = pair(m3, first, second)
    message = m3.ld_error(objects)
    assert all(word in message for word in words), message
    assert not m3.ld(objects, "--no-warn-mismatch").stderr


def test_code_without_floats_suits_either_float_abi(m4):
    plain = m4.asm(function("plain", "bx lr"), "-mfloat-abi=soft")
    image = m4.ld(plain, m4.c("float _start(float x) { return x; }"))
    assert "Tag_ABI_VFP_args: VFP registers" in image.tool("readelf", "-A")


@pytest.mark.parametrize("option, words, silencer", [
    ("-fno-short-enums", "second.o uses 32-bit enums", "--no-enum-size-warning"),
    ("-fshort-wchar",
     "second.o uses 2-byte wchar_t\n  use of wchar_t values across objects may fail",
     "--no-wchar-size-warning"),
])
def test_different_type_sizes_are_a_warning(m3, option, words, silencer):
    objects = pair(m3, "", option)
    assert words in m3.ld(objects).stderr
    assert not m3.ld(objects, silencer).stderr


def test_an_unknown_mandatory_attribute_is_refused(m3):
    start = m3.asm(".eabi_attribute 62, 1\n" + function("_start", "bx lr"))
    assert "attribute 62 is mandatory" in m3.ld_error(start)


def stating(project, *statements):
    """An object for each list of attributes, such as "14, 1; 15, 2"."""
    return [project.asm("".join(f".eabi_attribute {pair}\n" for pair in pairs.split(";") if pair)
                        + thumb("bx lr"), name=name)
            for name, pairs in zip(("first", "second"), statements)]


@pytest.mark.parametrize("first, second, words", [
    ("29, 1", "", "first.o uses iWMMXt register arguments"),
    ("14, 0", "14, 3; 15, 2", "second.o addresses its variables from the static base"),
    ("14, 1", "14, 2", "second.o uses r9 as the thread pointer"),
    ("38, 1", "38, 2", "half-precision"),
    ("", '32, 1, "armcc"', "second.o can be linked only by the toolchain `armcc'"),
    ("", '32, 1, "gnu"', "second.o needs the GNU toolchain"),
    ("68, 1", "68, 4", "virtualization"),
    ("", "6, 40", "second.o is for the unknown architecture 40"),
    ("", "42, 1; 70, 2", "Tag_MPextension_use"),
])
def test_what_gnu_ld_refuses_is_refused_in_either_order(m3, first, second, words):
    objects = stating(m3, first, second)
    assert m3.sh("arm-none-eabi-ld -e 0", objects, check=False).returncode
    assert words in m3.ld_error("-e 0", objects) and words in m3.ld_error("-e 0", objects[::-1])
    assert not m3.ld("-e 0 --no-warn-mismatch", objects).stderr


@pytest.mark.parametrize("first, second", [
    ("14, 1; 15, 2", "14, 3"), ("48, 1", "48, 2"), ("50, 2; 52, 1", "50, 1; 52, 2"),
    ("74, 1; 76, 1", "74, 1; 76, 1"), ("70, 1", ""), ("68, 1", "68, 2"), ("44, 1", ""),
    ("", "44, 1"), ("44, 1", "44, 2"), ("24, 1; 25, 1", ""), ("13, 0", "13, 2"),
    ('32, 1, "gnu"', '32, 1, "gnu"'), ("", "62, 0"),
])
def test_compatible_values_are_merged_as_gnu_ld_does(m3, first, second):
    objects = stating(m3, first, second)
    ours = m3.ld("-e 0", objects)
    assert not ours.stderr and attributes(ours) == attributes(m3.ld("-e 0", objects, gnu=True))


def test_different_platforms_are_a_warning(m3):
    assert "conflicting platform" in m3.ld("-e 0", stating(m3, "13, 1", "13, 2")).stderr


def test_branch_protection_is_claimed_only_if_all_code_has_it(m3):
    merged = m3.ld("-e 0", stating(m3, "50, 1; 52, 1; 74, 1; 76, 1", "")).tool("readelf", "-A")
    assert "Tag_BTI_extension" in merged
    assert "Tag_BTI_use" not in merged and "Tag_PACRET_use" not in merged


def test_code_in_arm_state_is_refused(m3):
    start = m3.c("void f(void); void _start(void) { f(); }", "-mcpu=cortex-a8 -marm", name="arm")
    message = m3.ld_error(start, "--defsym=f=0x100")
    assert "Arm state is not supported" in message and "arm.o" in message
