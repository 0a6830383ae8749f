/* A bare ring that starts on a dummy tail. Its argument names a mistake to make, if any. */
#include <stdint.h>

enum { TILES = 32, TILE = 256, DST_BYPASS = 1 << 28, ORDERED = 1 << 30 };

typedef struct __attribute__((aligned(16))) {
    volatile uint32_t next, flags, src, dst;
} descriptor;

static descriptor dummy, ring[2 * TILES], *tail = &dummy;
static uint8_t in[TILES][TILE];
static volatile uint8_t out[TILES][TILE];
__attribute__((section("scratchpad"))) static uint8_t vtcm[TILES][TILE];
#ifdef HUGE
__attribute__((used)) static uint8_t heap[16 << 20];
#endif
static const char *mistake = "";

static int makes(const char *name) {
    const char *given = mistake;
    while (*name && *name == *given) name++, given++;
    return *name == *given;
}

static void system_call(long number, long first, const void *second, long third) {
    register long r0 __asm__("r0") = first, r1 __asm__("r1") = (long)second, r2 __asm__("r2") = third;
    register long r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}

static void push(descriptor *new, volatile void *dst, const void *src, uint32_t flags) {
    new->next = 0;
    new->flags = flags | TILE;
    new->src = (uint32_t)src;
    new->dst = (uint32_t)dst;
    __asm__ volatile("release(%0):at" : : "r"(makes("release-the-tail") ? tail : new) : "memory");
    __asm__ volatile("dmlink(%0, %1)" : : "r"(tail), "r"(new) : "memory");
    if (!makes("keep-the-tail")) tail = new;
}

/* Returns how many bytes came out wrong. */
static int round_trip(void) {
    uint32_t status;
    int wrong = 0;
    for (int tile = 0; tile < TILES; tile++) {
        for (int i = 0; i < TILE; i++) in[tile][i] = (uint8_t)(tile + i) | 1;
        push(&ring[2 * tile], vtcm[tile], in[tile], makes("bypass") ? DST_BYPASS : 0);
        push(&ring[2 * tile + 1], out[tile], vtcm[tile], makes("no-order") ? 0 : ORDERED);
    }
    if (!makes("no-wait")) __asm__ volatile("%0 = dmwait" : "=r"(status) : : "memory");
    for (int tile = 0; tile < TILES; tile++) {
        for (int i = 0; i < TILE; i++) wrong += out[tile][i] != in[tile][i];
    }
    return wrong;
}

/* The stack holds the count of arguments, and then their addresses. */
__asm__(".globl _start\n_start:\n r0 = r29\n jump start");

void start(const char **stack) {
    if (stack[2]) mistake = stack[2];
    while (makes("hang")) __asm__ volatile("");
    const int wrong = round_trip();
    if (!wrong) system_call(64, 1, "copied\n", 7);
    system_call(94, wrong ? 3 : 0, 0, 0);
}
