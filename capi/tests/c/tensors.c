/* Broadcasts, permutations, gathers, windows, matrix tiles and described transfers. */
#include "check.h"

static uint8_t in[16384], out[16384];

static vtcm_tensor bytes(void *data, size_t size, size_t rows, size_t columns) {
    return (vtcm_tensor){.span = {.data = data, .size = size}, .element = VTCM_U8, .rows = rows, .columns = columns};
}

static void a_source_repeats_transposes_and_permutes(void) {
    vtcm_pool *pool = test_pool(0);
    char letters[] = "abcdef";
    vtcm_tensor src = bytes(letters, 6, 2, 3), dst = bytes(out, 6, 1, 6);
    const size_t nhwc[] = {1, 1, 2, 3}, to_nchw[] = {0, 3, 1, 2}, twice[] = {0, 0, 1, 2};

    OK(vtcm_permute(pool, &dst, &src, nhwc, to_nchw));
    CHECK(!memcmp(out, "adbecf", 6));
    FAILS(ARGUMENT, vtcm_permute(pool, &dst, &src, nhwc, twice));
    FAILS(ARGUMENT, vtcm_permute(pool, &dst, &src, NULL, to_nchw));
    src.pitch = VTCM_REPEAT;
    CHECK(vtcm_convert(pool, &dst, &src) == VTCM_OK && !memcmp(out, "abcabc", 6));
    src.pitch = 1, src.stride = VTCM_REPEAT;
    CHECK(vtcm_convert(pool, &dst, &src) == VTCM_OK && !memcmp(out, "aaabbb", 6));
    src.stride = 2;
    CHECK(vtcm_convert(pool, &dst, &src) == VTCM_OK && !memcmp(out, "acebdf", 6));
    dst.columns = 3, dst.stride = 2;
    CHECK(vtcm_fill_tensor(pool, &dst, 65.5) == VTCM_OK && !memcmp(out, "BcBbBf", 6));
    dst.stride = VTCM_REPEAT;
    FAILS(ARGUMENT, vtcm_fill_tensor(pool, &dst, 0));
    test_end(pool);
}

static void rows_are_gathered_and_scattered(void) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_tensor table = bytes(in, sizeof in, 64, 256), back = bytes(out, sizeof out, 64, 256);
    vtcm_tensor rows = bytes(NULL, 0, 3, 256);
    uint32_t indices[] = {63, 0, 17};
    const vtcm_tensor over_indices = bytes(indices, sizeof indices, 3, 4), narrow = bytes(in, sizeof in, 64, 4);

    rows.span.buffer = test_buffer(pool, 8, 100, VTCM_SCOPE_VTCM);
    OK(vtcm_gather(pool, &rows, &table, indices, 3));
    memset(out, 0, sizeof out);
    OK(vtcm_scatter(pool, &back, &rows, indices, 3));
    CHECK(!memcmp(out + 63 * 256, in + 63 * 256, 256) && !memcmp(out + 17 * 256, in + 17 * 256, 256) && !out[257]);
    FAILS(OVERLAP, vtcm_gather(pool, &over_indices, &narrow, indices, 3));
    FAILS(ARGUMENT, vtcm_gather(pool, &rows, &table, NULL, 3));
    indices[2] = 64;
    FAILS(BOUNDS, vtcm_gather(pool, &rows, &table, indices, 3));
    test_end(pool);
}

static void a_window_packs_and_unpacks_in_place(void) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_croutons form = {.element = VTCM_U8, .nhwc = {1, 8, 8, 3}};
    const size_t dims[] = {1, 20, 20, 3}, origin[] = {0, 2, 10, 0}, outside[] = {0, 13, 0, 0};
    const vtcm_span image = {.data = in, .size = 1200}, copy = {.data = out, .size = 1200};
    const vtcm_span packed = {.buffer = test_buffer(pool, 1, 2048, VTCM_SCOPE_VTCM)};

    OK(vtcm_pack_window(pool, &form, &packed, &image, dims, origin));
    memset(out, 0, 1200);
    OK(vtcm_unpack_window(pool, &form, &copy, &packed, dims, origin));
    for (size_t i = 0; i < 1200; i++) {
        const size_t y = i / 60, x = i / 3 % 20;
        CHECK(out[i] == (y >= 2 && y < 10 && x >= 10 && x < 18 ? in[i] : 0));
    }
    FAILS(ARGUMENT, vtcm_pack_window(pool, &form, &packed, &image, dims, outside));
    test_end(pool);
}

