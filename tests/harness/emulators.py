"""Runs an image in QEMU or simavr, alone or under GDB."""
import hashlib
import os
import re
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .boards import Board
from .tools import ROOT, Argument, sh, words

RUN_CACHE = ROOT / "build/test-runs"
Outcome = tuple[str, int | None]


def run(board: Board, image: Path, options: Argument, timeout: float) -> Outcome:
    """The program's output, and its exit status if it gave one.

    Each build of the linker makes the same images, so an image that ended well is run only once.
    """
    assert board.emulator, f"{board.name} has no emulator"
    version = Path(shutil.which(words(board.emulator)[0]) or board.emulator).stat().st_mtime
    key = hashlib.sha256(f"{board.emulator} {version}".encode() + image.read_bytes())
    cached = RUN_CACHE / key.hexdigest()
    if not words(options) and cached.exists():
        return cached.read_text(), 0
    output, status = emulate(board, image, options, timeout)
    if not words(options) and status == 0:
        RUN_CACHE.mkdir(parents=True, exist_ok=True)
        partial = cached.with_suffix(f".{os.getpid()}")
        partial.write_text(output)
        partial.rename(cached)
    return output, status


def emulate(board: Board, image: Path, options: Argument, timeout: float) -> Outcome:
    emulator, *rest = words(board.emulator)
    result = sh(emulator, options, rest, image, cwd=image.parent, check=False, timeout=timeout)
    if board.family != "avr":
        printed = re.sub(r"^qemu-system-arm: warning: nic .*\n", "", result.stderr, flags=re.M)
        return result.stdout + printed, result.returncode
    # simavr colours each line from the UART, and shows its newline as a dot.
    text = "".join(re.sub(r"\.$", "\n", line)
                   for line in re.findall(r"\x1b\[32m(.*)\n", result.stderr))
    ending = re.search(r"\[exit (\d+)\]\n$", text)
    return (text[:ending.start()], int(ending[1])) if ending else (text, None)


def debug(board: Board, image: Path, commands: Iterable[str]) -> str:
    """GDB's output and its error messages. The two talk through a socket beside the image."""
    gdb = "avr-gdb" if board.family == "avr" else "gdb-multiarch"
    address = image.with_suffix(".sock")
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        stub = ["-S -gdb chardev:gdb",
                f"-chardev socket,id=gdb,server=on,wait=off,fd={listener.fileno()}"]
        with subprocess.Popen(words([board.gdb_stub or board.emulator, image, stub]),
                              pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as qemu:
            try:
                script = [f"target remote {address.name}", *commands]
                result = sh(gdb, "-nx -batch", image,
                            [f"-ex {shlex.quote(command)}" for command in script],
                            cwd=image.parent, check=False, timeout=60)
            finally:
                qemu.kill()
    return result.stdout + result.stderr
