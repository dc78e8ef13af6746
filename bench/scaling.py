"""What ten times the input costs Whittle, at each level."""
import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bench.firmware import WORK
from bench.generate import generate
from bench.linkers import LEVELS, LLD, Command, whittle
from bench.measure import measure
from bench.shapes import DIALECTS, SHAPES, build_members, build_shape
from bench.table import Table

# Multiplies both sizes of each shape.
SCALE = int(os.environ.get("SCALE", 1))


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


def compare(command: Command, small: Path, large: Path) -> list[str]:
    before, after = measure({"small": (command, small), "large": (command, large)}).values()
    return [f"{after.elapsed:,.0f}", f"{after.elapsed / before.elapsed:.1f}",
            f"{after.memory / before.memory:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over the inputs' names")
    table = Table("The larger input's elapsed milliseconds, and its time and peak memory as "
                  "multiples of the smaller's", "Input",
                  *[f"{level} {unit}" for level in LEVELS for unit in ("ms", "time", "memory")],
                  "lld time")
    for name, (small, large) in inputs(parser.parse_args().only):
        cells = [cell for command in whittle().values() for cell in compare(command, small, large)]
        lld = [LLD, "@ld.args", "-o", "lld.elf"]
        # It has no relaxation for AVR, and overflows its stack on a long chain of members.
        is_for_lld = not re.search("mega|members", name)
        table.row(name, *cells, compare(lld, small, large)[1] if is_for_lld else "")


if __name__ == "__main__":
    main()