static void each_kind_of_matrix_has_its_tiles(uint32_t kind, size_t tile_of_element, size_t in_tile) {
    static float matrix[40][70], back[40][70];
    vtcm_pool *pool = test_pool(0);
    vtcm_tensor tensor = {.span = {.data = matrix, .size = sizeof matrix}, .element = VTCM_F32, .rows = 40, .columns = 70};
    vtcm_layout layout;
    vtcm_span tiles = {0};
    void *tile;

    matrix[3][33] = 2.0f;
    OK(vtcm_matrix_layout(40, 70, &layout));
    OK(vtcm_alloc(pool, &layout, &tiles.buffer));
    OK(vtcm_pack_matrix(pool, kind, &tiles, &tensor));
    OK(vtcm_segment(pool, tiles.buffer, tile_of_element, &tile));
    CHECK(layout.segments == 6 && ((uint16_t *)tile)[in_tile] == 0x4000);
    tensor.span.data = memset(back, 1, sizeof back);
    OK(vtcm_unpack_matrix(pool, kind, &tensor, &tiles));
    CHECK(!memcmp(back, matrix, sizeof back));
    FAILS(ARGUMENT, vtcm_pack_matrix(pool, 3, &tiles, &tensor));
    test_end(pool);
}

static void a_transfer_is_described_once(uint32_t engine, size_t segments) {
    static uint8_t storage[2][VTCM_DMA_STORAGE(4)];
    const uint32_t flags = VTCM_DMA_BYPASS | VTCM_DMA_FLUSHED;
    vtcm_pool *pool = test_pool(0);
    vtcm_tensor strip = bytes(in, sizeof in, 4, 100), tile = bytes(NULL, 0, 4, 100);
    vtcm_transfer load, copy, unset = {0};
    vtcm_dma *dma, *other;

    strip.pitch = 4096;
    tile.span.buffer = test_buffer(pool, segments, 4000 / segments, VTCM_SCOPE_VTCM);
    OK(vtcm_dma_init(pool, engine, 4, storage[0], sizeof storage[0], &dma));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, storage[1], sizeof storage[1], &other));
    OK(vtcm_dma_flush(dma, &strip.span, sizeof in));
    FAILS(ARGUMENT, vtcm_transfer_init(dma, 16, &tile, &strip, flags, &load));
    OK(vtcm_transfer_init(dma, 3, &tile, &strip, flags, &load));
    copy = load;
    for (size_t i = 0; i < 10; i++) OK(vtcm_dma_repeat(dma, &copy, i * 400, i * 7));
    FAILS(BUSY, vtcm_free(pool, tile.span.buffer));
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, 3601, 0));
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, 0, 3997));
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, 0, SIZE_MAX));
    FAILS(HANDLE, vtcm_dma_repeat(other, &load, 0, 0));
    FAILS(HANDLE, vtcm_dma_repeat(dma, &unset, 0, 0));
    FAILS(ARGUMENT, vtcm_dma_repeat(dma, NULL, 0, 0));
    OK(vtcm_dma_wait(dma, 3, 0));
    OK(vtcm_read(pool, tile.span.buffer, 0, out, 4000));
    for (size_t row = 0; row < 40; row++) CHECK(!memcmp(out + row * 100, in + row % 4 * 4096 + row / 4 * 7, 100));

    OK(vtcm_free(pool, tile.span.buffer));
    FAILS(HANDLE, vtcm_dma_repeat(dma, &load, 0, 0));
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_dma_destroy(other));
    test_end(pool);
}

