/* What only the host has: threads, and the simulator. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static uint8_t storage[POOL_STORAGE];
static vtcm_pool *pool;
static vtcm_buffer shared;

static void lock(void *mutex) { pthread_mutex_lock(mutex); }
static void unlock(void *mutex) { pthread_mutex_unlock(mutex); }

void run_on_other_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

/* Works in a buffer of its own, and in its own quarter of the shared one. */
static void *work(void *index) {
    const size_t quarter = *(size_t *)index;
    uint8_t expected[300], found[300];
    for (int round = 0; round < 2000; round++) {
        vtcm_buffer own = test_buffer(pool, 3, 100, VTCM_SCOPE_VTCM);
        memset(expected, round * 4 + (int)quarter, sizeof expected);
        OK(vtcm_write(pool, own, 0, expected, 300));
        OK(vtcm_copy(pool, shared, quarter * 300, own, 0, 300));
        OK(vtcm_free(pool, own));
        OK(vtcm_read(pool, shared, quarter * 300, found, 300));
        CHECK(!memcmp(expected, found, 300));
    }
    return NULL;
}

static void threads_share_a_pool_and_a_buffer(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static uint8_t region[8192];
    const vtcm_pool_config config = {
        .base = region, .size = sizeof region, .max_buffers = 8, .max_blocks = 16, .lock = {lock, unlock, &mutex},
    };
    size_t indices[] = {0, 1, 2, 3};
    pthread_t threads[4];

    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    shared = test_buffer(pool, 1, 1200, VTCM_SCOPE_VTCM);
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work, &indices[i]) == 0);
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    test_end(pool);
}

