"""Each test plants one fault in a link, which --verify has to find."""
import pytest
from rewrite.bare import COMPILED, asm, calls, link, transfers
from rewrite.planting import complaints, overwriting

pytestmark = pytest.mark.build_independent


@pytest.fixture
def planted(rv32):
    code = asm(rv32, COMPILED + """
        function f
          li t2, 5; addi t2, t2, 100; work; beqz a0, 1f; xori a0, a0, 77
        1: add a0, a0, t2; lui a1, %hi(far); lw a1, %lo(far)(a1); add a0, a0, a1; tail plain_b
        end
        .section .rodata; .balign 4; far: .word 3""")
    inputs = [calls(rv32, "f"), code, "-Oz --no-move-gp --no-reorder-instructions"]
    image = link(rv32, inputs)

    def plant(fault):
        return complaints(rv32, fault, "--gc-sections --no-warn-rwx-segments start.o", inputs,
                          "-T script.ld")

    return image, plant


def flipped(image, insn, mask):
    word = int.from_bytes(image.read(insn.address, insn.size), "little") ^ mask
    return overwriting(image, insn.address, word.to_bytes(insn.size, "little"))


@pytest.mark.parametrize("mnemonic, mask", [
    ("xori", 1 << 20), ("c.add", 1 << 2), ("c.beqz", 1 << 13), ("c.beqz", 1 << 3),
    ("lui", 1 << 12)], ids=["immediate", "register", "condition", "branch", "address"])
def test_a_changed_instruction(planted, mnemonic, mask):
    image, plant = planted
    insn = next(insn for insn in image.disassemble("f") if insn.mnemonic == mnemonic)
    assert "in function f" in plant(flipped(image, insn, mask))


def test_a_changed_body(planted):
    image, plant = planted
    body = transfers(image, "f")[0][1]
    said = plant(flipped(image, image.disassemble(body.name)[1], 1 << 8))
    assert "in function f" in said and "in function plain_a" in said


def test_a_link_register_that_is_live(planted):
    image, plant = planted
    call = transfers(image, "f")[0][0]
    link_register = image.word(call.address) >> 7 & 31
    assert "clobbers a live register" in plant(flipped(image, call, (link_register ^ 1) << 7))


def test_a_body_that_returns_through_another_register(planted):
    image, plant = planted
    body = transfers(image, "f")[0][1]
    assert "in function f" in plant(flipped(image, image.disassemble(body.name)[-1], 2 << 7))


def test_an_order_that_changes_a_value(planted):
    assert "would change a value" in planted[1]({"PLANT_SWAP": "f"})


def test_a_fold_of_different_code(planted):
    assert "which differs" in planted[1]({"PLANT_FOLD": "plain_b"})
