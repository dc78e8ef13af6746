import pytest
from arm.helpers import function
from harness import Image

AT = "-Ttext=0x10000000 --section-start=.gnu.sgstubs=0x10100000"


def entries(project, *names):
    entry = "__attribute__((cmse_nonsecure_entry))"
    source = "".join(f"{entry} int {name}(int x) {{ return x + 2; }}\n" for name in names)
    return project.c(source, "-mcmse")


def publish(project, names, library, *options):
    image = project.ld(entries(project, *names), "-e 0 --gc-sections --cmse-implib", AT,
                       f"--out-implib={library}", options)
    return image, Image(project.folder / library, project.board)


def test_an_entry_function_moves_to_a_gateway(m33):
    image, _ = publish(m33, ["add"], "lib.o")
    gateway, branch = image.disassemble("add")
    assert (gateway.address, gateway.mnemonic) == (0x10100000, "sg")
    assert "<__acle_se_add>" in branch.operands
    assert image.sections[".gnu.sgstubs"].size == 32


@pytest.mark.parametrize("gnu", [False, True], ids=["whittle", "gnu"])
def test_other_firmware_links_against_the_import_library(m33, gnu):
    secure, library = publish(m33, ["add", "sub"], "lib.o")
    assert {(s.name, s.section, s.size) for s in library.symbol_list} == {
        ("add", "ABS", 8), ("sub", "ABS", 8)}
    user = m33.ld(m33.c("int sub(int); void *_start(void) { return sub; }"), library.path, gnu=gnu)
    assert user.word(user["_start"] + 4) == secure["sub"] | 1


def test_a_call_through_a_gateway_runs(m33):
    main = m33.c("int add(int); int main(void) { return add(40); }")
    image = m33.link(main, entries(m33, "add"), "-Wl,--section-start=.gnu.sgstubs=0x10100000")
    image.run(status=42)


def test_published_addresses_stay(m33):
    _, old = publish(m33, ["b", "c", "d"], "old.o")
    image, new = publish(m33, ["a", "c"], "new.o", "--in-implib=old.o")
    assert new["c"] == old["c"]
    assert new["a"] == max(old[name] for name in "bcd") + 8
    assert image.read(old["b"], 8) == bytes(8)
    assert "`b' of old.o disappeared" in image.stderr


def test_gateways_that_would_move_are_an_error(m33):
    publish(m33, ["add"], "old.o")
    message = m33.ld_error(entries(m33, "add"), "-e 0 --cmse-implib --in-implib=old.o",
                           "--section-start=.gnu.sgstubs=0x10200000")
    assert "`add' would move to 0x10200000" in message


def test_gateways_come_in_the_order_of_gnu_ld(m33):
    names = [f"{verb}_{number}" for verb in ("read", "write", "sign") for number in range(50)]
    ours, theirs = (m33.ld(entries(m33, *names), "-e 0", AT, gnu=gnu) for gnu in (False, True))
    assert [ours[name] for name in names] == [theirs[name] for name in names]


def test_a_function_with_its_own_gateway_that_moves_is_a_warning(m33):
    code = m33.asm(function("own", "sg; .global __acle_se_own; .type __acle_se_own, %function\n"
                                   "__acle_se_own: bxns lr"), "-mcmse")
    m33.ld(code, "-e 0 --cmse-implib --out-implib=old.o")
    image = m33.ld(code, "-e 0 --cmse-implib --in-implib=old.o", AT)
    assert "`own' would move to 0x10000000" in image.stderr


def test_entry_functions_keep_their_bytes_under_oz(m33):
    plain, small = (publish(m33, ["add", "sub"], "lib.o", options)[0] for options in ("", "-Oz"))
    assert small.sections[".text"].data == plain.sections[".text"].data
    assert small.sections[".gnu.sgstubs"].data == plain.sections[".gnu.sgstubs"].data


def test_gateways_need_an_address(m33):
    assert "place .gnu.sgstubs" in m33.ld_error(entries(m33, "add"), "-e 0")


def test_an_ordinary_object_is_no_import_library(m33):
    code = entries(m33, "add")
    message = m33.ld_error(code, "-e 0 --cmse-implib", AT, f"--in-implib={code}")
    assert "is no import library" in message


def test_an_import_library_without_entry_functions_is_refused(m33):
    start = m33.c("void _start(void) {}", "-mcmse")
    error = m33.ld_error(start, "--cmse-implib --out-implib=entries.o")
    assert "entries.o: the image has no secure entry function" in error
    assert not (m33.folder / "entries.o").exists()
