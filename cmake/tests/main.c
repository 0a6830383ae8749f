/* Passes a byte through VTCM, and exits with it. */
#include "vtcm.h"

#if defined(VTCM_NO_SIMULATOR) == __STDC_HOSTED__
#error The host, and only the host, has the simulator.
#endif

static uint8_t storage[VTCM_POOL_STORAGE(1, 1)];

static vtcm_status open_pool(vtcm_pool **pool) {
#ifdef VTCM_NO_SIMULATOR
    static uint8_t region[4096] __attribute__((aligned(2048)));
    static const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = 1};
    return vtcm_pool_init(storage, sizeof storage, &config, pool);
#else
    static const vtcm_pool_config config = {.size = 4096, .max_buffers = 1};
    static const vtcm_sim_config sim = {.seed = 1};
    return vtcm_sim_pool_init(storage, sizeof storage, &config, &sim, pool);
#endif
}

int main(void) {
    static const vtcm_layout layout = {.segments = 1, .segment_size = 2048};
    static const uint8_t in[1000] = {[999] = 42};
    static uint8_t out[sizeof in];
    vtcm_pool *pool;
    vtcm_buffer buffer;
    if (open_pool(&pool) || vtcm_alloc(pool, &layout, &buffer)) return 1;
    if (vtcm_write(pool, buffer, 0, in, sizeof in) || vtcm_read(pool, buffer, 0, out, sizeof out)) return 2;
    return vtcm_free(pool, buffer) || vtcm_pool_destroy(pool) ? 3 : out[999];
}
