// Gives every register a value of its own, runs DMA instructions, and exits with 3 if any changed.

#define GENERAL 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

.macro set_control name, value
    r0 = ##\value
    \name = r0
.endm

.macro expect register, value
    r0 = \register
    r1 = ##\value
    p0 = cmp.eq(r0, r1)
    if (!p0) jump changed
.endm

.macro each_control action
    \action c4, 0x12345678 // The predicates, which `expect` overwrites after this one.
    \action usr, 0x3
    \action sa0, 0x1110
    \action lc0, 0x2220
    \action sa1, 0x3330
    \action lc1, 0x4440
    \action m0, 0x5550
    \action m1, 0x6660
.endm

// Each register points at a descriptor of its own, so any can be an operand.
.macro set_general n
    r\n = ##descriptors + 16 * \n
.endm

    .text
    .globl _start
_start:
    each_control set_control
    .irp n, GENERAL
    set_general \n
    .endr

    release(r31):at
    dmstart(r31)
    release(r0):at
    dmlink(r31, r0)
    release(r29):at
    dmlink(r0, r29)
    r17 = dmwait
    memw(##status) = r17
    set_general 17

    .irp n, GENERAL
    memw(##saved + 4 * \n) = r\n
    .endr
    each_control expect
    .irp n, GENERAL
    expect memw(##saved + 4 * \n), descriptors + 16 * \n
    .endr
    expect memw(##status), 0
    .irp n, 0, 29, 31
    expect memw(##copies + 4 * \n), 0x600d
    .endr

    // A stub keeps r31 apart from the others.
    r31 = dmpoll
    expect r31, 0
    r0 = #0
    jump exit
changed:
    r0 = #3
exit:
    r6 = #94
    trap0(#1)

    .data
    .p2align 4
descriptors:
    .irp n, GENERAL
    .word 0, 4, original, copies + 4 * \n
    .endr
original: .word 0x600d
status: .word -1
copies: .space 128
saved: .space 128
