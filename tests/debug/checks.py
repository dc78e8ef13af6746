"""Reads an image's debug information with independent tools."""
from harness import Image, sh


def offline_gdb(image: Image, *commands: str) -> str:
    """What GDB prints without a running program."""
    gdb = "avr-gdb" if image.board.family == "avr" else "gdb-multiarch"
    result = sh(gdb, "-nx -batch", image.path, [f"-ex '{command}'" for command in commands],
                check=False)
    return result.stdout + result.stderr
