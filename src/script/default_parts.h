// The parts that the default scripts of Arm and RISC-V have in common.
#pragma once

#define SCRIPT_CODE_AND_CONSTANTS                                                                  \
  "  .note.gnu.build-id : { *(.note.gnu.build-id) }\n"                                             \
  "  .init : { KEEP(*(SORT_NONE(.init))) }\n"                                                      \
  "  .text : {\n"                                                                                  \
  "    *(.text.unlikely .text.*_unlikely .text.unlikely.*)\n"                                      \
  "    *(.text.exit .text.exit.*)\n"                                                               \
  "    *(.text.startup .text.startup.*)\n"                                                         \
  "    *(.text.hot .text.hot.*)\n"                                                                 \
  "    *(SORT(.text.sorted.*))\n"                                                                  \
  "    *(.text .text.* .gnu.linkonce.t.*)\n"                                                       \
  "  }\n"                                                                                          \
  "  .fini : { KEEP(*(SORT_NONE(.fini))) }\n"                                                      \
  "  PROVIDE(__etext = .); PROVIDE(_etext = .); PROVIDE(etext = .);\n"                             \
  "  .rodata : { *(.rodata .rodata.* .gnu.linkonce.r.*) }\n"

#define SCRIPT_EXCEPTIONS_AND_NOTES                                                                \
  "  .eh_frame_hdr : { *(.eh_frame_hdr) }\n"                                                       \
  "  .eh_frame : { KEEP(*(.eh_frame)) *(.eh_frame.*) }\n"                                          \
  "  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }\n"                           \
  "  .note.ABI-tag : { *(.note.ABI-tag) }\n"                                                       \
  "  .note.package : { *(.note.package) }\n"