static void the_simulator_catches_mistakes(void) {
    static uint8_t dma_storage[VTCM_DMA_STORAGE(4)], bytes[100];
    const vtcm_pool_config config = {.size = 256 * 1024, .max_buffers = 8};
    const vtcm_sim_config sim = {.seed = 5};
    const vtcm_span source = {.data = bytes, .size = sizeof bytes};
    vtcm_dma *dma;
    void *data;
    uint32_t wanted;
    char text[400];

    OK(vtcm_sim_pool_init(storage, sizeof storage, &config, &sim, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    const vtcm_span tile = {.buffer = test_buffer(pool, 1, 100, VTCM_SCOPE_VTCM)};
    OK(vtcm_segment(pool, tile.buffer, 0, &data));
    OK(vtcm_dma_copy(dma, 0, &tile, &source, 100, 0));
    OK(vtcm_dma_wait(dma, 0, 0));
    ((uint8_t *)data)[99] = 1;
    OK(vtcm_sim_check(pool, text, sizeof text));

    OK(vtcm_dma_copy(dma, 0, &tile, &source, 100, 0));
    OK(vtcm_read(pool, tile.buffer, 0, text, 1));
    FAILS(MISTAKE, vtcm_sim_check(pool, text, sizeof text));
    CHECK(strstr(text, "missing wait") && strstr(text, "VTCM_SEED=5"));
    OK(vtcm_dma_destroy(dma));

    ((uint8_t *)data)[100] ^= 0xFF;
    FAILS(MISTAKE, vtcm_sim_check(pool, text, sizeof text));
    OK(vtcm_sim_request_release(pool));
    OK(vtcm_lease_wanted(pool, &wanted));
    CHECK(wanted);
    /* The tile was never freed. */
    FAILS(MISTAKE, vtcm_pool_destroy(pool));
    FAILS(HANDLE, vtcm_pool_destroy(pool));
}

static vtcm_status add_one(void *context, const vtcm_step *step) {
    for (size_t i = 0; i < step->count[0]; i++) ((uint8_t *)step->tiles[0].data)[i]++;
    return (void)context, VTCM_OK;
}

static void a_caller_who_manages_the_cache_is_held_to_it(void) {
    static uint8_t dma_storage[VTCM_DMA_STORAGE(4)], bytes[1024] __attribute__((aligned(128)));
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 2};
    const vtcm_span ddr = {.data = bytes, .size = sizeof bytes};
    const vtcm_operand updated = {.span = ddr, .flags = VTCM_UPDATE, .axes = {{.extent = 1024, .along = VTCM_LOOP(0)}}};
    vtcm_pipeline layer = {.loops = {{.extent = 1024, .tile = 256}}, .operands = &updated, .operand_count = 1, .flags = VTCM_DMA_NO_MAINTENANCE};
    vtcm_counts counts;
    vtcm_dma *dma;
    char text[400];

    OK(vtcm_sim_pool_init(storage, sizeof storage, &config, &(vtcm_sim_config){0}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    const vtcm_span tile = {.buffer = test_buffer(pool, 1, 1024, VTCM_SCOPE_VTCM)};
    OK(vtcm_fill(pool, tile.buffer, 0, 7, 1024));
    OK(vtcm_sim_flush(pool, &ddr, 1024));
    OK(vtcm_dma_copy(dma, 0, &ddr, &tile, 1024, VTCM_DMA_NO_MAINTENANCE));
    OK(vtcm_pipeline_run(dma, &layer, add_one, NULL));
    CHECK(bytes[1023] != 8);
    OK(vtcm_sim_note_kernel(pool, 0));
    OK(vtcm_sim_counts(pool, &counts));
    CHECK(counts.ddr_read == 1024 && counts.ddr_written == 2048 && counts.descriptors == 9 && counts.kernels == 5);
    /* The copy, the first load and the last store. */
    CHECK(counts.waited == 1024 + 256 + 256);
    FAILS(ARGUMENT, vtcm_sim_counts(pool, NULL));
    OK(vtcm_dma_invalidate(dma, &ddr, 512));
    OK(vtcm_sim_flush(pool, &(vtcm_span){.data = bytes + 512, .size = 512}, 512));
    CHECK(bytes[0] == 8 && bytes[1023] == 8);
    OK(vtcm_sim_check(pool, text, sizeof text));

    bytes[5] = 1;
    OK(vtcm_dma_copy(dma, 0, &tile, &ddr, 1024, VTCM_DMA_NO_MAINTENANCE));
    OK(vtcm_dma_destroy(dma));
    FAILS(MISTAKE, vtcm_sim_check(pool, text, sizeof text));
    OK(vtcm_free(pool, tile.buffer));
    OK(vtcm_pool_destroy(pool));
}

static void storage_is_sized_for_the_default_blocks(void) {
    static uint8_t large[VTCM_POOL_STORAGE(2000, 0)], region[8192];
    const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = 2000};
    OK(vtcm_pool_init(large, sizeof large, &config, &pool));
    test_end(pool);
}

static void the_simulator_runs_out_of_blocks_as_a_device_does(void) {
    static uint8_t region[8192];
    const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = 8, .max_blocks = 1};
    const vtcm_sim_config sim = {0};
    const vtcm_layout layout = {.segments = 1, .segment_size = 128};
    vtcm_buffer first, second;

    for (int is_simulated = 0; is_simulated < 2; is_simulated++) {
        OK(is_simulated ? vtcm_sim_pool_init(storage, sizeof storage, &config, &sim, &pool)
                        : vtcm_pool_init(storage, sizeof storage, &config, &pool));
        OK(vtcm_alloc(pool, &layout, &first));
        FAILS(STORAGE, vtcm_alloc(pool, &layout, &second));
        OK(vtcm_free(pool, first));
        OK(vtcm_pool_destroy(pool));
    }
}

static void scattered_segments_are_out_of_order(void) {
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 1};
    void *table[2];
    OK(vtcm_sim_pool_init(storage, sizeof storage, &config, &(vtcm_sim_config){0}, &pool));
    OK(vtcm_sim_scatter_segments(pool));
    const vtcm_buffer pair = test_buffer(pool, 2, 128, VTCM_SCOPE_VTCM);
    OK(vtcm_pointer_table(pool, pair, table, 2));
    CHECK((uint8_t *)table[1] + 128 == table[0]);
    OK(vtcm_free(pool, pair));
    OK(vtcm_pool_destroy(pool));
}

static void a_plan_poisons_only_what_it_is_told_is_dead(void) {
    static uint8_t plan_storage[VTCM_PLAN_STORAGE(2, 0)];
    const vtcm_place places[] = {{.upper = 1, .size = 128}, {.lower = 1, .upper = 2, .size = 128, .offset = 128}};
    const vtcm_tables tables = {.stays = places, .stay_count = 2};
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 1};
    vtcm_span input, later;
    vtcm_plan *plan;
    char text[400];

    OK(vtcm_sim_pool_init(storage, sizeof storage, &config, &(vtcm_sim_config){0}, &pool));
    const vtcm_span arena = {.buffer = test_buffer(pool, 1, 256, VTCM_SCOPE_VTCM)};
    OK(vtcm_plan_init(pool, &tables, &arena, NULL, plan_storage, sizeof plan_storage, &plan));
    OK(vtcm_plan_at(pool, plan, 0));
    OK(vtcm_plan_tensor(pool, plan, 0, 0, &input));
    memset(input.data, 7, input.size);
    OK(vtcm_plan_tensor(pool, plan, 1, 1, &later));
    OK(vtcm_read(pool, arena.buffer, 0, text, 128));
    CHECK(text[0] == 7 && !memcmp(text, text + 1, 127));
    OK(vtcm_sim_check(pool, text, sizeof text));

    OK(vtcm_plan_at(pool, plan, 1));
    OK(vtcm_read(pool, arena.buffer, 0, text, 128));
    FAILS(MISTAKE, vtcm_sim_check(pool, text, sizeof text));
    OK(vtcm_free(pool, arena.buffer));
    OK(vtcm_pool_destroy(pool));
}

