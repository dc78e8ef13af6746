"""-r makes an object that links as its parts would, and --emit-relocs keeps relocations."""
import pytest

from harness import on

MAIN = """
    #include <stdio.h>
    static int count = 2;
    int shared, step(void);
    int main(void) { count += step(); printf("%s %d %d\\n", "first", count, shared); }
"""
STEP = """
    #include <stdio.h>
    static volatile int count = 40;
    int shared;
    static int __attribute__((noinline)) next(void) { return count++; }
    int step(void) { puts("second"); shared = next(); return next(); }
"""
UNSPLIT = "-g -fcommon -fno-function-sections -fno-data-sections"
LATE_ALIGNMENT = """
    .option norelax
    .balign 64
    .globl aligned; aligned: ret
"""


def partial(project, *arguments, script=""):
    return project.ld("-r", arguments, script=script)


@on("rv32", "rv64", "m0", "m3", "uno")
@pytest.mark.parametrize("gnu", [False, True])
def test_both_linkers_take_the_object(project, gnu):
    both = partial(project, project.c(MAIN, UNSPLIT), project.c(STEP, UNSPLIT))
    assert [section.name for section in both.section_list].count(".text") == 1
    assert both.symbols["shared"].section == "COMMON"
    assert project.link(both.path, "-Wl,--relax", gnu=gnu).run() == "second\nfirst 43 40\n"


@on("rv32", "m3")
def test_source_lines_survive(project):
    objects = project.c(MAIN, UNSPLIT), project.c(STEP, UNSPLIT, name="step")
    image = project.link(partial(project, objects).path)
    line = project.tool("addr2line", "-e", image.path, hex(image["step"]))
    assert line.endswith("step.c:6\n")


@on("m0", "m3")
@pytest.mark.parametrize("gnu", [False, True])
def test_inline_functions_are_still_shared(project, gnu):
    shared = """
        inline int __attribute__((noinline)) check(int n) {
          static int calls;
          if (n) throw n + ++calls;
          return ++calls;
        }
    """
    first, second, third = (project.cxx(shared + body, "-g -O0") for body in (
        "int one() { return check(0); }", "int two() { return check(0); }",
        "int one(), two(); int main() { return one() + two() + check(0); }"))
    both = partial(project, first, second)
    assert both.tool("readelf", "-g").count("[_Z5checki]") == 1
    project.link(both.path, third, "-lstdc++", cxx=True, gnu=gnu).run(status=6)


@on("rv32", "rv32im")
@pytest.mark.parametrize("gnu", [False, True])
def test_code_joined_after_relaxable_code_keeps_its_alignment(project, gnu):
    calls = project.asm(".globl _start; _start: call aligned; call aligned")
    both = partial(project, calls, project.asm(LATE_ALIGNMENT))
    image = project.ld(both.path, gnu=gnu)
    assert image["aligned"] % 64 == 0 and "auipc" not in image.mnemonics("_start")


def test_undefined_symbols_and_section_bounds_stay_undefined(rv32):
    code = rv32.asm('.weak maybe; .section table,"a"; .word __start_table, missing, maybe')
    undefined = {symbol.name: symbol.binding for symbol in partial(rv32, code).symbol_list
                 if symbol.section == "UNDEF"}
    assert undefined == {"__start_table": "GLOBAL", "missing": "GLOBAL", "maybe": "WEAK"}


def test_a_script_joins_sections_and_defines_symbols(m3):
    code = m3.asm('.section .list.b,"a"; b: .word b; .section .list.a,"a"; a: .word a')
    script = "SECTIONS { .list : { first = .; *(SORT(.list.*)) last = .; } }"
    image = m3.ld(partial(m3, code, script=script).path, "--section-start=.list=800")
    assert (image["first"], image["last"]) == (0x800, 0x808)
    assert (image.word(0x800), image.word(0x804)) == (0x800, 0x804)


def test_d_gives_commons_their_space(rv32):
    assert partial(rv32, "-d", rv32.asm(".comm x, 4, 4")).symbols["x"].section == ".bss"


