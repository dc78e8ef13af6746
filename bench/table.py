"""Prints Markdown tables."""
from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from bench.linkers import LEVELS, PEERS


class Table:
    def __init__(self, title: str, *headings: str):
        self.widths = [24] + [max(len(heading), 9) for heading in headings[1:]]
        print(f"\n{title}\n")
        self.row(*headings)
        self.row("---", *["---:"] * (len(headings) - 1))

    def row(self, name: str, *cells: str) -> None:
        padded = [cell.rjust(width) for cell, width in zip(cells, self.widths[1:], strict=True)]
        print("|", " | ".join([name.ljust(self.widths[0]), *padded]), "|", flush=True)


@dataclass(frozen=True)
class Comparison:
    name: str
    family: str  # empty if the row counts in no mean
    figures: dict[str, float]  # by peer or level
    peer: str  # the one that Whittle is compared with


def print_comparisons(title: str, rows: list[Comparison], decimals: int) -> None:
    linkers = (*PEERS, *LEVELS)
    table = Table(title, "Program", *linkers, *[f"{level} ratio" for level in LEVELS])
    by_family = defaultdict(list)
    for row in rows:
        ratios = [row.figures[level] / row.figures[row.peer] for level in LEVELS]
        if row.family:
            by_family[row.family].append(ratios)
        table.row(row.name,
                  *[f"{row.figures[name]:,.{decimals}f}" if name in row.figures else ""
                    for name in linkers],
                  *[f"{ratio:.3f}" for ratio in ratios])
    for family, members in by_family.items():
        table.row(f"{family}, geometric mean", *[""] * len(linkers),
                  *[f"{geometric_mean(column):.3f}" for column in zip(*members)])


def lowest_peer(figures: dict[str, float]) -> str:
    return min((name for name in PEERS if name in figures), key=figures.__getitem__)
