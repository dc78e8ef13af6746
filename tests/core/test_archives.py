"""Which archive members are linked, and in what order."""
import random

import pytest

from core.parts import FIRMWARE, unit
from harness import WHITTLE


def linked(image):
    """The units in the image, by address."""
    labels = sorted((name for name in image.symbols if name.startswith("from_")),
                    key=lambda name: image[name])
    return " ".join(name.removeprefix("from_") for name in labels)


@pytest.mark.parametrize("thin", [False, True], ids=["plain", "thin"])
def test_only_needed_members_are_extracted(rv32, thin):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"), unit(rv32, "b", "b"), thin=thin)
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "b"), library, script=FIRMWARE)
    assert linked(image) == "main b"


def test_a_thin_archive_finds_its_members_from_its_own_folder(rv32):
    (rv32.folder / "lib").mkdir()
    rv32.archive("lib/libx.a", unit(rv32, "a", "a"), thin=True)
    assert linked(rv32.ld(unit(rv32, "main", "_start", "a"), "-Llib -lx")) == "main a"


def test_members_come_in_index_order_over_repeated_passes(rv32):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"), unit(rv32, "b", "b", "a d"),
                           unit(rv32, "c", "c"), unit(rv32, "d", "d"))
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "c b"), library, script=FIRMWARE)
    assert linked(image) == "main b c d a"


@pytest.mark.parametrize("seed", range(6))
def test_a_tangle_of_archives_is_extracted_in_the_order_of_gnu_ld(rv32, seed):
    dice, count = random.Random(seed), 45

    def some(how_many, suffixes):
        return " ".join(f"s{n}{dice.choice(suffixes)}" for n in dice.sample(range(count), how_many))

    members = [unit(rv32, f"m{n}", f"s{n}? spare{n} other{n}",
                    some(2, ["", "", "", "?"]) if n % 5 else f"spare{n - 1 if n else 1}")
               for n in dice.sample(range(count), count)]
    first, second, third = (rv32.archive(f"lib{n}.a", *dice.sample(members, 30) if n else members)
                            for n in (2, 1, 0))
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", some(4, [""])), first, "-(", second,
                             first, second, "-)", "-(", third, first, "-)", script=FIRMWARE)
    assert len(linked(image).split()) > 10


def test_a_member_that_makes_a_symbol_common_brings_its_definition(rv32):
    library = rv32.archive("libx.a", rv32.c("int value = 5;", name="value"),
                           rv32.c("int value; void f(void) {}", "-fcommon", name="f"))
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "f"), library, script=FIRMWARE)
    assert image.word("value") == 5


def test_the_default_script_extracts_its_entry_when_a_member_names_the_machine(rv32):
    library = rv32.archive("libx.a", unit(rv32, "reset", "_start"), unit(rv32, "a", "a"))
    rv32.sh(WHITTLE, "-u a", library, "-o image.elf")
    assert "from_reset" in rv32.tool("nm", "image.elf")


def test_the_first_archive_that_defines_a_symbol_wins(rv32):
    first = rv32.archive("lib1.a", unit(rv32, "one", "f"))
    second = rv32.archive("lib2.a", unit(rv32, "two", "f"))
    assert linked(rv32.ld(unit(rv32, "main", "_start", "f"), first, second)) == "main one"


def test_an_archive_does_not_serve_later_objects(rv32):
    early = rv32.archive("lib1.a", unit(rv32, "early", "f"))
    late = rv32.archive("lib2.a", unit(rv32, "late", "f"))
    main = unit(rv32, "main", "_start", "f")
    assert linked(rv32.ld_like_gnu(early, main, late, script=FIRMWARE)) == "main late"
    assert "undefined" in rv32.ld_error(early, main)


def test_a_group_is_searched_until_nothing_changes(rv32):
    odd = rv32.archive("libodd.a", unit(rv32, "a", "a", "b"), unit(rv32, "c", "c", "d"))
    even = rv32.archive("libeven.a", unit(rv32, "b", "b", "c"), unit(rv32, "d", "d"))
    main = unit(rv32, "main", "_start", "a")
    image = rv32.ld_like_gnu(main, "--start-group", even, odd, "--end-group", script=FIRMWARE)
    assert linked(image) == "main a b c d"


def test_groups_may_be_empty_repeated_and_hold_objects(rv32):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"))
    image = rv32.ld_like_gnu("-( -) -(", library, unit(rv32, "main", "_start", "a"), "-) -(",
                             library, "-)", script=FIRMWARE)
    assert sorted(linked(image).split()) == ["a", "main"]


def test_members_take_their_archives_place_among_the_inputs(rv32):
    first = rv32.archive("lib1.a", unit(rv32, "a", "a"))
    second = rv32.archive("lib2.a", unit(rv32, "b", "b", "a"))
    rv32.ld_like_gnu(unit(rv32, "main", "_start", "b"), "-(", first, unit(rv32, "between"), second,
                     "-)", unit(rv32, "last"), script=FIRMWARE)


