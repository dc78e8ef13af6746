/* For cortex-m.c. The board gives __flash and __ram with --defsym. Code in .ramfunc runs from RAM. */
MEMORY
{
  flash (rx) : ORIGIN = __flash, LENGTH = 2M
  ram (rwx) : ORIGIN = __ram, LENGTH = 2M
}

ENTRY(Reset_Handler)

SECTIONS
{
  .vectors : { KEEP(*(.vectors)) } >flash
  .text : { *(.text .text.*) } >flash
  .rodata : { *(.rodata .rodata.*) } >flash
  .ARM.extab : { *(.ARM.extab .ARM.extab.*) } >flash
  .ARM.exidx : {
    __exidx_start = .;
    *(.ARM.exidx .ARM.exidx.*)
    __exidx_end = .;
  } >flash

  .init_array : ALIGN(4) {
    __preinit_array_start = .;
    KEEP(*(.preinit_array))
    __preinit_array_end = .;
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    __init_array_end = .;
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*)))
    KEEP(*(.fini_array))
    __fini_array_end = .;
  } >flash

  .data : ALIGN(8) {
    __data_start = .;
    *(.ramfunc .ramfunc.*)
    *(.data .data.*)
    __data_end = .;
  } >ram AT>flash
  __data_source = LOADADDR(.data);

  .bss (NOLOAD) : {
    __bss_start = .;
    *(.bss .bss.* COMMON)
    __bss_end = .;
  } >ram AT>ram

  end = ALIGN(8);
  __stack = ORIGIN(ram) + LENGTH(ram);

  /DISCARD/ : { *(.eh_frame) }
}
