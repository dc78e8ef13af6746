MEMORY { flash (rx) : ORIGIN = 0, LENGTH = 32K  ram (rw!x) : org = 0x8000, len = 16K }
REGION_ALIAS("code", flash);
ENTRY(_start)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata*) . = ALIGN(4); } >code =0xff
  .ARM.exidx : { *(.ARM.exidx*) } >flash
  .init_array : { PROVIDE_HIDDEN(first = .); KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) } >flash
  .data : ALIGN_WITH_INPUT { *(.ramfunc .data* .sdata*) __global_pointer$ = . + 0x800; } >ram AT>flash
  .bss (NOLOAD) : { *(.bss* .sbss* COMMON) } >ram
  source = LOADADDR(.data);
}
