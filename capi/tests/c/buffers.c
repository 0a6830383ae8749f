/* Pools, handles and copies. */
#include "check.h"

static uint8_t in[8192], out[8192];

static void copies_fill_the_leading_segments(void) {
    vtcm_pool *pool = test_pool(0);
    vtcm_buffer rows = test_buffer(pool, 2, 4, VTCM_SCOPE_VTCM), flat = test_buffer(pool, 1, 8, VTCM_SCOPE_DDR);
    void *table[3] = {0}, *second;
    vtcm_info info;
    char text[200];

    OK(vtcm_fill(pool, rows, 0, 9, 8));
    OK(vtcm_write(pool, rows, 0, in, 6));
    FAILS(BOUNDS, vtcm_write(pool, rows, 0, in, 9));
    OK(vtcm_last_error(pool, text, sizeof text));
    CHECK(!memcmp(text, "9 B at offset 0 do not fit in 8 B", 34));
    OK(vtcm_last_error(pool, text, 4));
    CHECK(!memcmp(text, "9 B", 4) && !memcmp(vtcm_status_text(VTCM_ERROR_BOUNDS), "out of bounds", 14));
    CHECK(!memcmp(vtcm_status_text(-1), "unknown status", 15));

    FAILS(BOUNDS, vtcm_pointer_table(pool, rows, table, 1));
    OK(vtcm_pointer_table(pool, rows, table, 3));
    CHECK(!memcmp(table[0], "\0\1\2\3", 4) && !memcmp(table[1], "\4\5\11\11", 4) && !table[2]);
    OK(vtcm_segment(pool, rows, 1, &second));
    CHECK(second == table[1]);
    FAILS(BOUNDS, vtcm_segment(pool, rows, 2, &second));
    FAILS(BOUNDS, vtcm_segment(pool, rows, SIZE_MAX, &second));

    OK(vtcm_copy(pool, flat, 1, rows, 2, 5));
    OK(vtcm_copy(pool, flat, 6, flat, 1, 2));
    FAILS(OVERLAP, vtcm_copy(pool, flat, 2, flat, 1, 2));
    FAILS(BOUNDS, vtcm_copy(pool, flat, SIZE_MAX, rows, 0, 2));
    FAILS(BOUNDS, vtcm_fill(pool, flat, 7, 1, 2));
    OK(vtcm_read(pool, flat, 0, out, 8));
    CHECK(!memcmp(out, "\0\2\3\4\5\11\2\3", 8));

    OK(vtcm_shrink(pool, rows, 3));
    OK(vtcm_buffer_info(pool, rows, &info));
    CHECK(info.capacity == 4 && info.segments == 1 && info.segment_size == 4 && info.scope == VTCM_SCOPE_VTCM);
    test_end(pool);
}

static void segments_scatter_where_a_flat_buffer_fails(void) {
    vtcm_pool *pool = test_pool(0);
    vtcm_layout layout = {.segments = 1, .segment_size = 32768, .align = 2048};
    vtcm_buffer quarters[4], buffer;
    vtcm_stats stats;

    for (int i = 0; i < 4; i++) quarters[i] = test_buffer(pool, 1, 16384, VTCM_SCOPE_VTCM);
    FAILS(EXHAUSTED, vtcm_alloc(pool, &layout, &buffer));
    OK(vtcm_free(pool, quarters[0]));
    OK(vtcm_free(pool, quarters[2]));
    FAILS(FRAGMENTED, vtcm_alloc(pool, &layout, &buffer));
    layout.segments = 16;
    layout.segment_size = 2048;
    OK(vtcm_alloc(pool, &layout, &buffer));
    OK(vtcm_write(pool, buffer, 12000, in, sizeof in));
    OK(vtcm_read(pool, buffer, 12000, out, sizeof out));
    CHECK(!memcmp(in, out, sizeof in));
    OK(vtcm_pool_stats(pool, &stats));
    CHECK(stats.used == 65536 && stats.free == 0 && stats.failures == 2 && stats.buffers == 3);
    test_end(pool);
}

static void bad_handles_are_errors(void) {
    vtcm_pool *pool = test_pool(0), *other = test_pool(1);
    vtcm_buffer stale = test_buffer(pool, 1, 8, VTCM_SCOPE_VTCM), live;
    vtcm_buffer foreign = test_buffer(other, 1, 8, VTCM_SCOPE_VTCM);

    OK(vtcm_free(pool, stale));
    live = test_buffer(pool, 1, 8, VTCM_SCOPE_DDR);
    const vtcm_buffer bad[] = {0, 1, stale, foreign, live + 1, UINT64_MAX};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        FAILS(HANDLE, vtcm_free(pool, bad[i]));
        FAILS(HANDLE, vtcm_write(pool, bad[i], 0, in, 1));
        FAILS(HANDLE, vtcm_copy(pool, live, 0, bad[i], 0, 1));
    }
    FAILS(HANDLE, vtcm_free(NULL, live));
    FAILS(HANDLE, vtcm_free((vtcm_pool *)(void *)in, live));
    FAILS(ARGUMENT, vtcm_write(pool, live, 0, NULL, 1));
    OK(vtcm_write(pool, live, 0, NULL, 0));
    FAILS(ARGUMENT, vtcm_alloc(pool, NULL, &stale));

    test_end(pool);
    FAILS(HANDLE, vtcm_free(pool, live));
    FAILS(HANDLE, vtcm_pool_destroy(pool));
    CHECK(test_pool(0) == pool);
    test_buffer(pool, 1, 8, VTCM_SCOPE_VTCM);
    FAILS(HANDLE, vtcm_free(pool, live));
    test_end(pool);
    test_end(other);
}

static void bad_requests_change_nothing(void) {
    static uint8_t storage[POOL_STORAGE];
    vtcm_pool_config config = test_config();
    vtcm_layout layout = {.segments = 1, .segment_size = 8};
    vtcm_pool *pool;
    vtcm_buffer buffer;
    uint32_t scope;

    FAILS(ARGUMENT, vtcm_pool_init(storage, sizeof storage, &config, &pool));
    config.base = out;
    config.size = sizeof out;
    FAILS(STORAGE, vtcm_pool_init(storage, 100, &config, &pool));
    config.heap.alloc = NULL;
    FAILS(ARGUMENT, vtcm_pool_init(storage, sizeof storage, &config, &pool));
    config.heap.free = NULL;
    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));

    FAILS(ARGUMENT, vtcm_parse_scope("invalid", &scope));
    OK(vtcm_parse_scope(NULL, &layout.scope));
    FAILS(HEAP, vtcm_alloc(pool, &layout, &buffer));
    OK(vtcm_parse_scope("global.vtcm", &layout.scope));
    layout.align = 3;
    FAILS(ARGUMENT, vtcm_alloc(pool, &layout, &buffer));
    layout.align = 0;
    for (int i = 0; i < 8; i++) OK(vtcm_alloc(pool, &layout, &buffer));
    FAILS(STORAGE, vtcm_alloc(pool, &layout, &buffer));
    OK(vtcm_free(pool, buffer));
    OK(vtcm_alloc(pool, &layout, &buffer));
    test_end(pool);
}

void test_buffers(void) {
    count_up(in, sizeof in);
    copies_fill_the_leading_segments();
    segments_scatter_where_a_flat_buffer_fails();
    bad_handles_are_errors();
    bad_requests_change_nothing();
}
