/* A shared object that uses the provider, the pool and one copy. It is only linked. */
#include "vtcm_hap.h"

int skel_load(const void *bytes, size_t size) {
    static uint8_t storage[VTCM_POOL_STORAGE(1, 1)];
    static vtcm_pool_config config = {.max_buffers = 1};
    static const vtcm_layout layout = {.segments = 1, .segment_size = 2048};
    static vtcm_hap hap;
    vtcm_pool *pool;
    vtcm_buffer buffer;
    return vtcm_hap_open(&hap, 0, 0, &config.provider) || vtcm_pool_init(storage, sizeof storage, &config, &pool) ||
           vtcm_alloc(pool, &layout, &buffer) || vtcm_write(pool, buffer, 0, bytes, size);
}
