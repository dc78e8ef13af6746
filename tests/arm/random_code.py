"""Random Thumb functions that repeat each other in part, for comparing linkers by running them.

Every statement changes the value in r0. Branches go forwards, or close a counted loop, and calls go
to later functions only, so each program ends.
"""
import itertools
import random

CONDITIONS = "eq ne cs cc mi pl hi ls ge lt gt le".split()
CONSTANTS = [0x12345, 0x9e3779b9, 0xdeadbeef, 0x10001, 0x7654321]
WIDE = ["add.w r0, r0, r1", "sub.w r0, r0, #5", "eor.w r0, r1, r0", "mov.w r1, #200",
        "lsl.w r1, r0, #3", "mvn.w r1, r0", "rsb r0, r0, #0", "add.w r0, r0, #99",
        "and r1, r0, #255", "ror.w r0, r0, r1", "orr.w r1, r1, r0", "bic.w r1, r1, r0"]


class Generator:
    def __init__(self, seed: int, thumb2: bool, count: int):
        self.random = random.Random(seed)
        self.thumb2 = thumb2
        self.count = count
        self.labels = (f".L{number}" for number in itertools.count())
        self.phrases = [self.arithmetic(self.random.randrange(1, 5)) for _ in range(12)]
        self.index = self.calls_left = 0
        self.is_leaf = False
        self.exits: list[str] = []

    def arithmetic(self, length: int) -> str:
        pick = self.random.randrange
        return "; ".join(self.random.choice([
            f"adds r0, #{pick(1, 200)}", f"lsrs r1, r0, #{pick(1, 9)}; eors r0, r1",
            f"lsls r1, r0, #{pick(1, 9)}; adds r0, r1", "rev r0, r0",
            f"lsrs rX, r0, #{pick(1, 9)}; movs r1, rY; adds r0, rX; eors r0, r1",
            f"movs r2, #{pick(9)}; mov rY, r0; adds r0, r2, rX; eors r0, rY",
            "sub sp, #8; str rX, [sp]; mov r2, sp; ldr r1, [r2]; add sp, #8; adds r0, r1",
            f"add.w rH, r0, #{pick(9)}; ror.w r0, r0, #3; add.w r0, r0, rH" if self.thumb2
            else "negs r0, r0",
            f"ldr r1, ={self.random.choice(CONSTANTS)}; adds r0, r1",
            f"ldr r1, =words + {4 * pick(3)}; ldr r1, [r1]; eors r0, r1",
            self.random.choice(WIDE) + "; adds r0, r1" if self.thumb2 else "mvns r0, r0",
        ]) for _ in range(length))

    def test(self) -> str:
        """Sets the flags, and may go on to compute without touching them."""
        between = self.random.sample(WIDE, self.random.randrange(3)) if self.thumb2 else []
        return "; ".join([f"lsls r2, r0, #{self.random.randrange(1, 4) * 7}; cmp r2, r0", *between])

    def branch(self, target: str) -> str:
        at = self.random.randrange(len(CONDITIONS))
        if self.thumb2 and self.random.random() < 0.7:
            return f"{self.test()}; b{CONDITIONS[at]} {target}"
        skip = next(self.labels)
        return f"{self.test()}; b{CONDITIONS[at ^ 1]} {skip}; {self.jump(target)}; {skip}:"

    def jump(self, target: str) -> str:
        is_far = not self.thumb2 and not self.is_leaf and self.random.random() < 0.2
        return f"bl {target}" if is_far else f"b {target}"

    def pool(self) -> str:
        after = next(self.labels)
        return f"b {after}; .ltorg; {after}:"

    def switch(self) -> str:
        table, done, *cases = itertools.islice(self.labels, 6)
        if self.thumb2:
            dispatch = self.random.choice(["tbb [pc, r2]|.byte", "tbh [pc, r2, lsl #1]|.short"])
        else:
            dispatch = "push {r0}; movs r0, r2; bl __gnu_thumb1_case_uqi|.byte"
        jump, entry = dispatch.split("|")
        text = f"lsrs r2, r0, #30; {jump}; {table}: "
        text += "; ".join(f"{entry} ({case} - {table}) / 2" for case in cases)
        for case in cases:
            text += f"; {case}: {'' if self.thumb2 else 'pop {r0}'}; {self.phrase()}; b {done}"
        return f"{text}; {done}:"

    def phrase(self) -> str:
        return self.random.choice(self.phrases)

    def with_registers(self, text: str) -> str:
        """Each line of a function takes its own pick of the callee-saved registers."""
        lines = []
        for line in text.splitlines(keepends=True):
            x, y = self.random.sample(["r4", "r5", "r6"], 2)
            lines.append(line.replace("rX", x).replace("rY", y).replace("rH", "r8"))
        return "".join(lines)

    def statement(self, depth: int) -> str:
        kind = self.random.randrange(16)
        label, other = next(self.labels), next(self.labels)
        if kind < 2 and depth < 2:
            return (f"{self.branch(label)}; {self.block(depth + 1)}; {self.jump(other)}\n"
                    f"{label}: {self.block(depth + 1)}; {other}:")
        if kind == 2 and not depth:
            return (f"movs r3, #2; mov ip, r3; {label}: {self.phrase()}; {self.phrase()}\n"
                    f"mov r3, ip; subs r3, #1; mov ip, r3; bne {label}")
        if kind == 3:
            return self.branch(self.random.choice(self.exits))
        if kind == 4:
            ending = self.random.choice(self.phrases[:2])
            return f"{self.branch(label)}; {ending}; {self.jump(self.exits[0])}; {label}:"
        if kind in (5, 6) and self.calls_left and self.index + 1 < self.count:
            self.calls_left -= 1
            callee = self.random.randrange(max(self.index + 1, self.count - 4), self.count)
            call = self.random.choice([f"bl f{callee}"] * 3 + [f"ldr r3, =f{callee}; blx r3"])
            return f"{self.random.choice(self.phrases[:3])}; {call}"
        if kind == 7 and (self.thumb2 or not self.is_leaf):
            return self.switch()
        if kind == 8 and self.thumb2:
            return f"{self.test()}; ite hi; addhi r0, #3; ldrls r0, ={CONSTANTS[0]}"
        if kind == 9 and self.thumb2:
            return f"lsrs r2, r0, #31; cbz r2, {label}; {self.phrase()}; {label}:"
        return self.phrase() if kind < 14 else self.arithmetic(3)

    def block(self, depth: int) -> str:
        return "\n".join(self.statement(depth) for _ in range(self.random.randrange(1, 4)))

    def function(self, index: int) -> str:
        self.index, self.is_leaf = index, self.random.random() < 0.25
        self.calls_left = 0 if self.is_leaf else 2
        self.exits = [next(self.labels), next(self.labels)]
        section = self.random.choice([f".text.f{index}"] * 3 + [".text"])
        saved = "r4-r6, r8" if self.thumb2 else "r4-r6"
        text = (f"function f{index}, {section}; push {{{saved}{'' if self.is_leaf else ', lr'}}}\n"
                "movs r1, #7; movs r4, #4; movs r5, #5; movs r6, #6\n")
        since_pool = 0
        for _ in range(self.random.choice([1, 2, 4, 12 if self.thumb2 else 6])):
            block = self.block(0)
            since_pool += block.count(";")
            text += block + "\n"
            if since_pool > 100:
                text, since_pool = f"{text}{self.pool()}\n", 0
        leave = f"pop {{{saved}}}; bx lr" if self.is_leaf else f"pop {{{saved}, pc}}"
        if self.thumb2 and index + 1 < self.count and self.random.random() < 0.3:
            leave = f"pop {{{saved}{'' if self.is_leaf else ', lr'}}}; b f{self.count - 1}"
        return self.with_registers(
            f"{text}{self.exits[0]}: {self.phrase()}; {leave}\n"
            f"{self.exits[1]}: {self.random.choice(self.phrases[:2])}; {leave}; .ltorg; end\n")


def program(seed: int, thumb2: bool, count: int = 24) -> str:
    generator = Generator(seed, thumb2, count)
    chain = "; ".join(f"bl f{index}; adds r0, r4" for index in range(count))
    return "".join(generator.function(index) for index in range(count)) + f"""
        .ident "passes for compiled code, whose registers are renamed"
        function main; enter; movs r4, #60; movs r0, #1
          1: {chain}; subs r4, #1; beq 2f; b 1b; 2: leave; end
        .section .rodata; .balign 4; words: .word 0x1111, 0x2222222, 0x33333333"""
