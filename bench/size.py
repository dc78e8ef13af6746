"""Flash bytes and executed instructions with GNU ld, with lld, and with Whittle at each level."""
import argparse
import re
from collections.abc import Callable

from bench.firmware import WORK, Firmware, build_all
from bench.linkers import peers, whittle
from bench.table import Comparison, lowest_peer, print_comparisons
from harness import Image, sh

Images = dict[str, Image]


def executed_instructions(image: Image) -> int:
    if image.board.family == "avr":
        device = re.findall(r"-mmcu=(\w+)", image.board.cpu)
        log = sh(WORK / "count_avr_instructions", device, image.path).stderr
    else:
        log = sh(image.board.emulator, image.path, "-plugin", WORK / "count_instructions.so").stderr
    return int(re.findall(r"^executed (\d+)$", log, re.M)[-1])


def link_each_way(firmware: Firmware) -> Images:
    """Every image has to print what GNU ld's does."""
    board, folder = firmware.project.board, firmware.project.folder
    images, printed = {}, {}
    for name, command in (peers(board, folder, smallest=True) | whittle()).items():
        sh(command, cwd=folder)
        images[name] = Image(folder / command[command.index("-o") + 1], board, "", "")
        printed[name] = images[name].run()
        assert printed[name], f"{firmware.name} prints nothing with {name}"
        assert printed[name] == printed["GNU ld"], f"{firmware.name} misbehaves with {name}"
    return images


def print_table(title: str, linked: list[tuple[Firmware, Images]],
                measure: Callable[[Image], int]) -> None:
    rows = []
    for firmware, images in linked:
        figures: dict[str, float] = {name: measure(image) for name, image in images.items()}
        rows.append(Comparison(firmware.name, firmware.family, figures, lowest_peer(figures)))
    print_comparisons(f"{title}, and Whittle's ratio to the lower peer", rows, decimals=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over the programs' names")
    linked = [(each, link_each_way(each)) for each in build_all(parser.parse_args().only)]
    print_table("Flash bytes", linked, lambda image: image.flash_size)
    print_table("Executed instructions", linked, executed_instructions)


if __name__ == "__main__":
    main()
