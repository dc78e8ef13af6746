"""What -Os and -Oz do to AVR code."""
import re

import pytest

from avr.helpers import ATMEGA8, ATTINY10, bodies, destination, function, rewritten, runs_alike
from harness import on

LIBRARY_USER = """
    #include <math.h>
    #include <setjmp.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    static jmp_buf escape;
    static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
    __attribute__((noinline)) static void pick(char n) {
      switch (n) {
      case 0: puts("zero"); break; case 1: putchar('1'); case 2: putchar('2'); break;
      case 3: printf("%d", n); case 4: putchar('4'); break; case 5: puts("five"); case 6: break;
      case 7: printf("%lld", 1LL << n); break; case 8: longjmp(escape, 1);
      }
    }
    int main(void) {
      int *numbers = calloc(4, sizeof(int));
      sscanf("7 -3 12 5", "%d %d %d %d", numbers, numbers + 1, numbers + 2, numbers + 3);
      qsort(numbers, 4, sizeof(int), compare);
      char text[16];
      dtostrf(sin(numbers[1]) * exp(numbers[2]), 8, 2, text);
      printf("%d %s %ld\\n", numbers[0], text, strtol(strchr(text, '.') + 1, NULL, 8));
      if (!setjmp(escape)) for (char n = 0;; n++) pick(n);
      return 0;
    }
"""
MIX = "add r24, r22; adc r25, r23; eor r24, r20; swap r24; sub r25, r21; com r25"
SAVED = (12, 13, 14, 15, 16, 17, 28, 29)
SET_SP = "in r0, 0x3f; cli; out 0x3e, r29; out 0x3f, r0; out 0x3d, r28"
SAVE = "".join(f"push r{n};" for n in SAVED) + f"in r28, 0x3d; in r29, 0x3e; sbiw r28, 9; {SET_SP}"
RESTORE = f"adiw r28, 9; {SET_SP}" + "".join(f";pop r{n}" for n in reversed(SAVED))


def users(body: str, count: int = 3) -> str:
    """Functions f0, f1, ... that differ where the body says {n}."""
    return "".join(function(f"f{n}", body.format(n=n)) for n in range(count))


@on("uno", "mega")
@pytest.mark.parametrize("style", ["-Os", "-O0", "-O2 -mcall-prologues"])
def test_the_c_library_runs_and_each_level_is_smaller(project, style):
    main = project.c(LIBRARY_USER, style)
    smallest = runs_alike(project, main)
    small = project.link(main, "-Wl,-Os,--gc-sections")
    assert small.run() == smallest.run()
    relaxed = project.link(main, "-mrelax -Wl,--gc-sections")
    assert smallest.flash_size < small.flash_size <= relaxed.flash_size


def test_clang_code_runs(uno):
    runs_alike(uno, uno.c(LIBRARY_USER, clang=True))


def test_shared_code_runs_above_128_kib(mega):
    filler = mega.asm('.section .progmem.data, "a"\n .global filler\n filler: .space 0x20000')
    image = runs_alike(mega, filler, mega.c(LIBRARY_USER), "-Wl,-u,filler")
    assert min(image[name] for name in bodies(image, "outline")) > 0x20000


