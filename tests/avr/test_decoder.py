"""The decoder against objdump, over every 16-bit word and so over every instruction of any library.

Registers come from objdump's operands, and their roles from the instruction set manual.
"""
import re
import struct

import pytest

from harness import ROOT

NEXT, JUMP, CALL, RETURN, _, JUMP_INDIRECT, CALL_INDIRECT = range(7)
FLOWS = {JUMP: "rjmp jmp cpse sbrc sbrs sbic sbis", CALL: "rcall call", RETURN: "ret reti",
         JUMP_INDIRECT: "ijmp eijmp", CALL_INDIRECT: "icall eicall"}
FLAGS = "CZNVSHTI"
BRANCHES = dict(zip("cs eq mi vs lt hs ts ie cc ne pl vc ge hc tc id".split(), FLAGS * 2))
MULTIPLIES = "mul muls mulsu fmul fmuls fmulsu"
FLAGS_WRITTEN = {"HSVNZC": "add adc sub subi sbc sbci cp cpc cpi neg", "ZC": MULTIPLIES,
                 "SVNZC": "adiw sbiw com asr lsr ror", "SVNZ": "and andi or ori eor inc dec",
                 "T": "bst"}
FLAGS_READ = {"C": "adc ror", "CZ": "sbc sbci cpc", "T": "bld", "H": "des"}
ONLY_READ = f"cp cpc cpi cpse sbrc sbrs bst push out st std sts {MULTIPLIES}".split()
ONLY_WRITE = "ldi mov movw in ld ldd lds lpm elpm pop".split()
POINTERS = {"X": 3 << 26, "Y": 3 << 28, "Z": 3 << 30}


def look_up(table: dict, mnemonic: str, default):
    return next((key for key, names in table.items() if mnemonic in names.split()), default)


def flag_bits(letters: str) -> int:
    return sum(1 << 32 + FLAGS.index(letter) for letter in letters)


def meaning(mnemonic: str, operands: str) -> tuple[int, int, int]:
    """Flow, and the registers read and written."""
    if mnemonic[:2] == "br" and mnemonic != "break":
        return JUMP, flag_bits(BRANCHES[mnemonic[2:]]), 0
    if re.fullmatch("(se|cl)[cznvshti]", mnemonic):
        return NEXT, 0, flag_bits(mnemonic[2].upper())
    width = 3 if mnemonic in ("movw", "adiw", "sbiw") else 1
    first, second, *_ = [width << int(n) for n in re.findall(r"\br(\d+)", operands)] + [0, 0]
    reads = second | (0 if mnemonic in ONLY_WRITE else first)
    writes = 0 if mnemonic in ONLY_READ else first
    if mnemonic in ("eor", "sub", "sbc") and first == second:
        reads = 0
    if pointer := re.search(r"(-?)\b([XYZ])\b(\+(?!\d))?", operands):
        reads |= POINTERS[pointer[2]]
        writes |= POINTERS[pointer[2]] if pointer[1] or pointer[3] else 0
    reads |= look_up({POINTERS["Z"]: "ijmp eijmp icall eicall lpm elpm", POINTERS["Z"] | 3: "spm",
                      0xffff: "des"}, mnemonic, 0)
    writes |= look_up({3: MULTIPLIES, 0xffff: "des", 0 if first else 1: "lpm elpm"}, mnemonic, 0)
    return (look_up(FLOWS, mnemonic, NEXT), reads | flag_bits(look_up(FLAGS_READ, mnemonic, "")),
            writes | flag_bits(look_up(FLAGS_WRITTEN, mnemonic, "")))


def objdump(project, words: range, machine: str) -> dict[int, tuple[int, ...]]:
    code = project.file("all.bin", b"".join(struct.pack("<HH", word, 0) for word in words))
    text = project.tool("objdump", "-Dz -b binary -m", machine, code)
    lines = re.findall(r"[048c]:\t(\w\w) (\w\w)( 00 00)? *\t([a-z]+)([^;\n]*)", text)
    return {int(high + low, 16): (4 if more else 2, *meaning(mnemonic, operands))
            for low, high, more, mnemonic, operands in lines}


@pytest.fixture
def decoder(uno):
    uno.sh("cc -std=c11 -o decode_all -I", ROOT / "src", ROOT / "tests/avr/decode_all.c",
           ROOT / "src/arch/avr/isa/instructions.c")

    def decode(*options: str) -> dict[int, tuple[int, ...]]:
        lines = uno.sh("./decode_all", *options).stdout.splitlines()
        return {word: tuple(rest) for word, *rest in (map(int, line.split()) for line in lines)}
    return decode


def test_every_word_decodes_as_objdump_reads_it(uno, decoder):
    ours, theirs = decoder(), objdump(uno, range(0x10000), "avr:107")
    assert len(theirs) > 63000
    assert [hex(word) for word in range(0x10000) if ours.get(word) != theirs.get(word)] == []


def test_the_reduced_core_has_its_own_lds_and_sts(uno, decoder):
    ours, theirs = decoder("reduced"), objdump(uno, range(0xa000, 0xb000), "avr:100")
    assert len(theirs) == 0x1000 and 0x9000 not in ours
    assert [hex(word) for word in theirs if ours[word] != theirs[word]] == []
