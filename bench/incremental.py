"""What an update costs after an edit to one of 1,000 objects, beside full links."""
import argparse
import re
import time
from statistics import median

from bench.firmware import WORK
from bench.generate import EDITS, Generated, generate
from bench.linkers import Command, peers, whittle
from bench.measure import run_once
from bench.table import Table
from harness import BOARDS, WHITTLE, sh

OBJECTS = 1000
RUNS = 11
INCREMENTAL = [str(WHITTLE), "@ld.args", "-o", "incremental.elf"]


def time_update(project: Generated, run: int, edit: str) -> float:
    """Each run edits another object, from the first to the last, and then undoes that."""
    index = run * (OBJECTS - 1) // (RUNS - 1)
    update = [*INCREMENTAL, "--incremental-update"]
    project.write_object(index, edit)
    time.sleep(0.02)  # a compiler takes longer than this to hand over to the linker
    elapsed, _ = run_once(update, project.folder)
    project.write_object(index)
    sh(update, cwd=project.folder)
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over the boards' names")
    table = Table(f"Elapsed milliseconds with {OBJECTS:,} objects, and an update's share of them",
                  "Edit", "Update", "Whittle", "Faster peer", "Of Whittle", "Of the peer")
    for board in ("rv32", "m4"):
        if not re.search(parser.parse_args().only, board):
            continue
        project = generate(WORK / f"incremental-{board}", OBJECTS, board)
        others = peers(BOARDS[board], project.folder)
        full: dict[str, Command] = {"Whittle": whittle()["default"], **others}
        edits = [edit for edit in EDITS if edit != "none"]
        times: dict[str, list[float]] = {name: [] for name in [*full, *edits]}
        sh(INCREMENTAL, "--incremental-full", cwd=project.folder)
        for run in range(RUNS):
            for name, command in full.items():
                if sum(times[name]) < 6:  # seconds; a slow peer is not the faster one
                    times[name].append(run_once(command, project.folder)[0])
            for edit in edits:
                times[edit].append(time_update(project, run, edit))
        elapsed = {name: 1000 * median(runs) for name, runs in times.items()}
        own, peer = elapsed["Whittle"], min(elapsed[name] for name in others)
        for edit in edits:
            table.row(f"{edit}-{board}", *[f"{ms:,.1f}" for ms in (elapsed[edit], own, peer)],
                      *[f"{elapsed[edit] / whole:.3f}" for whole in (own, peer)])


if __name__ == "__main__":
    main()
