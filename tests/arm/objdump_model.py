"""Works out an instruction's effects from objdump's text, as a check on the decoder."""
import re
from dataclasses import dataclass

SP, LR, PC = 1 << 13, 1 << 14, 1 << 15
N, Z, C, V = (1 << bit for bit in range(16, 20))
FLAGS = N | Z | C | V
CONDITIONS = {"eq": Z, "ne": Z, "cs": C, "cc": C, "mi": N, "pl": N, "vs": V, "vc": V, "hi": C | Z,
              "ls": C | Z, "ge": N | V, "lt": N | V, "gt": N | Z | V, "le": N | Z | V, "al": 0}
ARITHMETIC = "add adc sub sbc rsb neg".split()
LOGIC = "and orr orn eor bic mov mvn mul lsl lsr asr ror rrx".split()
TAKE_ONE_OPERAND = "mov mvn neg rrx".split()


@dataclass
class Effects:
    op: str
    reads: int = 0
    writes: int = 0
    stack_change: int = 0


def registers(text: str) -> list[int]:
    return [1 << int(number) for number in re.findall(r"\br(\d+)\b", text)]


def union(masks: list[int]) -> int:
    return sum(set(masks))


def multiple(name: str, operands: str) -> Effects:
    if name.endswith(("push", "pop")):
        operands = "r13!, " + operands
    base, listed = registers(operands)[0], union(registers(operands)[1:])
    loads = "pop" in name or "ldm" in name
    effects = Effects("plain", base | (0 if loads else listed), listed if loads else 0)
    if "!" in operands:
        effects.writes |= base
    if "!" in operands and base == SP:
        size = 4 * listed.bit_count()
        if span := re.search(r"\{([sd])(\d+)(?:-[sd](\d+))?", operands):
            size = (int(span[3] or span[2]) - int(span[2]) + 1) * (4 if span[1] == "s" else 8)
        effects.stack_change = -size if "push" in name or "db" in name else size
    return effects


def access(name: str, operands: str) -> Effects:
    before, inside = operands.split("[")
    data, address = registers(before), registers(inside)
    loads = "ld" in name
    effects = Effects("plain", union(address + ([] if loads else data)), union(data) * loads)
    if "ex" in name:
        effects.op = "ldrex" if loads else "strex"
        if not loads:
            effects.reads, effects.writes = union(address + data[1:]), data[0]
    if "!" in inside or "]," in inside:
        effects.writes |= address[0]
        amount = re.search(r"#(-?\d+)", inside)
        effects.stack_change = int(amount[1]) if amount and address[0] == SP else 0
    if address[0] == PC:
        effects.op, effects.reads = "literal", 0
    return effects


def operation(name: str, operands: str, wide: bool) -> Effects:
    used = registers(operands)
    compares = name in ("cmp", "cmn", "tst", "teq")
    sets_flags = compares or (name[-1] == "s" and name[:-1] in ARITHMETIC + LOGIC)
    name = name[:-1] if sets_flags and not compares else name
    results = 0 if compares else 2 if re.match(r"[su]m(ull|lal|lsld|aal)", name) else 1
    effects = Effects("plain", union(used[results:]), union(used[:results]))
    short = not wide and operands.count(",") == 1 and name in ARITHMETIC + LOGIC
    updates = re.match(r"movt|bf[ic]|[su]m(lal|lsld|aal)", name)
    if updates or (short and name not in TAKE_ONE_OPERAND):
        effects.reads |= effects.writes
    if name in ("adc", "sbc") or "rrx" in name + operands:
        effects.reads |= C
    if sets_flags:
        effects.writes |= FLAGS if name in ARITHMETIC + ["cmp", "cmn"] else N | Z
        shifts = re.search(r"lsl|lsr|asr|ror|rrx", name + operands)
        constant = re.search(r"#(\d+)$", operands)
        value = int(constant[1]) if constant else 0
        repeats = any(value == (value >> at & 255) * times for at, times in
                      [(0, 1), (0, 0x10001), (8, 0x1000100), (0, 0x1010101)])
        effects.writes |= C if shifts or not repeats else 0
        effects.reads |= C if shifts and not constant else 0
    amount = re.fullmatch(r"r13, (?:r13, )?#(\d+)", operands)
    if amount and name in ("add", "addw", "sub", "subw"):
        change = int(amount[1]) * (1 if "add" in name else -1)
        effects.stack_change = (change + 2**31) % 2**32 - 2**31
    if name in ("add", "addw", "subw") and used[1:] == [PC] and "#" in operands:
        effects.op, effects.reads = "adr", 0
    return effects


def floating(name: str, operands: str) -> Effects:
    used = union(registers(operands))
    if "APSR" in operands:
        return Effects("plain", 0, FLAGS)
    op = "system" if name in ("vmrs", "vmsr") else "plain"
    if operands.startswith("r"):
        return Effects(op, 0, used)
    return Effects(op, used | (N | Z | V if name.startswith("vsel") else 0))


def special(name: str, operands: str) -> Effects:
    """Older objdumps give APSR the name that it has on other cores, CPSR."""
    used = union(registers(operands))
    flags = FLAGS if re.search(r"\b(C|A|IA|EA|X|)PSR(?!_[sg]\b)", operands) else 0
    stack = SP if re.search(r"\b[MP]SP(_NS)?\b", operands) else 0
    if name == "mrs":
        return Effects("system", flags | stack, used)
    stack |= SP if "CONTROL" in operands else 0
    return Effects("system", used | stack, stack | flags)


def control(name: str, operands: str) -> Effects | None:
    used = union(registers(re.sub("<.*>", "", operands)))
    if name == "b" or (name[0] == "b" and name[1:] in CONDITIONS):
        return Effects("branch", CONDITIONS.get(name[1:], 0))
    if name in ("mrs", "msr"):
        return special(name, operands)
    if re.fullmatch("it[te]*", name):
        return Effects("it", CONDITIONS[operands])
    if re.fullmatch("cpsi[ed]|[di][sm]b|wf[ie]|sev|yield|p?ssbb|dfb", name):
        return Effects("system")
    return {"bl": Effects("call", 0, LR), "blx": Effects("blx", used, LR),
            "bx": Effects("return" if used == LR else "jump", used),
            "cbz": Effects("cbz", used), "cbnz": Effects("cbz", used),
            "tbb": Effects("table", used & ~PC), "tbh": Effects("table", used & ~PC),
            "nop": Effects("nop"), "udf": Effects("trap"), "clrex": Effects("strex"),
            "svc": Effects("exception"), "bkpt": Effects("exception")}.get(name)


def effects_of(name: str, operands: str, wide: bool) -> Effects:
    """`name` is without a width, a type or the condition of an IT block."""
    for alias, number in (("sp", 13), ("lr", 14), ("pc", 15)):
        operands = re.sub(rf"\b{alias}\b", f"r{number}", operands)
    if effects := control(name, operands):
        return effects
    if re.match("v?(push|pop|ldm|stm)|f(ld|st)m", name):
        effects = multiple(name, operands)
    elif re.fullmatch("tta?t?", name):
        effects = Effects("system", *reversed(registers(operands)))
    elif "[r" in operands:
        effects = access(name, operands)
    elif name[0] == "v":
        effects = floating(name, operands)
    else:
        effects = operation(name, operands, wide)
    if effects.writes & PC:
        effects.writes &= ~PC
        effects.op = "return" if effects.stack_change > 0 or operands == "r15, r14" else "jump"
    return effects
