"""Options that say where symbols come from, and what to tell about them."""
import pytest

from core.parts import FIRMWARE, unit
from harness import on


@on("rv32", "m3", "uno")
def test_just_symbols_calls_into_another_image(project):
    rom = project.ld(project.c("int service(void) { return 3; }"), "-e service -Ttext=0x400")
    main = project.c("int service(void); int (*const entry)(void) = service;")
    image = project.ld(main, "-e 0 -Ttext=0x1000 --just-symbols", rom.path)
    assert image["service"] == rom["service"] and image.symbols["service"].section == "ABS"
    assert image.read("entry") == project.ld(main, "-e 0 -R", rom.path, gnu=True).read("entry")


def test_binary_inputs_get_bounds_and_the_format_can_be_switched_back(rv32):
    blob = rv32.file("logo-1.bin", b"\x7fELF?")
    image = rv32.ld_like_gnu("-b binary", blob, "-b elf32-littleriscv",
                             unit(rv32, "main", "_start"), script=FIRMWARE)
    assert image.read("_binary_logo_1_bin_start", image["_binary_logo_1_bin_size"]) == b"\x7fELF?"


def test_require_defined_extracts_and_keeps_or_fails(rv32):
    inputs = [unit(rv32, "main", "_start"), rv32.archive("lib.a", unit(rv32, "hook", "hook"))]
    assert "hook" in rv32.ld_like_gnu(inputs, "--gc-sections --require-defined=hook",
                                      script=FIRMWARE)
    assert "required symbol `other' not defined" in rv32.ld_error(inputs, "--require-defined=other")


def test_the_first_of_several_definitions_can_be_taken(rv32):
    inputs = [unit(rv32, name, "_start") for name in ("one", "two")]
    image = rv32.ld_like_gnu(inputs, "--allow-multiple-definition", script=FIRMWARE)
    assert image["_start"] == image["from_one"]


@pytest.mark.parametrize("option, warns", [
    ("--unresolved-symbols=ignore-all", False),
    ("--unresolved-symbols=ignore-in-object-files", False), ("--warn-unresolved-symbols", True)])
def test_undefined_symbols_can_be_zero(rv32, option, warns):
    image = rv32.ld(unit(rv32, "main", "_start", "missing"), option)
    assert image.word("_start") == 0 and ("`missing'" in image.stderr) == warns


def test_warn_common_and_fatal_warnings(rv32):
    inputs = ["-e 0", rv32.asm(".comm shared, 4", name="one"), unit(rv32, "two", "shared")]
    assert not rv32.ld(inputs).stderr
    assert "`shared' is defined here and common in one.o" in rv32.ld(inputs, "--warn-common").stderr
    assert "shared" in rv32.ld_error(inputs, "--warn-common --fatal-warnings")


@pytest.mark.parametrize("order", ["", "=ascending", "=descending"])
def test_sort_common(rv32, order):
    commons = rv32.asm(".comm a, 1, 1; .comm b, 8, 8; .comm c, 2, 2; .comm d, 4, 4")
    image = rv32.ld_like_gnu("-e 0", commons, f"--sort-common{order}", script=FIRMWARE)
    assert (image["a"] < image["b"]) == (order == "=ascending")


@pytest.mark.parametrize("option", ["--trace", "-t -t", "--trace-symbol=f", "--print-gc-sections"])
def test_traces_are_gnu_lds(rv32, option):
    inputs = [unit(rv32, "main", "_start", "f"), unit(rv32, "spare"),
              rv32.archive("lib.a", unit(rv32, "member", "f"))]

    def lines(gnu):
        image = rv32.ld(inputs, "--gc-sections", option, script=FIRMWARE, gnu=gnu)
        text = (image.stdout + image.stderr).replace("riscv64-unknown-elf-ld: ", "")
        return [line.removeprefix("ld.whittle: note: ") for line in text.splitlines()
                if ".riscv.attributes" not in line and "'.text'" not in line]

    assert lines(gnu=False) == lines(gnu=True) != []


def test_gc_keep_exported_keeps_visible_symbols(rv32):
    hidden = rv32.asm('.section .text.h, "ax"; .globl hidden; .hidden hidden; hidden: nop')
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start"), unit(rv32, "api", "api"), hidden,
                             "--gc-sections --gc-keep-exported", script=FIRMWARE)
    assert "api" in image and "hidden" not in image


def test_names_are_demangled_unless_that_is_turned_off(rv32):
    code = unit(rv32, "main", "_start", "_Z3fooi")
    assert "`foo(int)'" in rv32.ld_error(code)
    assert "`_Z3fooi'" in rv32.ld_error(code, "--no-demangle")


def test_an_equals_sign_stands_for_the_sysroot(rv32):
    rv32.archive("libf.a", unit(rv32, "member", "f"))
    assert "f" in rv32.ld(unit(rv32, "main", "_start", "f"), "--sysroot=. -L=/ -lf")
