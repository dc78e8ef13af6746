"""The rules of docs/architecture.md about which part of the source may know which."""
import re

import pytest

from harness import ROOT

pytestmark = pytest.mark.build_independent

LAYERS = ["base", "format", "script", "model", "code", "arch", "input", "layout", "analysis",
          "safety", "rewrite", "debug", "output", "report", "incremental", "driver"]
SOURCE = ROOT / "src"
FILES = sorted(path.relative_to(SOURCE) for path in SOURCE.rglob("*.[ch]"))


def includes(pattern):
    return [(file, name) for file in FILES
            for name in re.findall(f"^#include {pattern}", (SOURCE / file).read_text(), re.M)]


def code_of(file):
    """Without comments and strings."""
    return re.sub(r'//.*|"(\\.|[^"\\\n])*"', "", (SOURCE / file).read_text())


def test_includes_point_up_the_list_of_layers():
    own = includes('"(.*)"')
    assert own
    assert [f"{file} includes {name}" for file, name in own
            if LAYERS.index(name.split("/")[0]) > LAYERS.index(file.parts[0])] == []


def test_only_the_driver_includes_an_architecture():
    assert [f"{file} includes {name}" for file, name in includes('"(arch/.*)"')
            if file.parts[0] != "driver" and not
            (file.parts[0] == "arch" and name.split("/")[1] in (file.parts[1], "targets.h"))] == []


def test_shared_passes_name_no_architecture():
    name = re.compile(r"\b(?:(?:EM|R|EF|SHT|PT)_(?:RISCV|ARM|AVR)|(?:riscv|arm|avr)_)\w*")
    assert [f"{file} names {found}" for file in FILES
            if file.parts[0] not in ("format", "arch", "driver")
            for found in name.findall(code_of(file))] == []


def test_only_base_calls_the_operating_system():
    headers = includes(r"<(unistd\.h|fcntl\.h|dlfcn\.h|dirent\.h|pthread\.h|spawn\.h|sys/.*)>")
    assert [f"{file} includes {name}" for file, name in headers
            if file.parts[0] != "base" and name != "sys/types.h"] == []
