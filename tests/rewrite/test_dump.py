"""--dump-after shows the decoded program as the passes see it."""
import re

from harness import on

SOURCE = """
    #define STEP(x, n) ((x) = ((x) ^ (n)) + ((x) << 3))
    #define WORK(x) (STEP(x, 100), STEP(x, 20), STEP(x, 30), STEP(x, 40), STEP(x, 50))
    volatile unsigned port;
    __attribute__((noipa)) unsigned h(unsigned x) { return port + x; }
    __attribute__((noipa)) unsigned f(unsigned x) { WORK(x); return h(x + 1) * 7; }
    __attribute__((noipa)) unsigned g(unsigned x) { WORK(x); return h(x + 2) * 5; }
    void _start(void) { for (;;) port = f(port) + g(port); }
"""


def dumps(image):
    """The text after each pass, in order."""
    return dict(re.findall(r"^after (\S+)\n((?:[ s].*\n)*)", image.stdout, re.M))


def function(dump, name):
    return re.search(rf"^  function {name}\b.*\n((?:   .*\n)+)", dump, re.M)[1]


@on("rv32", "m4", "uno")
def test_the_dump_shows_operations_and_what_a_pass_did(project):
    code = project.c(SOURCE, "-Os")
    image = project.ld(code, "-e _start -Oz --dump-after=share-repeats --dump-after=decode")
    found = dumps(image)
    assert list(found) == ["decode", "share-repeats"]
    start = function(found["decode"], "_start")
    assert "call f" in start and re.search(r"store\.\d \{r\d+\} \[", start)
    assert re.search(r"r\d+ = r\d+ \^ ", function(found["decode"], "f"))
    assert "made" not in found["decode"]
    bodies = re.findall(r"(?:call|jump) (\w+#\d+)  \[.*made", found["share-repeats"])
    assert any(" ^ " in function(found["share-repeats"], body) for body in bodies)
    assert image.data == project.ld(code, "-e _start -Oz").data


def test_a_wrong_name_lists_the_passes_and_each_of_them_can_be_dumped(rv32):
    code = rv32.c(SOURCE, "-Os")
    error = rv32.ld_error(code, "-e _start -Oz --dump-after=folding")
    assert "no pass 'folding'" in error
    names = re.findall(r"^  (\S+)$", error, re.M)
    assert names[0] == "decode" and names[-1] == "emit" and "table-jumps" in names
    assert len(set(names)) == len(names)
    found = dumps(rv32.ld(code, "-e _start -Oz", [f"--dump-after={name}" for name in names]))
    assert list(found) == names and all("function _start" in dump for dump in found.values())


def test_a_link_without_size_passes_says_that_there_is_nothing_to_dump(rv32):
    image = rv32.ld(rv32.c(SOURCE, "-Os"), "-e _start --dump-after=decode")
    assert not image.stdout and "nothing to show" in image.stderr
