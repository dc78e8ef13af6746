"""Descriptions against objdump and simavr, over every first word and so over any library.

Registers come from objdump's operands, and their roles from the instruction set manual.
"""
import random
import re
import struct

import pytest

from harness import ROOT, sh
from stepping import build_checker, run_checker

pytestmark = pytest.mark.build_independent

SOURCES = [ROOT / "src/arch/avr/isa" / name for name in ("describe.c", "table.c")]
NEXT, _, JUMP, CALL, RETURN, _, SKIP, TRAP = range(8)
FLOWS = {JUMP: "rjmp jmp ijmp eijmp", CALL: "rcall call icall eicall", RETURN: "ret reti",
         SKIP: "cpse sbrc sbrs sbic sbis", TRAP: "break"}
STACK_POINTER = 3 << 40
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
    if mnemonic in ("push", "pop"):
        reads, writes = reads | STACK_POINTER, writes | STACK_POINTER
    return (look_up(FLOWS, mnemonic, NEXT), reads | flag_bits(look_up(FLAGS_READ, mnemonic, "")),
            writes | flag_bits(look_up(FLAGS_WRITTEN, mnemonic, "")))


def with_address(mnemonic: str, operands: str, machine: str) -> tuple[int, ...]:
    """The meaning, with the registers that have an address, and then that address or -1."""
    flow, reads, writes = meaning(mnemonic, operands)
    port_base = 32 if machine == "classic" else 0
    if mnemonic == "reti" and machine != "xmega":
        writes |= flag_bits("I")
    if mnemonic not in "in out lds sts sbi cbi sbic sbis".split():
        return flow, reads, writes, -1
    address = int(re.findall(r"0x\w+", operands)[0], 16)
    address += 0 if mnemonic in ("lds", "sts") else port_base
    if machine == "reduced" and address < 0x40:
        address += 0x80  # older objdumps leave out the bit that is implied
    mapped = {0x3d: 1 << 40, 0x3e: 1 << 41, 0x3f: flag_bits(FLAGS)}.get(
        address - port_base, 1 << address if address < port_base else 0)
    loads = mnemonic in ("in", "lds")
    return flow, reads | mapped * loads, writes | mapped * (not loads), address


def objdump(project, words: range, machine: str) -> dict[int, tuple[int, ...]]:
    code = project.file("all.bin", b"".join(struct.pack("<HH", word, 0) for word in words))
    family = "avr:100" if machine == "reduced" else "avr:107"
    text = project.tool("objdump", "-Dz -b binary -m", family, code)
    lines = re.findall(r"[048c]:\t(\w\w) (\w\w)( 00 00)? *\t([a-z]+)([^;\n]*)", text)
    return {int(high + low, 16): (4 if more else 2, *with_address(mnemonic, operands, machine))
            for low, high, more, mnemonic, operands in lines}


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    program = tmp_path_factory.mktemp("avr") / "print_described"
    sh("cc -std=c11 -I", ROOT / "src", "-o", program, ROOT / "tests/avr/print_described.c", SOURCES,
       ROOT / "src/code/operation.c")

    def describe(core: str) -> dict[int, tuple[int, ...]]:
        lines = sh(program, core).stdout.splitlines()
        return {word: tuple(rest) for word, *rest in (map(int, line.split()) for line in lines)}
    return describe


@pytest.mark.parametrize("core", ["classic", "xmega"])
def test_every_word_is_described_as_objdump_reads_it(uno, described, core):
    ours, theirs = described(core), objdump(uno, range(0x10000), core)
    assert len(theirs) > 63000
    assert [hex(word) for word in range(0x10000) if ours.get(word) != theirs.get(word)] == []


def test_the_reduced_core_has_its_own_lds_and_sts(uno, described):
    ours, theirs = described("reduced"), objdump(uno, range(0xa000, 0xb000), "reduced")
    assert len(theirs) == 0x1000 and 0x9000 not in ours
    assert [hex(word) for word in theirs if ours[word] != theirs[word]] == []
    addresses = range(0x40, 0xc0)
    source = uno.file("lds.s", "".join(f"lds r16, {address}\n" for address in addresses))
    uno.tool("as", "-mmcu=avrtiny -o lds.o", source)
    lines = re.findall(r":\t(\w\w) (\w\w) ", uno.tool("objdump", "-d lds.o"))
    assert [ours[int(high + low, 16)][-1] for low, high in lines] == list(addresses)


def test_every_word_does_in_simavr_what_it_is_said_to(tmp_path, described):
    checker = build_checker(tmp_path, ["avr.c"], SOURCES,
                            "-Wl,--wrap=avr_gdb_handle_watchpoints -l:libsimavr.a -lm")
    generator = random.Random(1)
    sizes = {word: size for word, (size, *_) in described("classic").items()}
    # A second word is an address: of each register and port, and of some RAM.
    seconds = [*range(0x62), *generator.sample(range(0x62, 0x8000), 8)]
    codes = [struct.pack("<HH", word, second)[:size] for word, size in sizes.items()
             for second in (seconds if size == 4 else [0])]
    findings = run_checker(checker, "atmega2560", codes, trials=8)
    findings.check(stepped=83000, results=240000, addresses=140000, loaded=60000, stored=60000,
                   stack_changes=80000, targets=200000, conditions=14000)
    assert not findings.trapped and findings.counts["declined"] < 150
