"""Each test plants one fault in an AVR image, which --verify has to find."""
import pytest
from avr.helpers import bodies, function
from rewrite.planting import complaints, overwriting

pytestmark = pytest.mark.build_independent

MIX = "add r24, r22; adc r25, r23; eor r24, r20; swap r24; sub r25, r21; com r25"
SAVED = (10, 11, 12, 13, 14, 15, 16, 17, 28, 29)
SET_SP = "in r0, 0x3f; cli; out 0x3e, r29; out 0x3f, r0; out 0x3d, r28"


def framed(n):
    return function(f"f{n}", "".join(f"push r{r};" for r in SAVED) + f"""
        in r28, 0x3d; in r29, 0x3e; sbiw r28, {n + 1}; {SET_SP}; lds r24, v + {n}; {MIX}
        sbrc r24, {n}; inc r24; brcs 1f; rcall leaf; 1: adiw r28, {n + 1}; {SET_SP}
    """ + "".join(f";pop r{r}" for r in reversed(SAVED)) + "; ret")


@pytest.fixture
def planted(uno):
    source = "".join(map(framed, range(8))) + function("leaf", "inc r24; dec r25; ret")
    inputs = [uno.asm(f'.ident "GCC"\n{source}.section .bss\nv: .space 8'), "-Oz --no-merge-tails"]
    image = uno.ld(inputs)

    def plant(address, mask):
        word = image.word(address, 2) ^ mask
        return complaints(uno, overwriting(image, address, word.to_bytes(2, "little")), inputs)

    return image, plant


@pytest.mark.parametrize("mnemonic, which, offset, mask", [
    ("ldi", 0, 0, 1), ("ldi", 2, 0, 1), ("rjmp", 0, 0, 1), ("lds", 0, 2, 1), ("rcall", 0, 0, 1),
    ("rcall", 0, 0, 0x1000), ("sbrc", 0, 0, 0x200), ("brcs", 0, 0, 0x400), ("brcs", 0, 0, 8),
    ("rcall", -1, 0, 1), ("ldi", -1, 0, 1), ("rjmp", -1, 0, 1)],
    ids=("frame-size way-back saves address body-entry jump-for-call skip condition branch callee "
         "restored-count restores").split())
def test_a_changed_instruction(planted, mnemonic, which, offset, mask):
    image, plant = planted
    insn = [insn for insn in image.disassemble("f3") if insn.mnemonic == mnemonic][which]
    assert "in function f3" in plant(insn.address + offset, mask)


@pytest.mark.parametrize("kind, offset", [("outline", 2), ("saves", 34), ("restores", 34)])
def test_changed_shared_code(planted, kind, offset):
    image, plant = planted
    said = plant(image[bodies(image, kind)[0]] + offset, 0x10)
    assert "in function f0" in said and "in function f7" in said


def test_a_body_that_does_not_return(planted):
    image, plant = planted
    body = image.disassemble(bodies(image, "outline")[0])
    assert body[-1].mnemonic == "ret" and "in function f0" in plant(body[-1].address, 0x9508)