def test_collection_needs_a_root(rv32):
    code = rv32.c("int used = 1, unused = 2;")
    assert "needs a root" in rv32.ld_error("-r --gc-sections", code)
    kept = partial(rv32, "--gc-sections -u used", code)
    assert "used" in kept and "unused" not in kept


def test_an_addend_that_no_longer_fits_is_an_error(m3):
    user = m3.asm(".syntax unified; movw r0, #:lower16:near; .data; near: .word 0\n"
                  ".text; .reloc ., R_ARM_ABS8, .data; .byte 0")
    assert "cannot hold its addend" in m3.ld_error("-r", m3.asm(".data; .space 300"), user)


MODULE = """
    __asm__(".text\\n.balign 2");
    volatile int counter, step = 2;
    const char *name = "module";
    __attribute__((noinline)) void helper(void) { counter += step; }
    int begin(void) { helper(); return counter + *name; }
"""
MODULE_SCRIPT = """
    ENTRY(begin)
    SECTIONS {
      .text 0x100 : { *(.text*) *(.trampolines) text_end = .; }
      .rodata : { *(.rodata* .srodata*) }
      .data ALIGN(16) : { data_start = .; *(.data* .sdata*) }
      data_end = .;
      .bss : { *(.bss* .sbss* COMMON) }
    }
"""


def as_a_loader_sees(image):
    """Without what only says where the tables lie in the file."""
    header = {field: value for field, value in image.elf.header.items()
              if field not in ("e_shoff", "e_shnum", "e_shstrndx")}
    sections = {s.name: [s[field] for field in ("sh_type", "sh_flags", "sh_addr", "sh_size",
                                                "sh_addralign", "sh_entsize")]
                for s in image.elf.iter_sections() if s["sh_size"] and s["sh_flags"] & 2}
    symbols = {s for s in image.symbol_list
               if s.binding == "GLOBAL" and s.section not in ("UNDEF", "ABS")}
    return header, sections, symbols, sorted(row[:2] for row in relocations(image))


@on("rv32", "rv64", "m4", "uno")
@pytest.mark.parametrize("options, script", [
    ("", ""), ("-e begin", ""), ("-e step", ""), ("-e 0x41", ""), ("-e missing", ""),
    ("-e begin -Ttext=0x400", ""), ("", MODULE_SCRIPT), ("-e helper", MODULE_SCRIPT)],
    ids=lambda text: "script" if text == MODULE_SCRIPT else text)
def test_headers_are_gnu_lds(project, options, script):
    code = project.c(MODULE, "-fno-function-sections -fno-data-sections -fno-common")
    ours, theirs = (project.ld("-r", code, options, script=script, gnu=gnu)
                    for gnu in (False, True))
    assert as_a_loader_sees(ours) == as_a_loader_sees(theirs)
    assert ("cannot find entry" in ours.stderr) == (options == "-e missing")


@on("rv32", "m4", "uno")
def test_the_entry_of_the_command_line_is_taken_from_an_archive(project):
    inputs = [project.c("void other(void) {}"),
              project.archive("libstart.a", project.c("void begin(void) {}"))]
    ours, theirs = (project.ld("-r -e begin", inputs, gnu=gnu) for gnu in (False, True))
    assert "begin" in ours and ours.entry == theirs.entry and not ours.stderr
    assert "begin" not in project.ld("-r", inputs, script="ENTRY(begin)")


def test_an_entry_that_a_script_names_may_be_missing(rv32):
    module = partial(rv32, rv32.c(MODULE), script=MODULE_SCRIPT.replace("(begin)", "(missing)"))
    assert module.entry == 0 and not module.stderr


