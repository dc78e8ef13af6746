"""Reads an image's debug information with independent tools."""
import re

from harness import Image, Project, sh


def function_with_stabs(project: Project, name: str, body: list[str], blank_lines: int = 0) -> str:
    """An AVR object with one function. GCC 13 dropped stabs, but the assembler writes them."""
    lines = [".text", f".globl {name}", f".type {name}, @function", f".func {name}", f"{name}:",
             *body, "ret", ".endfunc", f".size {name}, . - {name}",
             '.Lend: .stabs "", 100, 0, 0, .Lend']  # ends the file, as GCC did
    source = project.file(f"{name}.s", "\n" * blank_lines + "\n".join(lines) + "\n")
    project.tool("as", "-mmcu=avr5 --gstabs", source, f"-o {name}.o")
    return f"{name}.o"


def offline_gdb(image: Image, *commands: str) -> str:
    """What GDB prints without a running program."""
    gdb = "avr-gdb" if image.board.family == "avr" else "gdb-multiarch"
    result = sh(gdb, "-nx -batch", image.path, [f"-ex '{command}'" for command in commands],
                check=False)
    return result.stdout + result.stderr


def code_ranges(image: Image) -> tuple[dict[str, tuple[int, int]], set[tuple[int, int]]]:
    """The start and size of each named function, and of each FDE."""
    dump = sh("readelf --wide --debug-dump=info", image.path).stdout
    functions = {}
    for entry in dump.split("Abbrev Number"):
        # An attribute's form comes first on its line, and its value last.
        found = {name: (form, value) for name, form, value
                 in re.findall(r"DW_AT_(\w+) *: \((\w+)\).* (\S+)$", entry, re.MULTILINE)}
        if "DW_TAG_subprogram" in entry and {"name", "low_pc", "high_pc"} <= found.keys():
            low, high = (int(found[name][1], 16) for name in ("low_pc", "high_pc"))
            functions[found["name"][1]] = (low, high - low * (found["high_pc"][0] == "addr"))
    frames = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", image.tool("readelf", "--debug-dump=frames"))
    return functions, {(int(low, 16), int(high, 16) - int(low, 16)) for low, high in frames}
