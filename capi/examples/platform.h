/* What differs between the host's simulator and Hexagon under QEMU, which has no C library. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include "vtcm.h"

#define TRY(call) do { vtcm_status status = (call); if (status) return status; } while (0)

enum { MOST_VTCM = 32 * 1024, MOST_BUFFERS = 2, DESCRIPTORS = 16 };

#ifdef __hexagon__
long write(int file, const void *bytes, size_t size);

static void print_line(const char *text) {
    while (*text) write(1, text++, 1);
    write(1, "\n", 1);
}

/* Nothing else wants this VTCM. Where something does, set `provider` and `heap` instead. */
static vtcm_status make_pool(void *storage, size_t size, vtcm_pool_config config, vtcm_pool **pool) {
    static uint8_t vtcm[MOST_VTCM] __attribute__((section("scratchpad"), aligned(2048)));
    config.base = vtcm;
    return vtcm_pool_init(storage, size, &config, pool);
}
#else
#include <stdio.h>

static void print_line(const char *text) { puts(text); }

/* The simulator asks for its VTCM back at random. Set VTCM_SEED to change when. */
static vtcm_status make_pool(void *storage, size_t size, vtcm_pool_config config, vtcm_pool **pool) {
    const vtcm_sim_config sim = {.seed = 1, .preemption_odds = 10};
    return vtcm_sim_pool_init(storage, size, &config, &sim, pool);
}
#endif

/* Calls `work` with a pool of `vtcm_bytes` and its DMA object. Prints any error. */
static vtcm_status with_vtcm(size_t vtcm_bytes, vtcm_status (*work)(vtcm_pool *, vtcm_dma *)) {
    static uint8_t pool_storage[VTCM_POOL_STORAGE(MOST_BUFFERS, 0)];
    static uint8_t dma_storage[VTCM_DMA_STORAGE(DESCRIPTORS)];
    const vtcm_pool_config config = {.size = vtcm_bytes, .max_buffers = MOST_BUFFERS};
    vtcm_pool *pool;
    vtcm_dma *dma;
    vtcm_status result = vtcm_bytes <= MOST_VTCM
        ? make_pool(pool_storage, sizeof pool_storage, config, &pool) : VTCM_ERROR_EXHAUSTED;
    if (result) return print_line(vtcm_status_text(result)), result;

    result = vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, DESCRIPTORS, dma_storage, sizeof dma_storage, &dma);
    if (!result) result = work(pool, dma);
    if (!result) result = vtcm_dma_destroy(dma);
    if (result) {
        char text[200];
        vtcm_last_error(pool, text, sizeof text);
        return print_line(text), result;
    }
    return vtcm_pool_destroy(pool); /* Fails if the simulator saw a mistake. */
}

/* Stands in for images and trained weights. */
static void fill_randomly(int8_t *values, size_t count) {
    static uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        values[i] = (int8_t)((int)(state >> 24) - 128);
    }
}

static int8_t saturate(int32_t value) {
    return (int8_t)(value < -128 ? -128 : value > 127 ? 127 : value);
}

#endif
