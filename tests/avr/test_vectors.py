"""--shrink-ivt."""
import pytest

from avr.helpers import ATMEGA8, ATXMEGA128A1, destination
from harness import on

SHRINK = "-mrelax -Wl,--shrink-ivt"
MAIN = "#include <avr/interrupt.h>\n int main(void) { return 0; }\n"


def handler(number: int) -> str:
    return f"#include <avr/interrupt.h>\n EMPTY_INTERRUPT(_VECTOR({number}))\n"


def table_size(image) -> int:
    return image["__trampolines_start"] - image["__vectors"]


@on(ATXMEGA128A1)
def test_an_xmega_loses_the_slots_after_its_last_handler(project):
    main = project.c(MAIN + handler(14))
    whole, shrunk = project.link(main, "-mrelax"), project.link(main, SHRINK)
    assert whole.flash_size - shrunk.flash_size == 440
    expected = ["__init"] + ["__bad_interrupt"] * 13 + ["__vector_14"]
    assert [destination(shrunk, 4 * slot) for slot in range(15)] == [shrunk[n] for n in expected]


@on("uno", "mega")
def test_timer_and_uart_interrupts_fire_through_a_shrunk_table(project):
    main = project.c("""
        #include <avr/interrupt.h>
        #include <stdio.h>
        #ifndef USART0_UDRE_vect
        #define USART0_UDRE_vect USART_UDRE_vect
        #endif
        volatile char ticks, sent;
        ISR(TIMER0_OVF_vect) { if (++ticks == 3) TIMSK0 = 0; }
        ISR(USART0_UDRE_vect) { UDR0 = 'u'; UCSR0B &= ~_BV(UDRIE0); sent = 1; }
        int main(void) {
          TCCR0B = _BV(CS00), TIMSK0 = _BV(TOIE0), UCSR0B |= _BV(UDRIE0);
          sei();
          while (ticks < 3 || !sent) continue;
          putchar('0' + ticks);
        }
    """)
    image = project.link(main, SHRINK, "-Wl,--gc-sections")
    assert table_size(image) == 4 * {"uno": 20, "mega": 27}[project.board.name]
    assert image.run() == "u3"


def test_without_a_handler_only_reset_remains(uno):
    image = uno.link(uno.c(MAIN), SHRINK)
    assert table_size(image) == 4 and image.run() == ""


@on(ATMEGA8)
def test_two_byte_slots(project):
    image = project.link(project.c(MAIN + handler(5)), SHRINK)
    assert table_size(image) == 12 and destination(image, 10) == image["__vector_5"]


def test_the_slot_size_comes_from_the_table_and_not_the_core(uno):
    table = uno.asm("""
        .section .vectors, "ax"
        .global __vectors, __bad_interrupt
        __vectors: rjmp reset
        rjmp reset
        rjmp __bad_interrupt
        rjmp __bad_interrupt
        .text
        reset: nop
        __bad_interrupt: rjmp reset
    """)
    assert table_size(uno.ld(table, "--relax --shrink-ivt")) == 4


def test_a_handler_counts_only_if_its_archive_member_is_linked(uno):
    library = uno.archive("libdrivers.a", uno.c(handler(7) + "void start(void) {}"),
                          uno.c(handler(20)))
    main = uno.c("void start(void); int main(void) { start(); }")
    image = uno.link(main, library, SHRINK, "-Wl,--gc-sections")
    assert table_size(image) == 32 and destination(image, 28) == image["__vector_7"]


@pytest.mark.parametrize("source, option", [
    ("ISR(_VECTOR(9), ISR_ALIASOF(_VECTOR(2)));", ""), ("", "-Wl,--defsym=__vector_9=__vector_2")])
def test_an_alias_is_a_handler(uno, source, option):
    image = uno.link(uno.c(MAIN + handler(2) + source), SHRINK, option)
    assert table_size(image) == 40 and destination(image, 36) == image["__vector_2"]


@pytest.mark.parametrize("least, slots", [(2, 4), (10, 10), (999, 26)])
def test_a_minimum_keeps_spare_slots(uno, least, slots):
    assert table_size(uno.link(uno.c(MAIN + handler(3)), f"{SHRINK}={least}")) == 4 * slots


def test_a_slot_that_the_program_refers_to_stays(uno):
    main = uno.asm(".global main\n main: jmp __vectors + 4 * 12")
    assert table_size(uno.link(main, SHRINK)) == 4 * 13


@pytest.mark.parametrize("source, options, reason", [
    ("", "-Wl,--shrink-ivt", "needs --relax"),
    ("ISR(BADISR_vect) {}", SHRINK, "defines __vector_default")])
def test_a_table_that_has_to_stay_is_explained(uno, source, options, reason):
    image = uno.link(uno.c(MAIN + source), options)
    assert table_size(image) == 104 and reason in image.stderr


def test_a_table_with_other_contents_stays(uno):
    table = uno.asm('.section .vectors, "ax"\n .global __vectors\n __vectors: jmp 1f\n 1: reti')
    image = uno.ld(table, "--relax --shrink-ivt")
    assert table_size(image) == 6 and "evenly spaced jumps" in image.stderr
