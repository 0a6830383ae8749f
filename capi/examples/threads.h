/* Runs a layer on four threads, which stop together when VTCM is wanted. QEMU has one, which takes each share in turn. */
#ifndef THREADS_H
#define THREADS_H

/* A thread has one hardware engine, and a worker may run on the main one. */
#define MAIN_ENGINE VTCM_ENGINE_SOFTWARE
#include "platform.h"

enum { THREADS = 4 };

typedef struct {
    vtcm_pool *pool;
    vtcm_pipeline layer;
    vtcm_prepared prepared;
    vtcm_kernel kernel;
    vtcm_status status;
    uint8_t dma_storage[VTCM_DMA_STORAGE(DESCRIPTORS)];
} worker;

static void *work(void *argument) {
    worker *self = argument;
    vtcm_dma *dma;
    if ((self->status = vtcm_dma_init(self->pool, VTCM_ENGINE_HARDWARE, DESCRIPTORS, self->dma_storage, sizeof self->dma_storage, &dma))) return NULL;
    const vtcm_status ran = vtcm_pipeline_repeat(dma, &self->prepared, &self->layer, self->kernel, NULL), ended = vtcm_dma_destroy(dma);
    return self->status = ran ? ran : ended, NULL;
}

/* `layer` has its tiles. The first call prepares it, and later ones give the same layer other memory and tables. */
static vtcm_status run_on_threads(vtcm_pool *pool, const vtcm_pipeline *layer, vtcm_kernel kernel) {
    static worker workers[THREADS];
    for (uint16_t i = 0; i < THREADS; i++) {
        worker *it = &workers[i];
        it->layer = *layer, it->kernel = kernel, it->status = VTCM_ERROR_PAUSED;
        it->layer.share = i, it->layer.shares = THREADS, it->layer.flags |= VTCM_RUN_PAUSE;
        if (!it->pool) TRY(vtcm_pipeline_prepare(it->pool = pool, &it->layer, &it->prepared));
    }
    for (;;) {
        void *paused[THREADS];
        size_t count = 0;
        for (size_t i = 0; i < THREADS; i++) {
            if (workers[i].status == VTCM_ERROR_PAUSED) paused[count++] = &workers[i];
            else TRY(workers[i].status);
        }
        if (!count) return VTCM_OK;
        TRY(vtcm_lease_yield_if_wanted(pool, NULL, VTCM_CONTENTS_SAVED));
        run_together(work, paused, count);
    }
}

#endif