static void a_workspace_changes_no_result_and_may_overlap_nothing(void) {
    static uint8_t workspace[VTCM_WORKSPACE_BYTES + 1] __attribute__((aligned(4))), plain[4096];
    vtcm_pool *pool = test_pool(0);
    const size_t size = VTCM_WORKSPACE_BYTES, dims[] = {4, 8, 8, 16}, order[] = {3, 1, 2, 0};
    const uint32_t indices[] = {3, 0, 63};
    const vtcm_croutons form = {.element = VTCM_U8, .nhwc = {1, 8, 8, 64}};
    const vtcm_span packed = {.data = out + 8192, .size = 8192};
    vtcm_tensor src = bytes(in, 4096, 64, 64), turned = src, dst = bytes(out, 4096, 64, 64);
    vtcm_tensor expected = bytes(plain, 4096, 64, 64), segments = dst;
    turned.stride = 64, turned.pitch = 1;
    segments.span = (vtcm_span){.buffer = test_buffer(pool, 41, 100, VTCM_SCOPE_VTCM)};

    OK(vtcm_convert(pool, &expected, &turned));
    OK(vtcm_convert_with(pool, &dst, &turned, workspace + 1, size));
    CHECK(out[1] == in[64] && !memcmp(out, plain, 4096));
    OK(vtcm_convert_with(pool, &segments, &src, workspace, 5000));
    OK(vtcm_permute(pool, &expected, &src, dims, order));
    OK(vtcm_permute_with(pool, &dst, &segments, dims, order, workspace, size));
    CHECK(!memcmp(out, plain, 4096));
    OK(vtcm_gather_with(pool, &dst, &segments, indices, 3, workspace, size));
    OK(vtcm_scatter_with(pool, &expected, &dst, indices, 3, workspace, size));
    CHECK(!memcmp(out, in + 3 * 64, 64) && !memcmp(plain + 63 * 64, in + 63 * 64, 64));
    OK(vtcm_pack_with(pool, &form, &packed, &segments.span, NULL, NULL, workspace, size));
    OK(vtcm_unpack_with(pool, &form, &dst.span, &packed, NULL, NULL, workspace, size));
    CHECK(!memcmp(out, in, 4096));
    OK(vtcm_pack_matrix_with(pool, VTCM_MATRIX_WEIGHTS, &packed, &segments, workspace, size));
    OK(vtcm_unpack_matrix_with(pool, VTCM_MATRIX_WEIGHTS, &expected, &packed, workspace, size));
    CHECK(!memcmp(plain, in, 4096));

    const vtcm_buffer lent = test_buffer(pool, 1, 2048, VTCM_SCOPE_VTCM);
    void *in_vtcm;
    OK(vtcm_segment(pool, lent, 0, &in_vtcm));
    OK(vtcm_convert_with(pool, &segments, &turned, in_vtcm, 2048));
    FAILS(BOUNDS, vtcm_convert_with(pool, &segments, &turned, in_vtcm, 2049));
    FAILS(OVERLAP, vtcm_pack_with(pool, &form, &packed, &(vtcm_span){.data = in, .size = 4096}, NULL, NULL, in + 4000, 2000));
    OK(vtcm_free(pool, lent));
    FAILS(HANDLE, vtcm_pack_matrix_with(pool, VTCM_MATRIX_WEIGHTS, &packed, &src, in_vtcm, 2048));
    FAILS(ARGUMENT, vtcm_convert_with(pool, &dst, &turned, NULL, size));
    FAILS(OVERLAP, vtcm_convert_with(pool, &dst, &turned, out + 4095, 2000));
    FAILS(OVERLAP, vtcm_permute_with(pool, &dst, &src, dims, order, in + 100, 2000));
    FAILS(OVERLAP, vtcm_gather_with(pool, &dst, &src, (const uint32_t *)(void *)workspace, 1, workspace, size));
    FAILS(OVERLAP, vtcm_pack_matrix_with(pool, VTCM_MATRIX_WEIGHTS, &packed, &src, out + 9000, 2000));
    FAILS(ARGUMENT, vtcm_unpack_with(pool, &form, &dst.span, &packed, dims, NULL, workspace, size));
    CHECK(!memcmp(out, in, 4096));
    OK(vtcm_free(pool, segments.span.buffer));
    test_end(pool);
}

void test_tensors(void) {
    count_up(in, sizeof in);
    a_source_repeats_transposes_and_permutes();
    rows_are_gathered_and_scattered();
    a_window_packs_and_unpacks_in_place();
    a_workspace_changes_no_result_and_may_overlap_nothing();
    each_kind_of_matrix_has_its_tiles(VTCM_MATRIX_ACTIVATIONS, 1, 64 + 2 + 1);
    each_kind_of_matrix_has_its_tiles(VTCM_MATRIX_WEIGHTS, 2, 64 + 2 + 1);
    each_kind_of_matrix_has_its_tiles(VTCM_MATRIX_WEIGHTS_TRANSPOSED, 1, 6 + 1);
    for (uint32_t engine = VTCM_ENGINE_SOFTWARE; engine <= VTCM_ENGINE_HARDWARE; engine++) {
        a_transfer_is_described_once(engine, 1);
        a_transfer_is_described_once(engine, 16);
    }
}
