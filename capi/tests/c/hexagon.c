/* Start-up and a tiny C library for qemu-hexagon. libvtcm.a must link beside these names. */
#include <stddef.h>

int main(void);

static long system_call(long number, long first, long second, long third) {
    register long r0 __asm__("r0") = first, r1 __asm__("r1") = second, r2 __asm__("r2") = third;
    register long r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
    return r0;
}

long write(int file, const void *bytes, size_t size) { return system_call(64, file, (long)bytes, (long)size); }
void _exit(int status) { system_call(94, status, 0, 0); }

/* Every program runs on the 16 KiB stack of a DSP thread, above a page that faults. */
enum { PAGE = 64 * 1024, STACK = 16 * 1024, MPROTECT = 226 };
static char guard_and_stack[PAGE + STACK] __attribute__((aligned(PAGE)));

static void run_main(void) { _exit(main()); }

void _start(void) {
    if (system_call(MPROTECT, (long)guard_and_stack, PAGE, 0)) _exit(3);
    __asm__ volatile("r29 = %0\n callr %1" : : "r"(guard_and_stack + PAGE + STACK), "r"(run_main) : "memory");
}

void *memset(void *to, int byte, size_t size) {
    while (size) ((char *)to)[--size] = (char)byte;
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    const unsigned char *a = left, *b = right;
    for (size_t i = 0; i < size; i++) {
        if (a[i] != b[i]) return a[i] - b[i];
    }
    return 0;
}

/* clang calls this for some struct copies. */
void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t size) {
    return memcpy(to, from, size);
}

/* Hexagon has no instruction to divide. */
unsigned __hexagon_udivsi3(unsigned dividend, unsigned divisor) {
    unsigned quotient = 0;
    for (int bit = 31; bit >= 0; bit--) {
        if (dividend >> bit >= divisor) dividend -= divisor << bit, quotient += 1u << bit;
    }
    return quotient;
}

static unsigned magnitude(int value) { return value < 0 ? 0u - (unsigned)value : (unsigned)value; }

int __hexagon_divsi3(int dividend, int divisor) {
    const unsigned quotient = __hexagon_udivsi3(magnitude(dividend), magnitude(divisor));
    return (int)((dividend < 0) == (divisor < 0) ? quotient : 0u - quotient);
}

unsigned __hexagon_umodsi3(unsigned dividend, unsigned divisor) { return dividend - __hexagon_udivsi3(dividend, divisor) * divisor; }
int __hexagon_modsi3(int dividend, int divisor) { return dividend - __hexagon_divsi3(dividend, divisor) * divisor; }