/* Flat, padded and scattered buffers come and go, and a table of owners says where each granule is. */
static void every_address_is_found(void) {
    enum { BUFFERS = 300, GRANULES = 2048 };
    static uint8_t large[VTCM_POOL_STORAGE(BUFFERS, GRANULES)], region[GRANULES][128] IN_VTCM;
    static struct { vtcm_buffer buffer; size_t offset; } owners[GRANULES];
    static vtcm_buffer live[BUFFERS];
    const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = BUFFERS, .max_blocks = GRANULES};
    uint32_t random = 1;
    OK(vtcm_pool_init(large, sizeof large, &config, &pool));
    for (int round = 0; round < 20000; round++) {
        vtcm_buffer *buffer = &live[(random = random * 1664525 + 1013904223) / 65536 % BUFFERS], found;
        const vtcm_layout layout = {.segments = 1 + random / 16 % 3, .segment_size = random / 256 % 2 ? 128 : 100};
        void *table[64];
        vtcm_info info;
        size_t offset, granule = random / 1024 % GRANULES;
        for (int i = 0; i < GRANULES; i++) owners[i].buffer *= owners[i].buffer != *buffer;
        if (!*buffer) OK(vtcm_alloc(pool, &layout, buffer));
        else if (random / 4096 % 3 == 0) OK(vtcm_grow(pool, *buffer, 1));
        else OK(vtcm_free(pool, *buffer)), *buffer = 0;
        if (*buffer) OK(vtcm_buffer_info(pool, *buffer, &info)), OK(vtcm_pointer_table(pool, *buffer, table, 64));
        for (size_t i = 0; *buffer && i < info.segments; i++) {
            const size_t at = (size_t)((uint8_t *)table[i] - region[0]) / 128;
            owners[at].buffer = *buffer, owners[at].offset = i * info.segment_size + 99;
        }
        for (int search = 0; search < round % 7 / 4 * 20; search++, granule = (granule + 101) % GRANULES) {
            const vtcm_status status = vtcm_locate(pool, &region[granule][99], &found, &offset);
            CHECK(status == (owners[granule].buffer ? VTCM_OK : VTCM_ERROR_HANDLE));
            CHECK(status != VTCM_OK || (found == owners[granule].buffer && offset == owners[granule].offset));
        }
    }
    OK(vtcm_pool_destroy(pool));
}

/* Gives the status of making a simulated pool with `name` set to `value`. */
static vtcm_status init_with(const char *name, const char *value) {
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 1};
    char *before = getenv(name) ? strdup(getenv(name)) : NULL;
    CHECK(setenv(name, value, 1) == 0);
    const vtcm_status status = vtcm_sim_pool_init(storage, sizeof storage, &config, &(vtcm_sim_config){0}, &pool);
    CHECK((before ? setenv(name, before, 1) : unsetenv(name)) == 0);
    free(before);
    return status;
}

static void a_bad_setting_is_an_error(void) {
    FAILS(ARGUMENT, init_with("VTCM_SEED", "seven"));
    /* A process opens one timeline, so these need a run that has none. */
    CHECK(!getenv("VTCM_TIMELINE"));
    FAILS(ARGUMENT, init_with("VTCM_TIMELINE", "."));
    CHECK(setenv("VTCM_TIMELINE", "/dev/null", 1) == 0);
    FAILS(ARGUMENT, init_with("VTCM_TIMING", "dma=0"));
    CHECK(unsetenv("VTCM_TIMELINE") == 0);
}

void test_host(void) {
    a_bad_setting_is_an_error();
    a_caller_who_manages_the_cache_is_held_to_it();
    a_plan_poisons_only_what_it_is_told_is_dead();
    every_address_is_found();
    the_simulator_runs_out_of_blocks_as_a_device_does();
    storage_is_sized_for_the_default_blocks();
    threads_share_a_pool_and_a_buffer();
    scattered_segments_are_out_of_order();
    if (!IS_CHECKED) the_simulator_catches_mistakes();
}
