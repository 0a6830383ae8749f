// Runs PREFETCH with r1 at OFFSET in a page that has no neighbour. It exits with 0 if that
// took one packet and left v0 and the rest of the packet alone.
    .text
    .globl _start
_start:
    r1 = ##page + OFFSET
    r3:2 = combine(#-1, #-1)
    v0 = vsplat(r2)
    r4 = #0
    .word 0x6a14c000 // r0 = QEMU's packet counter
    r7 = r0
    { PREFETCH; r4 = add(r4, #1) }
    .word 0x6a14c000
    r8 = sub(r0, r7)

    .word 0x6a14c000
    r7 = r0
    r4 = add(r4, #-1)
    .word 0x6a14c000
    r0 = sub(r0, r7)

    r0 = sub(r0, r8)
    r5 = vextract(v0, r4)
    r0 |= xor(r5, r2)
    r0 = or(r0, r4)
    p0 = cmp.eq(r0, #0)
    r0 = mux(p0, #0, #3)
    r6 = #94 // exit_group
    trap0(#1)

    .section alone, "aw"
page:
    .space 65536
