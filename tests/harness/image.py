"""Reads a linked image or an object with independent tools, and runs it."""
import io
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from . import emulators
from .boards import Board
from .tools import Argument, sh

SECTION_FLAGS = {"W": SH_FLAGS.SHF_WRITE, "A": SH_FLAGS.SHF_ALLOC, "X": SH_FLAGS.SHF_EXECINSTR,
                 "M": SH_FLAGS.SHF_MERGE, "S": SH_FLAGS.SHF_STRINGS, "L": SH_FLAGS.SHF_LINK_ORDER,
                 "T": SH_FLAGS.SHF_TLS, "C": SH_FLAGS.SHF_COMPRESSED}
SEGMENT_FLAGS = {"R": 4, "W": 2, "X": 1}
OBJDUMP_LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(\S+)[ \t]*([^\n]*)$", re.MULTILINE)


def letters(flags: int, meanings: dict[str, int]) -> str:
    return "".join(letter for letter, bit in meanings.items() if flags & bit)


def short_name(constant: str | int) -> str:
    """SHT_NOBITS gives NOBITS."""
    return constant.split("_", 1)[1] if isinstance(constant, str) else hex(constant)


@dataclass(frozen=True)
class Section:
    name: str
    type: str  # PROGBITS, NOBITS, ...
    flags: str  # readelf's letters
    address: int
    load_address: int
    size: int
    alignment: int
    offset: int
    data: bytes = field(repr=False)

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_loaded(self) -> bool:
        return "A" in self.flags and self.type != "NOBITS" and self.size > 0


@dataclass(frozen=True)
class Segment:
    type: str  # LOAD, TLS, ...
    flags: str  # of RWX
    address: int
    load_address: int
    file_size: int
    memory_size: int
    alignment: int
    offset: int


@dataclass(frozen=True)
class Symbol:
    name: str
    value: int
    size: int
    type: str  # FUNC, OBJECT, NOTYPE, ...
    binding: str  # LOCAL, GLOBAL or WEAK
    visibility: str  # DEFAULT, HIDDEN, ...
    section: str  # a name, or ABS, UNDEF or COMMON


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: str  # as objdump prints them, with its comment


