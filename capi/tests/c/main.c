/* Runs the C tests, and gives them their fixtures. */
#include "check.h"

long write(int file, const void *bytes, size_t size);
void _exit(int status);

static void print(const char *text) {
    while (*text) write(1, text++, 1);
}

void fail(const char *where) {
    print(where);
    _exit(1);
}

static int has_lock, is_locked, heap_blocks;
static size_t heap_used;
static uint8_t heap[256 * 1024] __attribute__((aligned(2048)));

static void lock(void *flag) { CHECK((*(int *)flag)++ == 0); }
static void unlock(void *flag) { CHECK((*(int *)flag)-- == 1); }

static void *heap_alloc(void *context, size_t size, size_t align) {
    size_t start = (heap_used + align - 1) & ~(align - 1);
    CHECK(!is_locked && context == heap);
    if (size > sizeof heap - start) return NULL;
    heap_used = start + size;
    heap_blocks++;
    return memset(heap + start, 0xAB, size);
}

static void heap_free(void *context, void *block, size_t size) {
    CHECK(!is_locked && context == heap && block && size);
    if (--heap_blocks == 0) heap_used = 0;
}

vtcm_pool_config test_config(void) {
    vtcm_pool_config config = {
        .max_buffers = 8,
        .max_blocks = 16,
        .heap = {heap_alloc, heap_free, heap},
    };
    if (has_lock) config.lock = (vtcm_lock){lock, unlock, &is_locked};
    return config;
}

vtcm_pool *test_pool(int which) {
    static uint8_t regions[2][64 * 1024] IN_VTCM;
    static uint8_t storage[2][POOL_STORAGE + 1];
    vtcm_pool_config config = test_config();
    vtcm_pool *pool;
    config.base = regions[which];
    config.size = sizeof regions[which];
    OK(vtcm_pool_init(storage[which] + 1, POOL_STORAGE, &config, &pool));
    return pool;
}

vtcm_buffer test_buffer(vtcm_pool *pool, size_t segments, size_t segment_size, uint32_t scope) {
    vtcm_layout layout = {.segments = segments, .segment_size = segment_size, .scope = scope, .flags = VTCM_ZEROED};
    vtcm_buffer buffer;
    OK(vtcm_alloc(pool, &layout, &buffer));
    return buffer;
}

void test_end(vtcm_pool *pool) {
    OK(vtcm_pool_check(pool));
    OK(vtcm_pool_destroy(pool));
    CHECK(heap_blocks == 0 && !is_locked);
}

void count_up(uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(i + i / 256);
}

#ifdef __hexagon__
/* QEMU gives this image one thread, so it acts as another by changing the thread pointer. */
static void set_thread(uint32_t pointer) { __asm__ volatile("ugp = %0" : : "r"(pointer) : "memory"); }

void run_on_other_thread(void *(*work)(void *), void *argument) { set_thread(0x2000), work(argument), set_thread(0x1000); }
#endif

int main(void) {
#ifdef __hexagon__
    set_thread(0x1000);
#endif
    test_provider();
    /* A pool with no lock has its own code. */
    for (has_lock = 0; has_lock < 2; has_lock++) {
        test_buffers();
        test_growth();
        test_transfers();
        test_tensors();
        test_leases();
        test_runs();
        test_owners();
        test_misuse();
        test_stack();
    }
#if __STDC_HOSTED__
    test_host();
    test_recovery();
    test_programs();
#endif
    print("all C checks hold\n");
    return 0;
}
