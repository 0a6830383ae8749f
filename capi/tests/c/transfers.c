/* Conversion, croutons and DMA. */
#include "check.h"

static uint8_t in[16384], out[16384];

static void a_column_converts_to_halves(void) {
    vtcm_pool *pool = test_pool(0);
    float matrix[3][2] = {{0, 1.0f}, {0, -2.5f}, {0, 1e9f}};
    const uint16_t expected[] = {0x3C00, 0xC100, 0x7C00};
    vtcm_buffer buffer = test_buffer(pool, 2, 3, VTCM_SCOPE_VTCM);
    vtcm_tensor src = {
        .span = {.data = matrix, .size = sizeof matrix, .offset = sizeof(float)},
        .element = VTCM_F32, .rows = 1, .columns = 3, .stride = 2,
    };
    vtcm_tensor dst = {.span = {.buffer = buffer}, .element = VTCM_F16, .rows = 1, .columns = 3};

    OK(vtcm_convert(pool, &dst, &src));
    OK(vtcm_read(pool, buffer, 0, out, 6));
    CHECK(!memcmp(out, expected, 6));
    FAILS(OVERLAP, vtcm_convert(pool, &dst, &dst));
    dst.rows = 0;
    FAILS(ARGUMENT, vtcm_convert(pool, &dst, &src));
    dst.rows = SIZE_MAX;
    CHECK(vtcm_convert(pool, &dst, &src) != VTCM_OK);
    dst.element = 99;
    FAILS(ARGUMENT, vtcm_convert(pool, &dst, &src));
    test_end(pool);
}

static void a_short_row_fills_and_converts_to_its_end_and_no_further(void) {
    static const size_t lengths[] = {1, 127, 128, 129, 300, 2048, 2049};
    static int16_t shorts[2050];
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer buffer = test_buffer(pool, 1, 2050 * sizeof(float), VTCM_SCOPE_VTCM);
    memset(shorts, 0, sizeof shorts);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        const size_t count = lengths[i];
        vtcm_tensor floats = {.span = {.buffer = buffer, .offset = 4}, .element = VTCM_F32, .rows = 1, .columns = count};
        vtcm_tensor row = {.span = {.data = shorts, .size = 2 * count}, .element = VTCM_I16, .rows = 1, .columns = count};
        OK(vtcm_fill_tensor(pool, &row, -2.5));
        CHECK(shorts[0] == -2 && shorts[count - 1] == -2 && shorts[count] == 0);
        for (size_t j = 0; j < count; j++) shorts[j] = (int16_t)(j + i);
        OK(vtcm_convert(pool, &floats, &row) | vtcm_fill_tensor(pool, &row, 0) | vtcm_convert(pool, &row, &floats));
        for (size_t j = 0; j <= count; j++) CHECK(shorts[j] == (j < count ? (int16_t)(j + i) : 0));
        row.span.size--;
        FAILS(BOUNDS, vtcm_fill_tensor(pool, &row, 0));
        FAILS(BOUNDS, vtcm_convert(pool, &floats, &row));
        row.span = floats.span;
        FAILS(OVERLAP, vtcm_convert(pool, &floats, &row));
    }
    test_end(pool);
}

static void croutons_are_padded_and_unpack(void) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_croutons form = {.element = VTCM_U8, .nhwc = {1, 9, 3, 3}, .zero_point = 128};
    vtcm_span nhwc = {.data = in, .size = 81}, unpacked = {.data = out, .size = 81}, packed = {0};
    vtcm_layout layout;
    void *table[2];

    OK(vtcm_crouton_layout(&form, &layout));
    OK(vtcm_alloc(pool, &layout, &packed.buffer));
    OK(vtcm_pack(pool, &form, &packed, &nhwc));
    OK(vtcm_pointer_table(pool, packed.buffer, table, 2));
    CHECK(!memcmp(table[0], "\0\1\2\200", 4) && ((uint8_t *)table[1])[32] == 75);
    OK(vtcm_unpack(pool, &form, &unpacked, &packed));
    CHECK(!memcmp(in, out, 81));
    nhwc.size = 80;
    FAILS(BOUNDS, vtcm_pack(pool, &form, &packed, &nhwc));
    test_end(pool);
}

