/* The MPS3 AN547 board, as QEMU models it. cortex-m-rt's link.x includes this as memory.x. */
MEMORY
{
  /* The vector table is in the instruction TCM at 0; code is in the larger SRAM at 16 MiB. */
  FLASH : ORIGIN = 0x00000000, LENGTH = 18M
  DTCM  : ORIGIN = 0x20000000, LENGTH = 512K
  RAM   : ORIGIN = 0x21000000, LENGTH = 2M
  DDR   : ORIGIN = 0x60000000, LENGTH = 64M
}

_stext = 0x01000000;

__scratchpad_start = ORIGIN(DTCM);
__scratchpad_end = ORIGIN(DTCM) + LENGTH(DTCM);
__ddr_start = ORIGIN(DDR);
__ddr_end = ORIGIN(DDR) + LENGTH(DDR);

SECTIONS
{
  registry : { KEEP(*(registry)) } > FLASH
} INSERT AFTER .rodata;