@on("rv32", "m4", "uno")
def test_the_header_of_a_wrapped_binary_file_is_gnu_lds(project):
    project.file("font.bin", b"font")
    emulation = project.board.emulation or "-marmelf"
    ours, theirs = (project.ld(emulation, "-r -b binary font.bin", gnu=gnu)
                    for gnu in (False, True))
    assert as_a_loader_sees(ours)[0] == as_a_loader_sees(theirs)[0]
    assert project.ld(ours.path, "-e 0").read("_binary_font_bin_start", 4) == b"font"


@on("rv32", "m3")
@pytest.mark.parametrize("gnu", [False, True])
def test_an_object_with_addresses_is_placed_afresh(project, gnu):
    module = partial(project, project.c(MODULE), script=MODULE_SCRIPT)
    main = project.c("""
        extern char data_start[], data_end[];
        int begin(void);
        int main(void) { return begin() - 'm' + (data_end - data_start); }
    """)
    project.link(main, module.path, gnu=gnu).run(status=2 + 8)


@on("rv32", "m3")
def test_gnu_ld_still_sees_what_is_to_be_retained(project):
    code = partial(project, project.asm('.section .data.kept, "awR"; kept: .word 1'))
    assert code.elf["e_ident"]["EI_OSABI"] == "ELFOSABI_LINUX"
    assert "kept" in project.ld(code.path, "--gc-sections --defsym=start=0 -e start", gnu=True)


def relocations(image):
    """The lines of readelf -r without symbol numbers."""
    rows = [line.split() for line in image.tool("readelf", "-rW").splitlines()]
    return [[row[0], *row[2:]] for row in rows if len(row) > 3 and row[2].startswith("R_")
            and not row[2].endswith(("_NONE", "_RELAX"))]


@on("rv32", "m3", "uno")
def test_emitted_relocations_are_gnu_lds(project):
    code = project.c("""
        extern int value;
        int *pointer = &value + 1;
        int __attribute__((noipa, noinline)) get(void) { return *pointer; }
        int value = 3;
        int _start(void) { return get() + 1; }
    """)
    # GNU ld 2.44 would list a c.lui under a number that only it knows.
    data = 0x40000 if project.board.family == "riscv" else 0x2000
    script = "SECTIONS { .text 0x100 : { *(.text*) } .data %d : { *(.data* .sdata*) } }" % data
    ours, theirs = (project.ld(code, "-q --relax", script=script, gnu=gnu) for gnu in (False, True))
    assert relocations(ours) == relocations(theirs) != []
    plain = project.ld(code, "--relax", script=script)
    assert ours.sections[".text"].data == plain.sections[".text"].data


def test_collection_leaves_constructors_to_the_final_link(rv32):
    code = rv32.c("int x; __attribute__((constructor)) static void set(void) { x = 1; }")
    assert "set" in rv32.ld(code, "-r --gc-sections -u x")


@pytest.mark.parametrize("gnu", [False, True])
def test_the_unwind_entry_of_a_dropped_duplicate_goes_in_the_final_link(rv32, gnu):
    shared = """.section .text.f, "axG", %progbits, f, comdat; .weak f
                f: .cfi_startproc; .word 0; .cfi_endproc"""
    copies = [rv32.asm(shared, name=name) for name in "ab"]
    joined = rv32.ld(copies, "-r", gnu=gnu).path
    sizes = [rv32.ld(inputs, "-e f").sections[".eh_frame"].size for inputs in (joined, copies)]
    assert sizes[0] == sizes[1]


@on("rv32", "m3", "uno")
def test_empty_sections_with_known_names_are_loaded_for_their_symbols(project):
    names = [".text.late", ".rodata", ".data.more", ".init_array", ".fini_array", ".bss.more", ".x"]
    script = "SECTIONS { %s }" % " ".join(
        f"{name} : {{ start{number} = .; . = ALIGN(4); }}" for number, name in enumerate(names))
    code = project.asm("nop")
    ours, theirs = ([(image.sections[name].type, image.sections[name].flags) for name in names]
                    for image in (project.ld("-r", code, script=script, gnu=gnu)
                                  for gnu in (False, True)))
    assert ours == theirs and ours[3] == ("INIT_ARRAY", "WA")