static void dma_keeps_its_buffers_in_place(uint32_t engine, uint32_t flags) {
    static uint8_t storage[VTCM_DMA_STORAGE(4)];
    vtcm_pool *pool = test_pool(0);
    vtcm_span source = {.data = in, .size = sizeof in}, result = {.data = out, .size = sizeof out};
    vtcm_span tiles = {.buffer = test_buffer(pool, 8, 2048, VTCM_SCOPE_VTCM)};
    vtcm_dma *dma;
    size_t in_flight;

    FAILS(STORAGE, vtcm_dma_init(pool, engine, 4000, storage, sizeof storage, &dma));
    OK(vtcm_dma_init(pool, engine, 4, storage, sizeof storage, &dma));
    memset(out, 0, sizeof out);
    OK(vtcm_dma_copy(dma, 0, &tiles, &source, 100, flags));
    FAILS(BUSY, vtcm_free(pool, tiles.buffer));
    FAILS(BUSY, vtcm_shrink(pool, tiles.buffer, 1));
    FAILS(BUSY, vtcm_pool_destroy(pool));
    FAILS(BOUNDS, vtcm_dma_copy(dma, 0, &tiles, &source, sizeof in + 1, flags));
    FAILS(ARGUMENT, vtcm_dma_copy(dma, 16, &tiles, &source, 1, flags));
    FAILS(HANDLE, vtcm_dma_wait((vtcm_dma *)(void *)pool, 0, 0));

    /* Far more requests than the ring holds. */
    for (size_t at = 0; at < sizeof in; at += 256) {
        vtcm_status status;
        source.offset = tiles.offset = result.offset = at;
        while ((status = vtcm_dma_copy(dma, 0, &tiles, &source, 256, flags | VTCM_DMA_NO_WAIT)) != VTCM_OK) {
            CHECK(status == VTCM_ERROR_RING_FULL);
        }
        OK(vtcm_dma_copy(dma, 1, &result, &tiles, 256, flags));
    }
    OK(vtcm_dma_wait(dma, 1, 0));
    OK(vtcm_dma_poll(dma, 0, &in_flight));
    CHECK(in_flight == 0 && !memcmp(in, out, sizeof in));

    const vtcm_tensor tile = {.span = {.data = in, .size = sizeof in, .offset = 5}, .rows = 2, .columns = 2, .pitch = 16};
    const vtcm_tensor dense = {.span = {.buffer = tiles.buffer}, .rows = 1, .columns = 4};
    OK(vtcm_dma_begin_group(dma, 2));
    OK(vtcm_dma_copy(dma, 2, &tiles, &source, 1, flags));
    OK(vtcm_dma_copy_tensor(dma, 2, &dense, &tile, flags));
    OK(vtcm_dma_end_group(dma, 2));
    OK(vtcm_dma_set_timeout(dma, 0));
    FAILS(TIMEOUT, vtcm_dma_wait(dma, 2, 0));
    OK(vtcm_dma_wait(dma, 2, 1));
    OK(vtcm_dma_set_timeout(dma, 1000));
    OK(vtcm_dma_wait(dma, 2, 0));
    OK(vtcm_read(pool, tiles.buffer, 0, out, 4));
    CHECK(!memcmp(out, "\5\6\25\26", 4));

    OK(vtcm_dma_copy(dma, 0, &tiles, &source, 1, flags));
    OK(vtcm_dma_cancel(dma));
    OK(vtcm_free(pool, tiles.buffer));
    OK(vtcm_dma_destroy(dma));
    FAILS(HANDLE, vtcm_dma_destroy(dma));
    test_end(pool);
}

