"""Pointers to code above 128 KiB."""
import pytest

from avr.helpers import destination

FILLER = '.section .text.filler, "ax"\n .space 0x20000\n'
FAR = FILLER + '.section .text.far, "ax"\n .global far, alias\n far: alias: ret\n'


def stub_count(image) -> int:
    return (image["__trampolines_end"] - image["__trampolines_start"]) // 4


@pytest.mark.parametrize("relax", ["", "-mrelax"])
def test_pointers_switches_and_constructors_work_above_128_kib(mega, relax):
    main = mega.c("""
        #include <stdio.h>
        __attribute__((constructor)) static void first(void) { putchar('<'); }
        static void far(char letter) {
          switch (letter) {
          case 0: putchar('a'); case 1: putchar('b'); case 2: putchar('c'); case 3: putchar('d');
          case 4: putchar('e'); case 5: putchar('f'); case 6: putchar('g'); case 7: putchar('h');
          case 8: putchar('i');
          }
        }
        void (*volatile in_data)(char) = far, (*volatile in_code)(char);
        int main(void) { in_code = far; in_data(6); in_code(8); return in_code != in_data; }
    """)
    image = mega.link(mega.asm(FILLER), main, relax)
    assert image["far"] > 0x20000 and stub_count(image) >= 2
    assert image.run() == "<ghii"


def test_only_far_targets_get_a_stub_and_aliases_share_it(mega):
    image = mega.ld(mega.asm("near: ret\n table: .word gs(near), gs(far), gs(alias), gs(absent)\n"
                             ".weak absent"), mega.asm(FAR))
    near, far, alias, absent = (2 * image.word(image["table"] + at, 2) for at in (0, 2, 4, 6))
    assert (stub_count(image), near, alias, absent) == (1, image["near"], far, 0)
    assert destination(image, far) == image["far"]


def test_a_target_that_relaxation_brings_near_needs_no_stub(mega):
    unit = mega.asm(".word gs(edge)\n .rept 4\n call .\n nop\n .endr\n .space 0x1ffe8\n edge: ret")
    assert [stub_count(mega.ld(unit, option)) for option in ("", "--relax")] == [1, 0]


def test_a_stub_that_pushes_another_target_out_of_reach_adds_a_stub(mega):
    image = mega.ld(mega.asm(".word gs(a), gs(b)\n .space 0x1fffa\n a: nop\n b: ret"))
    assert stub_count(image) == 2


def test_stubs_beyond_reach_are_refused(mega):
    tables = mega.asm('.section .progmem.gcc_data, "a"\n .word gs(far)\n .space 0x20000')
    assert "place .trampolines in the first 128 KiB" in mega.ld_error(tables, mega.asm(FAR))


def test_discarded_stubs_are_refused(mega):
    script = "SECTIONS { /DISCARD/ : { *(.trampolines) } .text : { *(.text*) } }"
    message = mega.ld_error(mega.asm(".word gs(far)"), mega.asm(FAR), script=script)
    assert "discards .trampolines" in message


def test_stubs_can_be_turned_off(mega):
    mega.ld_like_gnu(mega.asm(".word gs(far)"), mega.asm(FAR), "--no-stubs")


def test_a_bootloader_points_within_its_own_128_kib(mega):
    main = mega.c("void f(void) {}\n void (*volatile p)(void) = f;\n int main(void) { p(); }")
    image = mega.link(main, "-Wl,-Ttext=0x3e000", startup=False)
    assert stub_count(image) == 0 and 2 * image.word("p", 2) == image["f"] - 0x20000
