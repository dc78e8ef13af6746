"""AVR code that -Oz must not break."""
import re
from pathlib import Path

import pytest

from avr.helpers import ATXMEGA128A1, bodies, destination, function, rewritten, runs_alike
from harness import on

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
MIX = "add r24, r22; adc r25, r23; eor r24, r20; swap r24; sub r25, r21; com r25"


def users(body: str, count: int = 4) -> str:
    return "".join(function(f"f{n}", body.format(n=n)) for n in range(count))


def text(image, name: str) -> str:
    return " ".join(image.mnemonics(name))


@pytest.mark.parametrize("body, together", [
    (f"{MIX}; sbrc r24, 0; ldi r22, {{n}}", "sbrc ldi"),
    (f"sbrc r24, {{n}}; {MIX}; ldi r22, {{n}}", "sbrc add"),
    (f"{MIX}; sbi 0x1f, 2; sbi 0x1f, {{n}}", "sbi sbi"),
    (f"sbi 0x1f, {{n}}; sbi 0x1f, 1; {MIX}; ldi r22, {{n}}", "sbi sbi"),
    (f"{MIX}; sts 0x60, r24; ldi r24, {{n}}; sts 0x60, r24", "sts ldi sts"),
    (f"{MIX}; st Z, r24; ldi r24, {{n}}; st Z, r24", "st ldi st"),
    (f"{MIX}; out 0x34, r24; std Z + 1 + {{n}}, r25", "out std"),
    (f"{MIX}; out 0x37, r24; ldi r30, {{n}}; spm", "out ldi spm"),
    (f"{MIX}; out 0x37, r24; lpm r{{n}}, Z", "out lpm"),
    (f"{MIX}; sei; ldi r24, {{n}}", "sei ldi")],
    ids="skip victim eeprom eeprom-end watchdog by-pointer ccp spm signature sei".split())
def test_an_indivisible_sequence_stays_together(uno, body, together):
    image = rewritten(uno, users(body + "; ldi r23, {n}; ret"))
    assert bodies(image, "outline")
    assert all(together in text(image, f"f{n}") for n in range(4))


def test_a_timed_sequence_is_followed_through_a_jump(uno):
    image = rewritten(uno, users(f"sts 0x60, r24; rjmp 2f; 1: ldi r22, {{n}}; ret;"
                                 f"2: sts 0x60, r25; {MIX}; rjmp 1b"))
    assert bodies(image, "outline") and text(image, "f0").count("sts") == 2


@on("uno", ATXMEGA128A1)
@pytest.mark.parametrize("use", ["push r24", "pop r24", "in r28, 0x3d", "rcall .+0", "lds r2, SPL"])
def test_what_uses_the_stack_is_not_called(project, use):
    address = 0x5d if project.board.name == "uno" else 0x3d
    body = f"ldi r24, {{n}}; {MIX}; {use.replace('SPL', str(address))}; {MIX}; ldi r22, {{n}}; ret"
    image = rewritten(project, users(body))
    assert image.mnemonics("f0") == ["ldi", "rcall", use.split()[0], "rcall", "ldi", "ret"]


@pytest.mark.parametrize("reason", [
    "1: sbiw r24, 1; brne 1b", "1: subi r24, 1; sbci r25, 0; brne 1b", "nop", "rjmp .+0",
    "out 0x3e, r29; out 0x3d, r28", "call takes_return_address", ".word 0xffff",
    ".word 0xf001"],
    ids="delay long-delay nop jump-delay new-stack inline-arguments unknown unrelocated".split())
def test_a_function_that_cannot_take_a_call_is_left_alone(uno, reason):
    source = users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret")
    source += function("takes_return_address", "pop r31; pop r30; adiw r30, 1; ijmp")
    image = rewritten(uno, source + function("g", f"{MIX}; {reason}; ldi r22, 9; ret"))
    assert bodies(image, "outline") and text(image, "g").startswith("add adc eor swap sub com")


