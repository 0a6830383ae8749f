/* What differs between the host's simulator and Hexagon under QEMU, which has no C library. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include "vtcm.h"

#define TRY(call) do { vtcm_status status = (call); if (status) return status; } while (0)

#ifndef MAIN_ENGINE
#define MAIN_ENGINE VTCM_ENGINE_HARDWARE
#endif

enum { MOST_VTCM = 64 * 1024, MOST_BUFFERS = 6, DESCRIPTORS = 16 };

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

static inline void run_together(void *(*work)(void *), void **arguments, size_t count) {
    for (size_t i = 0; i < count; i++) work(arguments[i]);
}
#else
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void print_line(const char *text) { puts(text); }

static void lock(void *mutex) { pthread_mutex_lock(mutex); }
static void unlock(void *mutex) { pthread_mutex_unlock(mutex); }

/* Calls `work` with each of up to eight `arguments`, on a thread of its own. */
static inline void run_together(void *(*work)(void *), void **arguments, size_t count) {
    pthread_t threads[8];
    pthread_attr_t small;
    if (pthread_attr_init(&small)) abort();
    /* As on a DSP. A host whose minimum is larger refuses, and keeps its default. */
    pthread_attr_setstacksize(&small, 16 * 1024);
    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&threads[i], &small, work, arguments[i])) abort();
    }
    pthread_attr_destroy(&small);
    while (count) pthread_join(threads[--count], NULL);
}

#ifndef PREEMPTION_ODDS
#define PREEMPTION_ODDS 10
#endif

/* The simulator asks for its VTCM back at random. Set VTCM_SEED to change when. */
static vtcm_status make_pool(void *storage, size_t size, vtcm_pool_config config, vtcm_pool **pool) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    const vtcm_sim_config sim = {.seed = 1, .preemption_odds = PREEMPTION_ODDS};
    config.lock = (vtcm_lock){lock, unlock, &mutex};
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

    result = vtcm_dma_init(pool, MAIN_ENGINE, DESCRIPTORS, dma_storage, sizeof dma_storage, &dma);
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
static inline void fill_randomly(int8_t *values, size_t count) {
    static uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        values[i] = (int8_t)((int)(state >> 24) - 128);
    }
}

static inline int8_t saturate(int32_t value) {
    return (int8_t)(value < -128 ? -128 : value > 127 ? 127 : value);
}

#endif
