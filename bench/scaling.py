"""What ten times the input costs Whittle, at each level. Fails if that exceeds a bound."""
import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.firmware import WORK
from bench.generate import generate
from bench.linkers import LEVELS, Command, whittle
from bench.measure import executed_instructions, peak_memory
from bench.shapes import DIALECTS, SHAPES, build_members, build_shape
from bench.table import Table

# Multiplies both sizes of each shape.
SCALE = int(os.environ.get("SCALE", 1))
# Elapsed time has no bound, since it mostly shows where an input outgrows the processor's caches.
BOUNDS = {"instructions": (executed_instructions, 13), "memory": (peak_memory, 11)}


def inputs(only: str) -> Iterator[tuple[str, list[Path]]]:
    """A name, and the folders of the smaller and the larger input."""
    for board in DIALECTS:
        if board != "mega" and re.search(only, f"objects-{board}"):
            yield f"objects-{board}", [
                generate(WORK / f"{count}-objects-{board}", count, board).folder
                for count in (1000, 10000)]
        if re.search(only, f"members-{board}"):
            yield f"members-{board}", [
                build_members(WORK / f"{count}-members-{board}", count, board)
                for count in (1000, 10000)]
        for kind, shape in SHAPES.items():
            if re.search(only, f"{kind}-{board}"):
                yield f"{kind}-{board}", [
                    build_shape(WORK / f"{count}-{kind}-{board}", shape, count, board)
                    for count in (shape.count * SCALE // 10, shape.count * SCALE)]


def growth(cost: Callable[[Command, Path], float], command: Command, small: Path,
           large: Path) -> float:
    return cost(command, large) / cost(command, small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over the inputs' names")
    only = parser.parse_args().only
    table = Table("Executed instructions and peak memory, as multiples of those for a tenth of "
                  "the input", "Input", *[f"{level} {unit}" for level in LEVELS for unit in BOUNDS])
    excesses = []
    for name, (small, large) in inputs(only):
        cells = []
        for level, command in whittle().items():
            for unit, (cost, bound) in BOUNDS.items():
                multiple = growth(cost, command, small, large)
                cells.append(f"{multiple:.1f}")
                if multiple > bound:
                    excesses.append(f"{name}, {level}: {multiple:.2f} times the {unit}, "
                                    f"where the bound is {bound}")
        table.row(name, *cells)
    if excesses:
        sys.exit("\n".join(excesses))


if __name__ == "__main__":
    main()
