MEMORY {
  ITCM : ORIGIN = 0x10000000, LENGTH = 512K
  DTCM : ORIGIN = 0x30000000, LENGTH = 512K
  SRAM : ORIGIN = 0x31000000, LENGTH = 2M
  DDR : ORIGIN = 0x70000000, LENGTH = 256M
}

ENTRY(board_reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > ITCM
  .ARM.exidx : { *(.ARM.exidx*) } > ITCM
  .init_array : { __init_array_start = .; KEEP(*(SORT(.init_array*))) __init_array_end = .; } > ITCM

  /* The NPU reads the commands and the weights, so constants are not in a TCM. */
  .rodata : { *(.rodata*) } > DDR
  .sram (NOLOAD) : { *(.bss.sram) } > SRAM

  .data : { *(.data*) } > DTCM
  .bss : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > DTCM
  end = ALIGN(8); /* The heap starts here. */
  stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
}
