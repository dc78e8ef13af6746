/* What small.ld leaves out. */
SEARCH_DIR(.) EXTERN(helper) NOCROSSREFS(.one .two) FORCE_COMMON_ALLOCATION
PHDRS { headers PT_PHDR PHDRS; text PT_LOAD FILEHDR PHDRS FLAGS(5); data PT_LOAD AT(0x4000); }
size = DEFINED(size) ? size : MAX(1K, 2 << 3) / (7 % 4) - ~!1;
SECTIONS {
  . = SEGMENT_START("text", 0x100) + SIZEOF_HEADERS;
  .text . : SUBALIGN(4) { FILL(0x1234) EXCLUDE_FILE(*x.o) *(SORT(.text*)) LONG(size) BYTE(1) } :text
  .rodata : ONLY_IF_RO { INPUT_SECTION_FLAGS(!SHF_WRITE) *.[ao](.*rodata*) lib?.a:*(.x) . += 3; }
  OVERLAY 0x2000 : AT(0x4000) { .one { *(.ramfunc) } .two { QUAD(ADDR(.one)) } } :data
  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .data BLOCK(8) : AT(ABSOLUTE(.)) { *(SORT_BY_ALIGNMENT(.*data*)) HIDDEN(end = .); CONSTRUCTORS }
  .note 0 (INFO) : { SHORT(LOG2CEIL(SIZEOF(.data)) + ALIGNOF(.text)) }
  /DISCARD/ : { *(.comment) }
  ASSERT(SIZEOF(.text) < 1M && end >= 0, "too large")
}
