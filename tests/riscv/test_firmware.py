"""The example program, against picolibc and its own script."""
import pytest

from harness import ROOT, differences, on
from harness.compare import functions_and_variables

SENSOR = (ROOT / "examples/sensor/sensor.c").read_text()


@on("rv32", "rv32e", "rv32im", "rv64")
def test_it_runs_as_with_gnu_ld_and_is_no_larger(project):
    program = project.c(SENSOR)
    ours, theirs = (project.link(program, gnu=gnu) for gnu in (False, True))
    assert ours.run() == theirs.run() and ours.flash_size <= theirs.flash_size


@on("rv32", "rv64")
def test_without_relaxation_it_has_gnu_lds_layout(project):
    inputs = [project.c(SENSOR), "-Wl,--no-relax"]
    ours, theirs = (project.link(inputs, gnu=gnu) for gnu in (False, True))
    assert functions_and_variables(ours) == functions_and_variables(theirs)
    if project.board.gnu_ld_version <= (2, 40):  # later ones move merged strings
        # The two encode a call to an undefined weak function differently.
        assert not differences(ours, theirs, "contents")


@pytest.mark.parametrize("flags, clang", [
    ("-O0", False), ("-O2 -mcmodel=medany -mexplicit-relocs", False), ("-msave-restore", False),
    ("-fno-function-sections -falign-functions=16 -O2", False), ("-mno-relax", False),
    ("-Oz -g", True), ("-O2 -mno-relax", True), ("-O2 -mcmodel=medany -fPIC", True)])
def test_it_runs_however_it_was_compiled(rv32, flags, clang):
    assert "dew point 8.9 C" in rv32.link(rv32.c(SENSOR, flags, clang=clang)).run()