static void an_address_in_a_buffer_is_that_buffer(uint32_t engine, uint32_t scope) {
    static uint8_t storage[VTCM_DMA_STORAGE(4)];
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer other = test_buffer(pool, 1, 100, scope), buffer = test_buffer(pool, 2, 200, scope);
    const vtcm_span source = {.data = in, .size = sizeof in};
    vtcm_span second = {.size = 1000, .offset = 8};
    vtcm_dma *dma;

    OK(vtcm_dma_init(pool, engine, 4, storage, sizeof storage, &dma));
    OK(vtcm_segment(pool, buffer, 1, &second.data));
    FAILS(BOUNDS, vtcm_dma_copy(dma, 0, &second, &source, 193, 0));
    OK(vtcm_dma_copy(dma, 0, &second, &source, 192, VTCM_DMA_BYPASS));
    FAILS(BUSY, vtcm_free(pool, buffer));
    OK(vtcm_free(pool, other));
    OK(vtcm_dma_wait(dma, 0, 0));
    OK(vtcm_read(pool, buffer, 208, out, 192));
    CHECK(!memcmp(in, out, 192));

    FAILS(OVERLAP, vtcm_write(pool, buffer, 199, second.data, 2));
    FAILS(OVERLAP, vtcm_read(pool, buffer, 199, second.data, 2));
    OK(vtcm_write(pool, buffer, 198, second.data, 2));
    OK(vtcm_discard(pool, buffer));
    FAILS(LOST, vtcm_dma_copy(dma, 0, &second, &source, 1, 0));
    OK(vtcm_free(pool, buffer));
    if (scope == VTCM_SCOPE_VTCM) FAILS(HANDLE, vtcm_dma_copy(dma, 0, &second, &source, 1, 0));
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

static void a_request_that_moves_nothing_keeps_its_place(void) {
    static uint8_t storage[VTCM_DMA_STORAGE(2)];
    vtcm_pool *pool = test_pool(0);
    vtcm_tensor to = {.span = {.data = out, .size = sizeof out}, .columns = 4}, from = to;
    vtcm_dma *dma;
    char text[200];

    from.span.data = in;
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 2, storage, sizeof storage, &dma));
    OK(vtcm_dma_copy(dma, 0, &to.span, &from.span, 4, 0));
    FAILS(ARGUMENT, vtcm_dma_copy_tensor(dma, 0, &to, &from, 0));
    OK(vtcm_last_error(pool, text, sizeof text));
    CHECK(!memcmp(text, "bad argument: rows is 0; for a request that moves nothing, copy 0 columns", 73));
    to.rows = from.rows = 1;
    from.columns = 0;
    for (int i = 0; i < 5; i++) {
        OK(vtcm_dma_copy_tensor(dma, 0, &to, &from, VTCM_DMA_NO_WAIT));
        OK(vtcm_dma_copy(dma, 0, &to.span, &from.span, 0, VTCM_DMA_NO_WAIT));
    }
    OK(vtcm_dma_set_timeout(dma, 0));
    OK(vtcm_dma_wait(dma, 0, 11));
    FAILS(TIMEOUT, vtcm_dma_wait(dma, 0, 10));
    OK(vtcm_dma_set_timeout(dma, 1));
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

static void too_large_a_value_saturates_or_becomes_infinity(void) {
    vtcm_pool *pool = test_pool(0);
    uint32_t large = 100000;
    uint16_t narrow;
    const vtcm_tensor from = {.span = {.data = &large, .size = 4}, .element = VTCM_U32, .rows = 1, .columns = 1};
    vtcm_tensor to = {.span = {.data = &narrow, .size = 2}, .element = VTCM_U16, .rows = 1, .columns = 1};

    OK(vtcm_convert(pool, &to, &from));
    CHECK(narrow == 0xFFFF);
    to.element = VTCM_F16;
    OK(vtcm_convert(pool, &to, &from));
    CHECK(narrow == 0x7C00);
    test_end(pool);
}

static int locks;
static void count_lock(void *context) { (void)context, locks++; }
static void unlock(void *context) { (void)context; }

enum { SLOT = 64, SLOTS = 4, RING = SLOT * SLOTS };

static void a_repeat_takes_no_lock_while_an_earlier_one_is_in_flight(void) {
    static uint8_t region[2048] IN_VTCM, pool_storage[POOL_STORAGE], storage[VTCM_DMA_STORAGE(4)];
    const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = 2, .lock = {count_lock, unlock, NULL}};
    vtcm_pool *pool;
    vtcm_dma *dma;
    vtcm_transfer load;
    OK(vtcm_pool_init(pool_storage, sizeof pool_storage, &config, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, storage, sizeof storage, &dma));
    const vtcm_tensor from = {.span = {.data = in, .size = sizeof in}, .rows = 1, .columns = SLOT};
    const vtcm_tensor to = {.span = {.buffer = test_buffer(pool, 1, RING, VTCM_SCOPE_VTCM)}, .rows = 1, .columns = SLOT};
    OK(vtcm_transfer_init(dma, 0, &to, &from, 0, &load));
    OK(vtcm_dma_repeat(dma, &load, 0, 0));
    locks = 0;
    for (size_t i = 1; i < 20; i++) OK(vtcm_dma_repeat(dma, &load, i % SLOTS * SLOT, i) | vtcm_dma_wait(dma, 0, 1));
    CHECK(locks == 0);
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, RING - SLOT + 1, 0));
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, 0, SIZE_MAX));
    FAILS(BUSY, vtcm_free(pool, to.span.buffer));
    OK(vtcm_dma_wait(dma, 0, 0) | vtcm_free(pool, to.span.buffer));
    FAILS(HANDLE, vtcm_dma_repeat(dma, &load, 0, 0));
    OK(vtcm_dma_destroy(dma) | vtcm_pool_destroy(pool));
}

