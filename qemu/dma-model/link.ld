/* The model, as the runner adds it to an image. The runner defines the upper-case symbols. */
ENTRY(stub_code)

PHDRS
{
  code PT_LOAD FLAGS(5);
  data PT_LOAD FLAGS(6);
}

SECTIONS
{
  .text CODE_START : {
    /* The fields of `Settings`, in src/image.rs. */
    SETTINGS = .;
    LONG(SEED) LONG(CORE) LONG(VTCM_BASE) LONG(VTCM_SIZE)
    *(.text .text.* .rodata .rodata.*)
  } :code
  ASSERT(. <= CODE_END, "the DMA model's code has outgrown its room")

  /* QEMU is slow to write to a page that holds code. */
  .data DATA_START : {
    *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*)
    . = ALIGN(8) + 32K;
    stack_top = .;
  } :data
  ASSERT(. <= DATA_END, "the DMA model's data has outgrown its room")

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}
