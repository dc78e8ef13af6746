import pytest
from harness import Image, differences, on
from harness.tools import WHITTLE_FOR_GCC


@pytest.mark.parametrize("specs", ["--specs=nosys.specs",
                                   "--specs=rdimon.specs --specs=nano.specs"])
@on("m0", "m4")
def test_the_default_script_lays_out_newlib_as_gnu_ld_does(project, specs):
    main = project.c('#include <stdio.h>\nint main(void) { puts("x"); }')
    for name, choice in (("ours", ["-B", WHITTLE_FOR_GCC]), ("theirs", [])):
        project.sh("arm-none-eabi-gcc", project.board.cpu, choice, specs, main, "-o", name)
    ours, theirs = (Image(project.folder / name, project.board) for name in ("ours", "theirs"))
    assert not differences(ours, theirs, "contents")
