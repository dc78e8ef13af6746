import os
import random
import re
import subprocess

import pytest
from arm.objdump_model import Effects, effects_of
from harness import ROOT, sh

pytestmark = pytest.mark.build_independent

# Keeps the first line of each encoding, and adds whether it is in an IT block.
DISTINCT = r"""
    BEGIN { FS = "\t" }
    NF >= 3 && $1 ~ /:$/ && $3 !~ /^\./ {
      conditional = left > 0
      left = $3 ~ /^it[te]*$/ ? length($3) - 1 : left - 1
      if (!seen[$2 conditional]++) print conditional "\t" $0
    }
"""


@pytest.fixture(scope="module")
def printer(tmp_path_factory):
    program = tmp_path_factory.mktemp("decoder") / "print_decoded"
    sh("cc -I", ROOT / "src", ROOT / "tests/arm/print_decoded.c",
       sorted((ROOT / "src/arch/arm/isa").glob("de*.c")), "-o", program)
    return program


def listing(*arguments):
    text = sh("arm-none-eabi-objdump -dz -Mreg-names-raw", arguments).stdout
    awk = subprocess.run(["awk", DISTINCT], input=text, capture_output=True, text=True, check=True)
    return [(line.split("\t") + [""])[:5] for line in awk.stdout.splitlines()]


def compare(printer, instructions):
    """What the decoder gets wrong, and what it does not know."""
    request = "".join(f"{code.replace(' ', '')} {it}\n" for it, _, code, _, _ in instructions)
    reply = subprocess.run([printer], input=request, capture_output=True, text=True, check=True)
    wrong, unknown = [], []
    for (it, address, code, name, operands), line in zip(instructions, reply.stdout.splitlines(),
                                                         strict=True):
        op, *numbers = line.split()
        size, reads, writes, offset, stack_change = map(int, numbers)
        text = f"{code.strip()}: {name} {operands}"
        if op == "unknown":
            unknown.append(text)
            continue
        if not name and code[:2] in ("ee", "fe") and not reads | writes:
            continue  # unassigned floating-point arithmetic
        stem = name.split(".")[0][:-2 if it == "1" else None]
        ours = Effects(op, reads, writes, stack_change)
        theirs = effects_of(stem, operands.strip(), size == 4) if stem else None
        if op in ("branch", "cbz", "call"):
            target = int(re.search(r"(\w+)( <.*)?$", operands)[1], 16)
            # For a branch that is yet to be relocated, objdump gives the symbol's value.
            right_place = offset == -4 or (int(address[:-1], 16) + 4 + offset - target) % 2**32 == 0
        else:
            distance = re.search(r"#(-?\d+)", operands)
            right_place = op not in ("literal", "adr") or offset == (
                int(distance[1]) * (-1 if stem == "subw" else 1) if distance else 0)
        if ours != theirs or not right_place or size != len(code.replace(" ", "")) // 2:
            wrong.append(f"{text}: {ours} instead of {theirs}")
    return wrong, unknown


def library_builds():
    """Two that span the instruction set, or with ALL_LIBRARIES=1 all that are for Cortex-M."""
    if not os.environ.get("ALL_LIBRARIES"):
        return ["-mcpu=cortex-m0", "-mcpu=cortex-m7 -mfloat-abi=hard"]
    listed = sh("arm-none-eabi-gcc -print-multi-lib").stdout
    return [options.replace("@", " -") for options in re.findall(r"-m\S*;(.*)", listed)]


@pytest.mark.parametrize("cpu", library_builds())
def test_agrees_with_objdump_on_the_libraries(printer, cpu):
    libraries = [sh("arm-none-eabi-gcc -mthumb", cpu, f"-print-file-name={name}").stdout.strip()
                 for name in ("libc.a", "libm.a", "libgcc.a", "libstdc++.a")]
    instructions = listing([libraries])
    wrong, unknown = compare(printer, instructions)
    assert len(instructions) > 10000
    assert not wrong, "\n".join(wrong[::len(wrong) // 40 + 1])
    # These stay unknown on purpose: other coprocessors, the unwinder's obsolete saves, secure
    # state, and arithmetic on the PC. Newer objdumps name no other coprocessor's instructions.
    expected = r": (ldc|stc|ldf|stf|f(ld|st)miax|blxns|vl[ls][dt]m" \
               r"|(add|mov) r\d+, r15)|^[ef][c-e].. .[^ab]..: +$"
    if "+mve" not in cpu:  # nor does it accept what ARMv8.1-M added
        assert not [text for text in unknown if not re.search(expected, text)]


def test_whatever_it_accepts_objdump_reads_the_same_way(printer, m3):
    generator = random.Random(1)
    codes = [f".inst.n {code}" for code in range(0, 0xe800, 3) if code >> 8 != 0xbf]
    for _ in range(30000):
        # Fields of all ones or all zeros select special forms.
        fields = [generator.choice([0, 13, 15, *generator.sample(range(16), 5)]) for _ in range(5)]
        codes.append(".inst.w 0x%x%x%x%x%x%x" % (generator.randrange(0xe80, 0x1000), *fields))
    instructions = listing(m3.asm(".thumb\n" + "\n".join(codes), "-mcpu=cortex-m55"),
                           "-marmv8.1-m.main")
    wrong, unknown = compare(printer, instructions)
    assert not wrong, "\n".join(wrong[::len(wrong) // 40 + 1])
    assert len(unknown) < len(instructions) / 2
