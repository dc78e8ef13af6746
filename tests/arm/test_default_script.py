import pytest
from harness import Image, on
from harness.tools import WHITTLE_FOR_GCC


def layout(image):
    return (image.entry,
            [(s.name, s.address, s.size) for s in image.section_list if "A" in s.flags and s.size],
            {name: s.value for name, s in image.symbols.items() if s.binding != "LOCAL"})


@pytest.mark.parametrize("specs", ["--specs=nosys.specs",
                                   "--specs=rdimon.specs --specs=nano.specs"])
@on("m0", "m4")
def test_the_default_script_lays_out_newlib_as_gnu_ld_does(project, specs):
    main = project.c('#include <stdio.h>\nint main(void) { puts("x"); }')
    for name, choice in (("ours", ["-B", WHITTLE_FOR_GCC]), ("theirs", [])):
        # GNU ld 2.44 has a larger page size than 2.40 and Whittle.
        project.sh("arm-none-eabi-gcc", project.board.cpu, choice, specs, main,
                   "-z max-page-size=4096 -o", name)
    ours, theirs = (Image(project.folder / name, project.board) for name in ("ours", "theirs"))
    assert layout(ours) == layout(theirs)
