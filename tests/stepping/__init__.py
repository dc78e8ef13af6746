"""Runs instructions for one step in an emulator, and compares that with their descriptions.

check.c says what is compared. Each target has a file here that gives it a machine.
"""
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, sh
from harness.tools import Argument

HERE = Path(__file__).parent


@dataclass
class Findings:
    wrong: list[str]
    trapped: list[bytes]  # described as instructions, but the emulator never ran them
    counts: dict[str, int]

    def check(self, **floors: int) -> None:
        """Nothing disagrees, and each kind of claim was checked at least so often."""
        assert not self.wrong, "\n".join(self.wrong[::len(self.wrong) // 40 + 1])
        missed = [name for name, floor in floors.items() if self.counts[name] < floor]
        assert not missed, f"too few {missed} in {self.counts}"


def build_checker(folder: Path, machine: list[str], *more: Argument) -> Path:
    """`machine` names files of this folder. `more` has the target's sources, and the libraries."""
    program = folder / "check"
    sh("cc -std=c11 -D_GNU_SOURCE -O1 -I", ROOT / "src", "-o", program, HERE / "check.c",
       ROOT / "src/code/operation.c", [HERE / name for name in machine], more)
    return program


def run_checker(checker: Path, machine: str, encodings: Iterable[bytes], trials: int) -> Findings:
    """Runs each distinct encoding from so many random states."""
    request = "".join(f"{code.hex()}\n" for code in sorted(set(encodings)))
    reply = subprocess.run([checker, machine, str(trials)], input=request, stdout=subprocess.PIPE,
                           text=True, check=True).stdout
    return Findings(re.findall("^wrong (.*)", reply, re.M),
                    [bytes.fromhex(code) for code in re.findall("^trapped (.*)", reply, re.M)],
                    {name: int(n) for name, n in re.findall("^count (.*) (.*)", reply, re.M)})
