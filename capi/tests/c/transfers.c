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

void test_transfers(void) {
    count_up(in, sizeof in);
    a_column_converts_to_halves();
    croutons_are_padded_and_unpack();
    for (uint32_t engine = VTCM_ENGINE_SOFTWARE; engine <= VTCM_ENGINE_HARDWARE; engine++) {
        dma_keeps_its_buffers_in_place(engine, 0);
        dma_keeps_its_buffers_in_place(engine, VTCM_DMA_BYPASS);
    }
}