static size_t below(size_t end) {
    static uint32_t state = 1;
    return ((state = state * 1664525 + 1013904223) >> 16) % end;
}

/* Transfers between four rings of slots mostly take their turns. On Hexagon, the engine's model reorders what it may. */
static void repeats_see_what_earlier_ones_wrote(uint32_t engine) {
    static uint8_t storage[VTCM_DMA_STORAGE(8)], expected[4][RING];
    static vtcm_transfer transfers[10];
    size_t ends[10][2], turns[10] = {0};
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer all = test_buffer(pool, 1, sizeof expected, VTCM_SCOPE_VTCM);
    vtcm_tensor rings[4];
    vtcm_dma *dma;
    OK(vtcm_dma_init(pool, engine, 8, storage, sizeof storage, &dma));
    for (size_t i = 0; i < 4; i++) rings[i] = (vtcm_tensor){.span = {.buffer = all, .offset = i * RING, .size = (i + 1) * RING}, .rows = 1, .columns = SLOT};
    for (size_t i = 0; i < 10; i++) {
        ends[i][0] = i % 4, ends[i][1] = (i + 1 + i / 4) % 4;
        OK(vtcm_transfer_init(dma, i % 2, &rings[ends[i][0]], &rings[ends[i][1]], 0, &transfers[i]));
    }
    for (int round = 0; round < 120; round++) {
        const size_t two[] = {below(10), below(10)};
        for (size_t i = 0; i < sizeof expected; i++) expected[i / RING][i % RING] = (uint8_t)(i * 7 + i / SLOT * 31 + round);
        OK(vtcm_write(pool, all, 0, expected, sizeof expected));
        for (int step = 0; step < 12; step++) {
            const size_t i = two[round % 2 * below(2)], from = below(RING - SLOT);
            const size_t to = below(8) ? turns[i]++ % SLOTS * SLOT : below(RING - SLOT);
            vtcm_span dst = rings[ends[i][0]].span, src = rings[ends[i][1]].span;
            dst.offset += to, src.offset += from;
            OK(below(12) ? vtcm_dma_repeat(dma, &transfers[i], to, from) : vtcm_dma_copy(dma, 0, &dst, &src, SLOT, 0));
            for (size_t byte = 0; byte < SLOT; byte++) expected[ends[i][0]][to + byte] = expected[ends[i][1]][from + byte];
            OK(vtcm_dma_wait(dma, i % 2, 1 + below(6)));
        }
        OK(vtcm_dma_wait(dma, 0, 0) | vtcm_dma_wait(dma, 1, 0) | vtcm_read(pool, all, 0, out, sizeof expected));
        CHECK(!memcmp(out, expected, sizeof expected));
    }
    OK(vtcm_free(pool, all) | vtcm_dma_destroy(dma));
    test_end(pool);
}

void test_transfers(void) {
    count_up(in, sizeof in);
    a_column_converts_to_halves();
    a_short_row_fills_and_converts_to_its_end_and_no_further();
    croutons_are_padded_and_unpack();
    too_large_a_value_saturates_or_becomes_infinity();
    a_request_that_moves_nothing_keeps_its_place();
    a_repeat_takes_no_lock_while_an_earlier_one_is_in_flight();
    for (uint32_t engine = VTCM_ENGINE_SOFTWARE; engine <= VTCM_ENGINE_HARDWARE; engine++) {
        repeats_see_what_earlier_ones_wrote(engine);
        dma_keeps_its_buffers_in_place(engine, 0);
        dma_keeps_its_buffers_in_place(engine, VTCM_DMA_BYPASS);
        an_address_in_a_buffer_is_that_buffer(engine, VTCM_SCOPE_VTCM);
        an_address_in_a_buffer_is_that_buffer(engine, VTCM_SCOPE_DDR);
    }
}
