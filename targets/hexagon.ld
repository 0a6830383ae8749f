/* An image for qemu-hexagon, which loads it as a static Linux program. */
ENTRY(_start)

SECTIONS
{
  /* QEMU cannot map the first pages. */
  . = 0x100000;
  .text : { *(.text .text.*) }
  .rodata : ALIGN(0x10000) { *(.rodata .rodata.*) }
  registry : { KEEP(*(registry)) }
  .data : ALIGN(0x10000) { *(.data .data.* .sdata .sdata.*) }
  /* QEMU zeroes the whole of its first page. */
  .bss : ALIGN(0x10000) { *(.bss .bss.* .sbss .sbss.* COMMON) }

  .ddr (NOLOAD) : ALIGN(0x10000) { __ddr_start = .; . += 64M; __ddr_end = .; }

  /* Under QEMU, VTCM is ordinary memory. It is aligned to its size, as on a device. */
  .vtcm (NOLOAD) : ALIGN(8M) { __scratchpad_start = .; . += 8M; __scratchpad_end = .; }

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
