"""Time and peak memory of GNU ld, lld, and Whittle at each level."""
import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from bench.firmware import WORK, build_all
from bench.generate import generate
from bench.linkers import peers, whittle
from bench.measure import measure
from bench.table import Comparison, lowest_peer, print_comparisons
from harness import BOARDS, Board

TABLES = {"elapsed": "Elapsed milliseconds", "processor": "Processor milliseconds",
          "memory": "Peak MiB"}


def links(only: str) -> Iterator[tuple[str, str, Board, Path]]:
    for firmware in build_all(only):
        yield firmware.name, firmware.family, firmware.project.board, firmware.project.folder
    for board in ("rv32", "m4"):
        for count in (1000, 10000):
            name = f"{count}-objects-{board}"
            if re.search(only, name):
                yield name, "", BOARDS[board], generate(WORK / name, count, board).folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over the programs' names")
    rows: dict[str, list[Comparison]] = {field: [] for field in TABLES}
    for name, family, board, folder in links(parser.parse_args().only):
        commands = peers(board, folder) | whittle()
        costs = measure({linker: (command, folder) for linker, command in commands.items()})
        faster = lowest_peer({linker: cost.elapsed for linker, cost in costs.items()})
        for field in TABLES:
            figures = {linker: getattr(cost, field) for linker, cost in costs.items()}
            rows[field].append(Comparison(name, family, figures, faster))
    for field, title in TABLES.items():
        print_comparisons(f"{title}, and Whittle's ratio to the faster peer", rows[field], 1)


if __name__ == "__main__":
    main()
