"""A linker that makes the faults that it is told to, for --verify to find."""
import functools
import os
from collections.abc import Mapping
from pathlib import Path

from harness import ROOT, Image, Project, sh
from harness.tools import WHITTLE, Argument

WRAPPED = ("rewrite_verify", "apply_webs", "fold_sections")
LIBRARIES = "-lz -lzstd -lmd -lsupc++ -ljansson -lutf8proc"


def build_with_linker(source: Path, name: str, *options: Argument, without: str = "") -> Path:
    """A program made of the source and the linker's own objects."""
    build = WHITTLE.parents[1]
    sources = list(ROOT.glob("src/**/*.c"))
    objects = [build / "obj" / own.relative_to(ROOT / "src").with_suffix(".o")
               for own in sources if own.name != without]
    partial = build / f"{name}.{os.getpid()}"
    sh("cc -s -I", ROOT / "src", source, objects, LIBRARIES, options, "-o", partial)
    return partial.rename(build / name)


@functools.cache
def faulty_linker() -> Path:
    return build_with_linker(Path(__file__).with_name("plant.c"), "ld.faulty",
                             [f"-Wl,--wrap={name}" for name in WRAPPED])


def overwriting(image: Image, address: int, data: bytes) -> dict[str, str]:
    """The fault of having these bytes at an address of the image."""
    offset = next(iter(image.elf.address_offsets(address, len(data))))
    return {"PLANT_BYTES": f"{offset:x} {data.hex(' ')}"}


def complaints(project: Project, fault: Mapping[str, str], *arguments: Argument) -> str:
    """What --verify says of the linker's own arguments. It has to refuse the image."""
    result = project.sh(faulty_linker(), project.board.emulation, arguments,
                        "--verify -o faulty.elf", env=fault, check=False)
    assert result.returncode == 1 and not (project.folder / "faulty.elf").exists(), result.stderr
    return result.stderr
