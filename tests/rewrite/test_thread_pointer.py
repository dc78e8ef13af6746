"""--outline-tp"""
import pytest
from rewrite.bare import asm, c, calls, check, link, script, transfers

OPTIONS = "-Oz --outline-tp"


def links(image, function):
    return {insn.operands[:2] for insn, _ in transfers(image, function)}


def test_a_leaf_calls_bodies_through_tp(rv32):
    assert links(check(rv32, calls(rv32), options=OPTIONS), "plain_a") == {"tp"}


def test_what_a_handler_reaches_spares_tp(rv32):
    code = asm(rv32, """
        function f; la a1, handler; csrw mtvec, a1; ecall; ret; end
        .section .text.handler, "ax"; .balign 4
        function handler
          enter; SAVE t0, (sp); call helper; csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0
          RESTORE t0, (sp); RESTORE ra, 8(sp); addi sp, sp, 16; mret
        end
        function helper; work; addi a0, a0, 3; ret; end""")
    image = check(rv32, calls(rv32, "f"), code, options=OPTIONS)
    assert "tp" not in links(image, "helper")


@pytest.mark.parametrize("source, place", [
    ("__thread int x; int f(int y) { return x++ + y; }", "in function f"),
    ('register int flag asm("tp"); int seen; int f(int y) { seen = flag; return y; }',
     "in function f"),
    ('int f(int y) { asm volatile(".word 11"); return y; }', ".text.f")])
def test_a_program_that_may_use_tp_is_refused(rv32, source, place):
    inputs = [calls(rv32, "f"), c(rv32, source)]
    link(rv32, inputs)
    said = rv32.ld_error("start.o", inputs, OPTIONS, script=script())
    assert "--outline-tp" in said and place in said
