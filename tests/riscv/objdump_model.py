"""What a RISC-V instruction does, from objdump's text and the specification.

The text is that of `-M no-aliases,numeric`, and the result is in the form of print_described.c.
"""
import re

BINARY = "add sub mul and andn or orn xor sll srl sra ror slt sltu".split()
SIZES = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16}
TRANSFERS = "jal jalr beq bne blt bge bltu bgeu ecall ebreak unimp mret sret dret".split()
# The operands of the 32-bit instructions that compressed ones stand for. The rest repeat the first.
EXPANSIONS = {"li": "addi {0},x0,{1}", "mv": "add {0},x0,{1}", "lui": "lui {0},{1}",
              "addi4spn": "addi {0},{1},{2}", "addi16sp": "addi {0},{0},{1}", "j": "jal x0,{0}",
              "jal": "jal x1,{0}", "jr": "jalr x0,0({0})", "jalr": "jalr x1,0({0})",
              "beqz": "beq {0},x0,{1}", "bnez": "bne {0},x0,{1}", "ebreak": "ebreak ",
              "unimp": "unimp ", "slli64": "slli {0},{0},0", "srli64": "srli {0},{0},0",
              "srai64": "srai {0},{0},0", "nop": "addi x0,x0,{0}"}


def expand(name: str, operands: list[str]) -> tuple[str, list[str]]:
    if name in EXPANSIONS:
        name, text = EXPANSIONS[name].format(*operands).split(" ")
        return name, text.split(",")
    if "(" in operands[-1]:
        return name.removesuffix("sp"), operands
    return name, [operands[0], *operands]


def source(operand: str, modifier: str = "") -> str:
    if operand == "x0":
        return "0"
    return operand + modifier if operand[0] == "x" else str(int(operand, 0))


def computation(name: str, operands: list[str], bits: int) -> str | None:
    """None if the shared form has no operator for it."""
    if name in ("lui", "auipc"):
        value = (int(operands[1], 0) << 12 ^ 1 << 31) - (1 << 31)
        return f"move {bits} " + (f"pc{value:+}" if name == "auipc" else str(value))
    if name in ("sext.b", "sext.h", "zext.h"):
        size = 32 if name == "zext.h" else bits  # on RV64 it is encoded as packw
        return f"{name[:4]} {size} {source(operands[1])} {8 * SIZES[name[-1]]}"
    if scaled := re.fullmatch(r"sh(\d)add", name):
        name, first = "add", source(operands[1], f".sll.{scaled[1]}")
    elif (stem := re.sub("i(u?)$", r"\1", name.removesuffix("w"))) in BINARY:
        first = source(operands[1])
        if name.endswith("w"):
            return f"{stem} 32 {first} {source(operands[2], amount_mask(stem, 32))}"
        name = stem
    else:
        return None
    second = source(operands[2], amount_mask(name, bits))
    if amount_mask(name, bits) and second.isdigit() and int(second) >= bits:
        return None  # objdump names these, but they are reserved
    if name == "add" and "0" in (first, second) and "." not in first:
        return f"move {bits} {second if first == '0' else first}"
    return f"{name} {bits} {first} {second}"


def amount_mask(name: str, bits: int) -> str:
    return f".zext.{bits.bit_length() - 1}" if name in ("sll", "srl", "sra", "ror") else ""


def access(name: str, operand: str) -> str:
    place = re.fullmatch(r"(-?\d*)\((x\d+)\)", operand)
    if not place or name == "jalr":
        return "none"
    kind = "update" if name[0] == "a" else "load" if "l" in name[:2] else "store"
    size = name.split(".")[1] if "." in name else name.removeprefix("f")[1]
    return f"{kind} {source(place[2])} {place[1] or 0} {SIZES[size]}"


def description(name: str, text: str, size: int, bits: int) -> str:
    operands = text.split(",")
    if name.startswith("c."):
        name, operands = expand(name[2:], operands)
    memory = access(name, operands[-1])
    sets = [sum(1 << int(n) for n in re.findall(r"\bx(\d+)", operand)) & ~1 for operand in operands]
    is_branch = name in TRANSFERS and name[0] == "b"
    has_result = operands[0][:1] == "x" and not is_branch and not re.fullmatch("s[bhwd]", name)
    reads = 0
    for registers in sets[has_result:]:
        reads |= registers
    is_computed = has_result and not memory.startswith("load") and name not in TRANSFERS
    operator = (computation(name, operands, bits) or "unknown") if is_computed else "none"
    return "|".join(map(str, [size, reads, sets[0] if has_result else 0, operator, memory,
                              "leaves" if name in TRANSFERS else "goes on"]))