def test_start_up_code_is_neither_folded_nor_shared(uno):
    parts = [uno.asm(function(f"start{n}", MIX, ".init3")) for n in range(2)]
    image = uno.ld(parts, uno.asm(users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret")), "-Oz")
    assert image["start1"] == image["start0"] + 12 and image.symbols["start1"].size == 12


def test_code_is_not_shared_with_a_boot_section(uno):
    body = f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret"
    image = rewritten(uno, users(body) + function("boot", body.format(n=9), ".bootloader"),
                      "--section-start=.bootloader=0x7000")
    assert bodies(image, "outline") and image.symbols["boot"].size == 18


def test_functions_fold_unless_their_addresses_can_be_compared(uno):
    names = ["called0", "called1", "taken0", "taken1", "__vector_1", "__vector_2"]
    source = "".join(function(name, MIX + "; ret") for name in names) + function(
        "main", "call called0; call called1;"
                "ldi r24, lo8(gs(taken0)); ldi r25, lo8(gs(taken1)); ret")
    image = uno.link(uno.asm(source), "-Wl,-Os")
    assert image["called0"] == image["called1"]
    assert len({image[name] for name in names[2:]}) == 4


def test_the_survivor_of_a_fold_takes_the_larger_alignment(uno):
    source = (function("first", "rcall a; rcall b; ret") + function("a", MIX + "; ret")
              + '.section .text.b, "ax"\n.balign 64\n' + function("b", MIX + "; ret"))
    assert uno.ld(uno.asm(source), "-Os --no-remove-padding")["b"] % 64 == 0


def test_merged_strings_are_reached_from_before_and_past_their_ends(uno):
    def unit(name, text):
        return uno.asm(f'.section .rodata.str1.1, "aMS", @progbits, 1\ntext: .asciz "{text}"\n'
                       f".data\n.global {name}\n{name}: .word text - 1, text + {len(text) + 1}")

    image = uno.ld(unit("long", "flash"), unit("short", "ash"), "-Oz")
    before, past = (image.word(image["short"] + at, 2) for at in (0, 2))
    assert image.string(0x800000 + before + 1) == "ash" and past - before == 5


ACCESSES = "lds r24, 0x100; lds r25, 0x101; lds r22, 0x102"


@pytest.mark.parametrize("source", [
    function("f", ACCESSES + "; ret") + function("g", "ldi r30, 1; rcall f; lpm; ret"),
    function("f", ACCESSES + "; reti"),
    function("f", ACCESSES + "; ret") + function("g", "rcall f; reti"),
    function("f", ACCESSES) + function("g", "lpm; ret", ".text.f")],
    ids="kept-by-caller handler below-handler runs-on".split())
def test_a_register_that_the_convention_calls_dead_may_be_live(uno, source):
    assert rewritten(uno, source).mnemonics("f")[:3] == ["lds"] * 3


def test_code_that_runs_off_its_section_keeps_its_successor(uno):
    source = users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; rjmp next")
    image = rewritten(uno, source + function("start", MIX) + function("next", "inc r2; ret"))
    assert image["next"] == image["start"] + image.symbols["start"].size


def test_an_entry_in_the_middle_of_a_sequence_stays_an_entry(uno):
    source = users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret") + function("g", "rjmp f0 + 8")
    image = rewritten(uno, source)
    entry = destination(image, image["g"])
    assert [insn.mnemonic for insn in image.disassemble("f0") if insn.address == entry] == ["swap"]


@on("uno", "mega")
def test_the_stack_grows_by_no_more_than_the_printed_bound(project):
    main = project.c("""
        #include <avr/io.h>
        #include <stdio.h>
        #include <stdlib.h>
        extern char __heap_start;
        volatile long a = 5, b = 3;
        __attribute__((noinline)) long dig(char n) {
          char text[20];
          a += b * 7, b ^= a;
          long below = n ? dig(n - 1) : snprintf(text, sizeof text, "%ld", strtol("77", 0, 8));
          a += b * 7, b ^= a;
          return below + a;
        }
        int main(void) {
          char *low = &__heap_start;
          for (volatile char *at = low; at < (char *)SP - 8; at++) *at = 0xa5;
          dig(9);
          while (*low == (char)0xa5) low++;
          printf("%d", RAMEND - (int)low);
        }
    """)
    shared = project.link(main, "-Wl,-Oz,--print-size-savings")
    bound = int(re.search(r"Added stack: at most (\d+) bytes", shared.stdout)[1])
    assert 300 < int(shared.run()) <= int(project.link(main, "-mrelax").run()) + bound


def test_a_skipped_call_of_an_empty_function_still_has_something_to_skip(uno):
    source = function("f", "sbrc r24, 0; call empty; inc r24; ret") + function("empty", "ret")
    assert rewritten(uno, source).mnemonics("f")[:2] != ["sbrc", "inc"]


def test_a_table_of_jumps_keeps_its_stride(uno):
    source = function("f", "ijmp; table: jmp a; jmp b; jmp a")
    image = rewritten(uno, source + function("a", "inc r1; ret") + function("b", "dec r1; ret"))
    rows = [destination(image, image["table"] + 4 * n) for n in range(3)]
    assert rows == [image[name] for name in "aba"]


@on("uno", "mega")
def test_interrupts_may_arrive_in_shared_code(project):
    runs_alike(project, project.c("""
        #include <avr/interrupt.h>
        #include <stdio.h>
        #define STIR(x) (x = (x ^ x >> 8) * 40503u + 1)
        #define WORK(name, n) __attribute__((noinline)) long name(long a, long b, long c) { \\
            for (char i = 0; i < n; i++) STIR(a), b += a / 3, STIR(b), c ^= b; return a + b + c; }
        WORK(first, 20) WORK(second, 30) WORK(third, 2)
        volatile long noise = 1;
        ISR(TIMER0_OVF_vect) { noise = noise * 3 + 1; }
        ISR(TIMER2_OVF_vect) { noise = noise * 3 + 2; }
        int main(void) {
          TCCR0B = TCCR2B = TIMSK0 = 1;
          sei();
          long sum = 0;
          for (int i = 0; i < 20; i++) sum += first(i, sum, 1) + second(sum, i, 2) + third(i, i, i);
          printf("%ld %d\\n", sum, noise != 1);
        }
    """), options="-Wl,-Oz,--shrink-ivt")


def test_eeprom_writes_still_take_effect(uno):
    image = runs_alike(uno, uno.c("""
        #include <avr/eeprom.h>
        #include <stdio.h>
        volatile char source = 7;
        #define WRITE(n) __attribute__((noinline)) void write##n(void) { \\
            loop_until_bit_is_clear(EECR, EEPE); EEAR = n; EEDR = source * source + source; \\
            EECR |= _BV(EEMPE); EECR = _BV(EEMPE) | _BV(EEPE) | n << 6; source++; }
        WRITE(0) WRITE(1) WRITE(2) WRITE(3)
        int main(void) {
          write0(), write1(), write2(), write3();
          eeprom_update_byte((uint8_t *)4, 99);
          for (int i = 0; i < 5; i++) printf("%d ", eeprom_read_byte((uint8_t *)i));
        }
    """))
    assert image.run() == "56 72 90 110 99 "


def test_software_serial_keeps_its_bit_timing(uno):
    library = ARDUINO / "libraries/SoftwareSerial/src"
    includes = [f"-I{folder}" for folder in (ARDUINO / "cores/arduino", library,
                                             ARDUINO / "variants/standard")]
    options = [*includes, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    units = [uno.cxx(path.read_text(), options) for path in (
        library / "SoftwareSerial.cpp", ARDUINO / "cores/arduino/Print.cpp",
        ARDUINO / "cores/arduino/abi.cpp")]
    units.append(uno.c((ARDUINO / "cores/arduino/wiring_digital.c").read_text(), includes))
    main = uno.cxx("""
        #include <Arduino.h>
        #include <SoftwareSerial.h>
        SoftwareSerial port(2, 3);
        __attribute__((noinline)) unsigned cycles_to_send(Print &out, uint8_t byte) {
          unsigned start = TCNT1;
          out.write(byte);
          return TCNT1 - start;
        }
        int main() {
          TCCR1B = 1;
          port.begin(57600);
          for (int byte = 0; byte < 256; byte += 85) printf("%u ", cycles_to_send(port, byte));
        }
    """, options)
    image = runs_alike(uno, main, units, options="-Wl,-Oz,--no-rewrite=*cycles_to_send*")
    assert all(2700 < int(cycles) < 3000 for cycles in image.run().split())
    unchanged = uno.link(main, units, "-mrelax")
    for name in ("_ZN14SoftwareSerial5writeEh", "__vector_3"):
        assert image.mnemonics(name) == unchanged.mnemonics(name)


def test_unoptimised_code_sets_the_stack_pointer_through_a_pointer(uno):
    starters = "".join(f"void start_{name}(void) {{ SP = (unsigned)top; {name}(); }}"
                       for name in ("task", "abort", "main"))
    runs_alike(uno, uno.c(f"""
        #include <avr/io.h>
        #include <stdio.h>
        #include <stdlib.h>
        char stack[200], *top = stack + 190;
        volatile char which;
        int main(void);
        _Noreturn void task(void) {{ printf("%d\\n", SP - (unsigned)stack < 200); exit(0); }}
        {starters}
        int main(void) {{ if (which == 1) start_abort(); if (which) start_main(); start_task(); }}
    """, "-O0 -ffunction-sections"))


def test_functions_that_only_a_sum_reaches_stay(uno):
    rows = "".join(function(f"op{n}", f"ldi r24, {n}; ret", ".text.ops") for n in range(3))
    start = function("main", "ldi r30, lo8(gs(op0)); ldi r31, hi8(gs(op0)); add r30, r24;"
                             "adc r31, r1; ijmp")
    image = rewritten(uno, start + rows, "--gc-sections -e main")
    assert image["op2"] - image["op0"] == 8


def test_a_function_that_lost_a_call_is_not_taken_for_a_tiny_one(uno):
    source = (function("hook", "ret") + function("pulse", "sbi 5, 0; call hook; ldi r24, 42; ret")
              + function("main", "call pulse; inc r24; ret"))
    assert "call" in text(rewritten(uno, source), "main")