@on("uno", "mega", ATMEGA8, ATTINY10)
def test_a_repeated_sequence_becomes_a_call(project):
    image = rewritten(project, users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret"))
    assert image.mnemonics("f1") == ["ldi", "rcall", "ldi", "ret"]
    assert [destination(image, image["f1"] + 2)] == [image[n] for n in bodies(image, "outline")]


def test_a_repeated_end_becomes_a_jump(uno):
    image = rewritten(uno, users(f"ldi r24, {{n}}; {MIX}; pop r28; ret"))
    assert sum(image.symbols[f"f{n}"].size for n in range(3)) <= 4 + 4 + 18
    assert image.flash_size <= 4 * 3 + 16


def test_os_implies_relaxation_and_adds_no_instruction(uno):
    source = users(f"ldi r24, {{n}}; {MIX}; call g; ldi r22, {{n}}; ret")
    image = uno.ld(uno.asm(source + function("g", MIX + "; ret")), "-Os")
    assert image.mnemonics("f0")[-3:] == ["rcall", "ldi", "ret"] and image.symbols["f0"].size == 20


def test_a_far_branch_that_comes_into_reach_loses_its_jump(uno):
    image = rewritten(uno, function("f", f"tst r24; brne 1f; rjmp 2f; 1: {MIX}; 2: ret"))
    assert image.mnemonics("f")[:3] == ["and", "breq", "add"]


def test_an_rcall_whose_target_is_far_grows_and_so_does_a_branch_over_it(uno):
    source = function("f", "breq 1f; rcall far; .rept 62; inc r24; .endr; 1: ret")
    image = rewritten(uno, source, "--defsym=far=0x6000 --no-outline")
    assert image.mnemonics("f")[:3] == ["brne", "rjmp", "call"]
    assert destination(image, 2) == image.symbols["f"].size - 2


@on("uno", "mega")
def test_prologues_are_shared_when_z_is_free(project):
    image = rewritten(project, users(f"{SAVE}; ldi r30, {{n}}; clr r31; lpm; {RESTORE}; ret", 5))
    assert image.mnemonics("f0")[:6] == ["ldi"] * 4 + ["rjmp", "ldi"]
    assert destination(image, image["f0"] + 8) == image["__prologue_saves__"] + 2 * 10


@pytest.mark.parametrize("use, caller", [
    ("lpm", ""), ("", function("g", "ldi r30, 1; call f0; st Z, r1; ret"))])
def test_a_prologue_stays_when_z_holds_a_value(uno, use, caller):
    source = users(f"{SAVE}; ldi r24, {{n}}; {use}; {RESTORE}; ret", 8) + caller
    assert rewritten(uno, source).mnemonics("f0")[:8] == ["push"] * 8


@on("uno", "mega")
def test_the_added_stack_depth_is_printed(project):
    image = rewritten(project, users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret"),
                      "--print-size-savings")
    size = {"uno": 2, "mega": 3}[project.board.name]
    assert f"Added stack: at most {size} bytes" in image.stdout


def test_no_rewrite_exempts_a_function(uno):
    source = users(f"ldi r24, {{n}}; {MIX}; ldi r22, {{n}}; ret", 4)
    image = rewritten(uno, source, "--no-rewrite=f1")
    assert [image.symbols[name].size for name in ("f0", "f1")] == [8, 18]


def test_debug_information_does_not_change_the_image(uno):
    images = [uno.link(uno.c(LIBRARY_USER, debug), "-Wl,-Oz")
              for debug in ("-g0", "-gstabs", "-gdwarf-2")]
    assert len({image.sections[".text"].data for image in images}) == 1


@pytest.mark.parametrize("format", ["-gstabs", "-gdwarf-2"])
def test_gdb_stops_on_a_line_and_unwinds_from_a_shared_body(uno, format):
    main = uno.c("""volatile long a, b, c;
        #define STEP(name, n) __attribute__((noinline)) void name(void) { c = n; a += b; c = -n; }
        STEP(first, 1)
        STEP(second, 2)
        int main(void) {
          first();
          second();
          return 0;
        }
    """, format, name="main")
    image = uno.link(main, "-Wl,-Oz")
    body = next(i for i in image.disassemble("second") if i.mnemonic == "rcall")
    log = image.gdb("break main.c:7", "continue", "print c",
                    f"break *(void (*)()) {destination(image, body.address) + 4}", "continue", "bt")
    assert "$1 = -1" in log
    assert re.search(r"#0 .*outline.*\n#1 .* second .*\n#2 .* main ", log), log


@on("uno", "mega")
def test_all_of_the_libraries_decode_and_verify(project):
    names = ("libc.a", "libm.a", "libgcc.a")
    libraries = [project.tool("gcc", project.board.cpu, f"-print-file-name={name}").strip()
                 for name in names]
    image = project.ld("--whole-archive", libraries, "-Oz -z muldefs",
                       "--unresolved-symbols=ignore-all --defsym=__TEXT_REGION_LENGTH__=1M")
    assert bodies(image, "outline")
