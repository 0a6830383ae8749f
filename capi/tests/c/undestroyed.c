/* Reads VTCM that nothing wrote, and exits without asking the simulator or destroying its pool. */
#include "vtcm.h"

int main(void) {
    static uint8_t storage[VTCM_POOL_STORAGE(1, 0)], bytes[128];
    const vtcm_pool_config config = {.size = 4096, .max_buffers = 1};
    vtcm_pool *pool;
    vtcm_buffer buffer;
    return vtcm_sim_pool_init(storage, sizeof storage, &config, &(vtcm_sim_config){0}, &pool) ||
           vtcm_alloc(pool, &(vtcm_layout){.segments = 1, .segment_size = sizeof bytes}, &buffer) ||
           vtcm_read(pool, buffer, 0, bytes, sizeof bytes);
}