@dataclass(repr=False)
class Image:
    path: Path
    board: Board
    stdout: str = ""  # of the link
    stderr: str = ""

    def __post_init__(self) -> None:
        # Read now, since a later link may replace the file.
        self.data = self.path.read_bytes()

    def __repr__(self) -> str:
        return f"Image({self.path})"

    @cached_property
    def elf(self) -> ELFFile:
        return ELFFile(io.BytesIO(self.data))

    @property
    def entry(self) -> int:
        return int(self.elf["e_entry"])

    @cached_property
    def segments(self) -> list[Segment]:
        return [Segment(short_name(s["p_type"]), letters(s["p_flags"], SEGMENT_FLAGS), s["p_vaddr"],
                        s["p_paddr"], s["p_filesz"], s["p_memsz"], s["p_align"], s["p_offset"])
                for s in self.elf.iter_segments()]

    @cached_property
    def section_list(self) -> list[Section]:
        """By index, with the null section."""
        found = []
        for s in self.elf.iter_sections():
            kind, flags = short_name(s["sh_type"]), letters(s["sh_flags"], SECTION_FLAGS)
            address, offset, size = s["sh_addr"], s["sh_offset"], s["sh_size"]
            data = b"" if kind == "NOBITS" else self.data[offset:offset + size]
            load = self._load_address(offset) if data and "A" in flags else None
            found.append(Section(s.name, kind, flags, address, address if load is None else load,
                                 size, s["sh_addralign"], offset, data))
        return found

    @cached_property
    def sections(self) -> dict[str, Section]:
        return {section.name: section for section in self.section_list[1:]}

    @cached_property
    def symbol_list(self) -> list[Symbol]:
        table = self.elf.get_section_by_name(".symtab")
        return [Symbol(s.name, s["st_value"], s["st_size"], short_name(s["st_info"]["type"]),
                       short_name(s["st_info"]["bind"]), short_name(s["st_other"]["visibility"]),
                       self._section_name(s["st_shndx"]))
                for s in (table.iter_symbols() if table else [])][1:]

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        """The defined symbols. A global hides a local of the same name."""
        return {s.name: s for s in self.symbol_list if s.section != "UNDEF" and s.type != "FILE"}

    def __contains__(self, name: str) -> bool:
        return name in self.symbols

    def __getitem__(self, name: str) -> int:
        """A symbol's address, without the Thumb bit."""
        symbol = self.symbols[name]
        is_thumb = self.board.family == "arm" and symbol.type == "FUNC"
        return symbol.value & ~1 if is_thumb else symbol.value

    def read(self, where: str | int, size: int | None = None) -> bytes:
        """The bytes at a run address or a symbol; by default, as many as the symbol has."""
        address = self[where] if isinstance(where, str) else where
        size = self.symbols[str(where)].size if size is None else size
        for section in self.section_list:
            if section.is_loaded and section.address <= address <= section.end - size:
                return section.data[address - section.address:][:size]
        raise AssertionError(f"{self.path} has no {size} bytes at {address:#x}")

    def word(self, where: str | int, size: int = 4) -> int:
        return int.from_bytes(self.read(where, size), "little")

    def string(self, where: str | int) -> str:
        address = self[where] if isinstance(where, str) else where
        section = next(s for s in self.section_list if s.is_loaded and s.address <= address < s.end)
        return section.data[address - section.address:].split(b"\0")[0].decode()

    def disassemble(self, function: str, *options: Argument) -> list[Instruction]:
        """A symbol's instructions; without a size, those up to the next symbol.

        RISC-V's are given without aliases, so that c.jal differs from jal.
        """
        start, symbol = self[function], self.symbols[function]
        later = [self[name] for name, other in self.symbols.items()
                 if other.section == symbol.section and name[:1] not in "$." and self[name] > start]
        later.append(self.sections[symbol.section].end)
        end = start + symbol.size if symbol.size else min(later)
        text = self.tool("objdump", f"-dz --start-address={start} --stop-address={end}",
                         "-j", symbol.section, "-Mno-aliases" * (self.board.family == "riscv"),
                         options)
        return [Instruction(int(address, 16), len(code.replace(" ", "")) // 2, mnemonic, operands)
                for address, code, mnemonic, operands in OBJDUMP_LINE.findall(text)]

    def mnemonics(self, function: str) -> list[str]:
        return [instruction.mnemonic for instruction in self.disassemble(function)]

    @property
    def flash_size(self) -> int:
        """The length of the raw image, from the lowest to the highest loaded byte."""
        loaded = [s for s in self.section_list if s.is_loaded]
        if self.board.family == "avr":  # EEPROM, fuses and signatures lie above flash
            loaded = [s for s in loaded if s.load_address < 0x800000]
        return max(s.load_address + s.size for s in loaded) - min(s.load_address for s in loaded)

    def tool(self, name: str, *arguments: Argument) -> str:
        """What one of the board's GNU tools prints about the image. It must have no complaint."""
        result = sh(self.board.prefix + name, arguments, self.path, cwd=self.path.parent)
        assert not result.stderr, result.stderr
        return result.stdout

    def run(self, *options: Argument, status: int = 0, timeout: float = 30) -> str:
        """What the program prints. It must exit with the given status."""
        output, actual = emulators.run(self.board, self.path, options, timeout)
        assert actual == status, f"{self.path} exited with {actual} after printing:\n{output}"
        return output

    def gdb(self, *commands: str) -> str:
        """What GDB prints for the commands, attached to QEMU stopped at reset."""
        return emulators.debug(self.board, self.path, commands)

    def _section_name(self, index: str | int) -> str:
        return short_name(index) if isinstance(index, str) else self.section_list[index].name

    def _load_address(self, offset: int) -> int | None:
        return next((s.load_address + offset - s.offset for s in self.segments
                     if s.type == "LOAD" and s.offset <= offset < s.offset + s.file_size), None)
