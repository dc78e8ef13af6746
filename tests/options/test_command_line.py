"""How options are spelled, and what the linker says about itself."""
import re

import pytest

from harness.tools import WHITTLE

CODE = ".globl _start, other; _start: nop; other: nop"


@pytest.mark.parametrize("spelling", [
    "-e other", "-eother", "--entry other", "--entry=other", "-entry other", "-entry=other",
    "--ent=other", "-e _start -e other"])
def test_spellings_of_one_option(rv32, spelling):
    image = rv32.ld(rv32.asm(CODE), spelling)
    assert image.entry == image["other"]


@pytest.mark.parametrize("spelling", ["-Ttext=4000", "-Ttext 0x4000", "--section-start .text=4000"])
def test_section_addresses_are_hexadecimal(rv32, spelling):
    assert rv32.ld(rv32.asm(CODE), spelling)["_start"] == 0x4000


def test_one_dash_and_o_always_names_the_output(rv32):
    rv32.sh(WHITTLE, rv32.asm(CODE), "-omagic")
    assert (rv32.folder / "magic").exists()


@pytest.mark.parametrize("options, message", [
    ("--frobnicate", "unknown option --frobnicate"),
    ("--no", "unknown option --no"),
    ("-z frobnicate", "unknown option -z frobnicate"),
    ("--cref=yes", "--cref takes no value"),
    ("-z max-page-size", "-z max-page-size needs a value"),
    ("-z max-page-size=3", "expected a power of two"),
    ("--icf=some", "--icf: expected none|safe|all, found 'some'"),
    ("-Ttext=-1", "expected a hexadecimal address"),
    ("--outline-min=8 --outline-max=4", "--outline-min is larger than --outline-max"),
    ("--build-id=0x123", "pairs of hexadecimal digits"),
    ("--defsym x=1+", "--defsym:1:5: expected an expression"),
    ("--end-group", "--end-group without --start-group"),
    ("--pop-state", "--pop-state without --push-state"),
    ("-shared", "not shared libraries"),
    ("-pie", "position-independent executables"),
    ("-EB", "little-endian"),
    ("--shrink-ivt", "--shrink-ivt is an option for AVR, but this link is for 32-bit RISC-V"),
    ("--out-implib=x.o", "--out-implib is an option for Cortex-M"),
    ("-T nowhere.ld", "cannot find linker script nowhere.ld"),
])
def test_a_bad_option_is_refused_and_the_stale_image_goes(rv32, options, message):
    rv32.ld(rv32.asm(CODE), output="failed.elf")
    assert message in rv32.ld_error(rv32.asm(CODE), options)


def test_a_failure_never_removes_an_input_that_is_named_as_the_output(rv32):
    code = rv32.asm(CODE)
    result = rv32.sh(WHITTLE, "-o", code, "--icf=some", code, check=False)
    assert "is also an input" in result.stderr and code.exists()


def test_the_last_option_may_lack_its_value(rv32):
    result = rv32.sh(WHITTLE, rv32.asm(CODE), "-L", check=False)
    assert result.returncode == 1 and "-L needs a value: DIR" in result.stderr


def test_options_without_effect_leave_the_image_alone(rv32):
    code = rv32.asm(CODE)
    options = "-Bstatic -no-pie --as-needed -z relro --hash-style=gnu -O2 -g -( -) -plugin none.so"
    assert rv32.ld(code, options).data == rv32.ld(code).data


def test_noinhibit_exec_writes_the_image_despite_errors(rv32):
    script = """MEMORY { rom : o = 0, l = 4 } SECTIONS { .text : { *(.text) } > rom }
                ASSERT(0, "no good")"""
    image = rv32.ld(rv32.asm("here: .word missing, 7"), "--noinhibit-exec", script=script)
    assert image.read("here", 8) == bytes([0, 0, 0, 0, 7, 0, 0, 0])
    assert all(cause in image.stderr for cause in ("missing", "rom", "no good"))


def test_pop_state_ends_whole_archive(rv32):
    first, second = (rv32.archive(f"lib{name}.a", rv32.asm(f".globl {name}; {name}: nop"))
                     for name in ("first", "second"))
    image = rv32.ld(rv32.asm(CODE), "--push-state --whole-archive", first, "--pop-state", second)
    assert "first" in image and "second" not in image


def test_a_default_script_yields_to_a_given_one(rv32):
    code, fallback = rv32.asm(CODE), rv32.file("fallback.ld", "x = 1;")
    assert rv32.ld(code, "-dT", fallback)["x"] == 1
    assert "x" not in rv32.ld(code, "-dT", fallback, script="y = 2;")


def test_response_files_nest_and_quote(rv32):
    rv32.asm(CODE, name="a b")
    rv32.file("inner", r"""a\ b.o --defsym 'x = 1' "--defsym=\"y z\"=2" """)
    rv32.file("outer", "@inner @empty")
    rv32.file("empty", "")
    image = rv32.ld("@outer")
    assert (image["x"], image["y z"]) == (1, 2)


@pytest.mark.parametrize("text, message", [
    ("@file", "nested more than 16 deep"), ("@nowhere", "cannot read response file nowhere"),
    ("'open", "never closed")])
def test_bad_response_files(rv32, text, message):
    rv32.file("file", text)
    assert message in rv32.ld_error("@file")


@pytest.mark.parametrize("option", ["--version", "-v", "-V"])
def test_the_version_passes_the_probes_of_build_systems(rv32, option):
    first_line = rv32.sh(WHITTLE, option).stdout.splitlines()[0]
    assert re.fullmatch(r"GNU ld \(.*Whittle.*\) \d+\.\d+", first_line)


def test_v_goes_on_to_link(rv32):
    image = rv32.ld(rv32.asm(CODE), "-v")
    assert "Whittle" in image.stdout and "_start" in image


def test_verbose_alone_prints_the_default_script(rv32):
    script = rv32.sh(WHITTLE, "-m elf32lriscv --verbose").stdout.split("=" * 50)[1]
    assert not (rv32.folder / "a.out").exists()
    code = rv32.asm(CODE)
    assert rv32.ld(code, script=script).data == rv32.ld(code).data


def test_help_offers_only_what_can_be_used(rv32):
    text = rv32.sh(WHITTLE, "--help").stdout
    assert "--no-warn-rwx-segments" in text and "--no-outline" in text
    assert "--pic-executable" not in text


def test_the_manual_has_every_option_of_the_help(rv32):
    manual = rv32.sh(WHITTLE, "--help-man").stdout.replace("\\-", "-")
    options = set(re.findall(r"--[a-z][\w-]+", rv32.sh(WHITTLE, "--help").stdout))
    assert len(options) > 100 and options <= set(re.findall(r"--[a-z][\w-]+", manual))