def test_whole_archive_takes_every_member_until_it_is_turned_off(rv32):
    whole = rv32.archive("lib1.a", unit(rv32, "a", "a"), unit(rv32, "nameless"))
    other = rv32.archive("lib2.a", unit(rv32, "b", "b"))
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start"), "--whole-archive", whole,
                             "--no-whole-archive", other, script=FIRMWARE)
    assert linked(image) == "main a nameless"


def test_a_weak_reference_extracts_nothing(rv32):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"))
    image = rv32.ld_like_gnu(unit(rv32, "main", "_start", "a?"), library, script=FIRMWARE)
    assert linked(image) == "main" and image.word("_start") == 0


def test_a_weak_definition_stops_the_search(rv32):
    library = rv32.archive("libx.a", unit(rv32, "strong", "handler"))
    main = unit(rv32, "main", "_start handler?", "handler?")
    assert linked(rv32.ld_like_gnu(main, library, script=FIRMWARE)) == "main"


def test_a_common_symbol_extracts_only_a_real_definition(rv32):
    library = rv32.archive("libx.a", rv32.c("int filled = 5;", name="filled"),
                           rv32.c("int empty, marker = 1;", "-fcommon", name="empty"))
    main = rv32.c("int filled, empty; void _start(void) {}", "-fcommon")
    image = rv32.ld_like_gnu(main, library, script=FIRMWARE)
    assert image.word("filled") == 5 and "marker" not in image


@pytest.mark.parametrize("option, script", [("-u a", ""), ("-e a", ""), ("--defsym=alias=a", ""),
                                            ("", "EXTERN(a)"), ("", "alias = a;")])
def test_options_and_scripts_extract_members(rv32, option, script):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"))
    image = rv32.ld_like_gnu(option, "-T", rv32.file("first.ld", script + FIRMWARE),
                             unit(rv32, "main", "_start"), library)
    assert linked(image) == "main a"


def test_the_entry_symbol_extracts_a_member(rv32):
    library = rv32.archive("libx.a", unit(rv32, "reset", "_start"))
    image = rv32.ld_like_gnu(unit(rv32, "main"), library, script=FIRMWARE)
    assert image.entry == image["from_reset"]


def test_a_symbol_that_the_script_assigns_extracts_nothing(rv32):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"))
    image = rv32.ld_like_gnu("-T", rv32.file("first.ld", "a = 0x40;" + FIRMWARE),
                             unit(rv32, "main", "_start", "a"), library)
    assert linked(image) == "main" and image.word("_start") == 0x40


def test_a_member_wins_over_provide(rv32):
    library = rv32.archive("libx.a", unit(rv32, "a", "a"))
    image = rv32.ld_like_gnu("-T", rv32.file("first.ld", "PROVIDE(a = 0x40);" + FIRMWARE),
                             unit(rv32, "main", "_start", "a"), library)
    assert image.word("_start") == image["from_a"]


def test_a_member_that_is_not_extracted_is_not_checked(rv32, rv64):
    library = rv32.archive("libx.a", unit(rv64, "wide", "wide"), unit(rv32, "a", "a"))
    assert linked(rv32.ld(unit(rv32, "main", "_start", "a"), library)) == "main a"


def test_members_may_share_a_name_or_have_a_long_one(rv32, rv32im):
    long_name = "a_name_of_more_than_sixteen_characters"
    rv32.tool("ar", "qcs libx.a", unit(rv32, "same", "a"), unit(rv32im, "same", "b"),
              unit(rv32, long_name, "c", "missing"))
    image = rv32.ld(unit(rv32, "main", "_start", "a b"), "libx.a")
    assert image["a"] != image["b"]
    assert f"libx.a({long_name}.o)" in rv32.ld_error(unit(rv32, "user", "_start", "c"), "libx.a")


def test_an_empty_archive_is_accepted(rv32):
    assert linked(rv32.ld(unit(rv32, "main", "_start"), rv32.file("libx.a", "!<arch>\n"))) == "main"


def test_an_archive_without_an_index_is_refused(rv32):
    rv32.tool("ar", "rcS libx.a", unit(rv32, "a", "a"))
    error = rv32.ld_error(unit(rv32, "main", "_start", "a"), "libx.a")
    assert "libx.a" in error and "ranlib" in error


def test_libraries_are_searched_for_in_the_order_of_the_folders(rv32):
    for folder in ("one", "two"):
        (rv32.folder / folder).mkdir()
        rv32.archive(f"{folder}/libx.a", unit(rv32, folder, "f"))
    main = unit(rv32, "main", "_start", "f")
    assert linked(rv32.ld(main, "-lx -Ltwo -Lone")) == "main two"
    assert linked(rv32.ld(main, "-Lone -Ltwo -l:libx.a")) == "main one"


def test_the_search_passes_over_a_library_for_another_machine(rv32, rv64):
    for folder, project in (("wide", rv64), ("narrow", rv32)):
        (rv32.folder / folder).mkdir()
        rv32.archive(f"{folder}/libx.a", unit(project, folder, "f"))
    image = rv32.ld(unit(rv32, "main", "_start", "f"), "-Lwide -Lnarrow -lx")
    assert linked(image) == "main narrow"
