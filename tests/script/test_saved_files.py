"""Scripts and response files give the same image however an editor saved them."""
import codecs

import pytest

SCRIPT = """/* Größe des Speichers */
MEMORY { rom (rx) : ORIGIN = 0x1000, LENGTH = 4K }
# café
SECTIONS {
  .text : { *(.text) end = .; } > rom
}
"""
SAVES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
}


@pytest.mark.parametrize("save", SAVES)
def test_script(rv32, save):
    code = rv32.asm("nop")
    saved = rv32.ld(code, "-T", rv32.file("saved.ld", SAVES[save](SCRIPT)))
    assert saved.data == rv32.ld(code, script=SCRIPT).data


@pytest.mark.parametrize("save", SAVES)
def test_response_file(rv32, save):
    rv32.asm("nop", name="code")
    words = "code.o\n--defsym x=1\n-Ttext 0x4000\n"
    rv32.file("arguments", SAVES[save](words))
    assert rv32.ld("@arguments").data == rv32.ld(words).data


@pytest.mark.parametrize("save", SAVES)
def test_lines_and_columns_are_counted_alike(rv32, save):
    script = rv32.file("saved.ld", SAVES[save]("x = 1;\n\ny = ?;\n"))
    assert "saved.ld:3:5: " in rv32.ld_error(rv32.asm("nop"), "-T", script)


def test_spaces_pasted_from_a_web_page(rv32):
    code = rv32.asm("nop")
    pasted = SCRIPT.replace(" ", "\N{NO-BREAK SPACE}")
    assert rv32.ld(code, script=pasted).data == rv32.ld(code, script=SCRIPT).data


def test_quoted_paths_with_spaces_and_accents(rv32):
    code = rv32.asm("nop", name="mes données/début")
    rv32.file("mes données/mémoire.ld", SCRIPT)
    rv32.file("mes données/a b.ld",
              'INPUT("mes données/début.o") INCLUDE "mes données/mémoire.ld"')
    rv32.file("arguments", '-T "mes données/a b.ld"')
    assert rv32.ld("@arguments").data == rv32.ld(code, script=SCRIPT).data


@pytest.mark.parametrize("option", ["-Twide", "@wide"])
def test_utf16_is_refused_with_the_cure(rv32, option):
    rv32.file("wide", codecs.BOM_UTF16_LE + "x=1;".encode("utf-16-le"))
    assert "save it as UTF-8" in rv32.ld_error(rv32.asm("nop"), option)
