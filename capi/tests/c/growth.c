/* Growing buffers, addresses and sub-pools. */
#include "check.h"

static uint8_t in[4096], out[4096];

static uint8_t *segment(vtcm_pool *pool, vtcm_buffer buffer, size_t index) {
    void *address;
    OK(vtcm_segment(pool, buffer, index, &address));
    return address;
}

static size_t segments(vtcm_pool *pool, vtcm_buffer buffer) {
    vtcm_info info;
    OK(vtcm_buffer_info(pool, buffer, &info));
    return info.segments;
}

static int is_at(vtcm_pool *pool, const void *address, vtcm_buffer buffer, size_t offset) {
    vtcm_buffer found;
    size_t at;
    return vtcm_locate(pool, address, &found, &at) == VTCM_OK && found == buffer && at == offset;
}

static void a_window_slides_splits_and_joins(uint32_t scope) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer window = test_buffer(pool, 2, 512, scope), other = test_buffer(pool, 1, 128, scope);
    vtcm_buffer back, stale;

    OK(vtcm_grow(pool, window, 2));
    OK(vtcm_write(pool, window, 0, in, 2048));
    OK(vtcm_release_front(pool, window, 1));
    CHECK(segments(pool, window) == 3 && !memcmp(segment(pool, window, 2), in + 1536, 512));
    CHECK(is_at(pool, segment(pool, window, 2) + 9, window, 1033));
    FAILS(ARGUMENT, vtcm_release_front(pool, window, 3));
    CHECK(vtcm_grow(pool, window, 1000) != VTCM_OK && segments(pool, window) == 3);

    OK(vtcm_split(pool, window, 1, &back));
    CHECK(segments(pool, window) == 1 && is_at(pool, segment(pool, back, 0), back, 0));
    FAILS(ARGUMENT, vtcm_split(pool, window, 1, &stale));
    FAILS(ARGUMENT, vtcm_join(pool, window, window));
    FAILS(ARGUMENT, vtcm_join(pool, window, other));
    OK(vtcm_join(pool, back, window));
    FAILS(HANDLE, vtcm_free(pool, window));
    OK(vtcm_read(pool, back, 0, out, 1536));
    CHECK(!memcmp(out, in + 1024, 1024) && !memcmp(out + 1024, in + 512, 512));
    OK(vtcm_free(pool, other));
    test_end(pool);
}

static void a_flat_buffer_is_resized_and_moved(void) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer buffer = test_buffer(pool, 1, 100, VTCM_SCOPE_VTCM);
    const uint8_t *before = segment(pool, buffer, 0);
    uint32_t is_vtcm;

    OK(vtcm_write(pool, buffer, 0, in, 100));
    OK(vtcm_resize(pool, buffer, 3000));
    OK(vtcm_move(pool, buffer, VTCM_SCOPE_DDR));
    FAILS(HANDLE, vtcm_free_address(pool, before));
    OK(vtcm_is_vtcm(pool, segment(pool, buffer, 0), 1, &is_vtcm));
    CHECK(!is_vtcm && is_at(pool, segment(pool, buffer, 0) + 2999, buffer, 2999));
    FAILS(ARGUMENT, vtcm_move(pool, buffer, 2));
    OK(vtcm_move(pool, buffer, VTCM_SCOPE_VTCM));
    CHECK(!memcmp(segment(pool, buffer, 0), in, 100) && segment(pool, buffer, 0)[2999] == 0);
    test_end(pool);
}

static void addresses_name_their_buffers(void) {
    vtcm_pool *pool = test_pool(0);
    const vtcm_buffer flat = test_buffer(pool, 1, 1000, VTCM_SCOPE_VTCM);
    const vtcm_buffer padded = test_buffer(pool, 3, 100, VTCM_SCOPE_VTCM);
    uint8_t *const start = segment(pool, flat, 0);
    vtcm_buffer found;
    size_t offset;
    uint32_t is_vtcm;

    CHECK(is_at(pool, start + 999, flat, 999) && is_at(pool, segment(pool, padded, 2) + 1, padded, 201));
    FAILS(HANDLE, vtcm_locate(pool, start + 1000, &found, &offset));
    FAILS(HANDLE, vtcm_locate(pool, segment(pool, padded, 0) + 100, &found, &offset));
    FAILS(HANDLE, vtcm_locate(pool, in, &found, &offset));
    FAILS(HANDLE, vtcm_locate(pool, NULL, &found, &offset));
    FAILS(ARGUMENT, vtcm_locate(pool, start, NULL, &offset));

    CHECK(vtcm_is_vtcm(pool, start, 1000, &is_vtcm) == VTCM_OK && is_vtcm);
    CHECK(vtcm_is_vtcm(pool, start, 65537, &is_vtcm) == VTCM_OK && !is_vtcm);
    CHECK(vtcm_is_vtcm(pool, start, SIZE_MAX, &is_vtcm) == VTCM_OK && !is_vtcm);

    FAILS(ARGUMENT, vtcm_free_address(pool, segment(pool, padded, 1)));
    OK(vtcm_free_address(pool, start));
    FAILS(HANDLE, vtcm_free_address(pool, start));
    FAILS(HANDLE, vtcm_free(pool, flat));
    OK(vtcm_free_address(pool, segment(pool, padded, 0)));
    test_end(pool);
}

static void a_sub_pool_has_its_buffer_until_it_ends(uint32_t scope) {
    static uint8_t storage[VTCM_POOL_STORAGE(2, 0)];
    const vtcm_pool_config config = {.max_buffers = 2};
    const vtcm_layout all = {.segments = 1, .segment_size = 4096};
    vtcm_pool *pool = test_pool(0), *sub;
    const vtcm_buffer share = test_buffer(pool, 1, 4096, scope), padded = test_buffer(pool, 2, 100, scope);
    vtcm_buffer own, more;
    uint32_t is_vtcm;

    FAILS(ARGUMENT, vtcm_sub_pool_init(pool, padded, storage, sizeof storage, &config, &sub));
    FAILS(STORAGE, vtcm_sub_pool_init(pool, share, storage, 100, &config, &sub));
    OK(vtcm_sub_pool_init(pool, share, storage, sizeof storage, &config, &sub));
    OK(vtcm_alloc(sub, &all, &own));
    FAILS(EXHAUSTED, vtcm_alloc(sub, &all, &more));
    OK(vtcm_write(sub, own, 0, in, 4096));
    CHECK(vtcm_is_vtcm(sub, segment(sub, own, 0), 1, &is_vtcm) == VTCM_OK && is_vtcm == (scope == VTCM_SCOPE_VTCM));
    FAILS(HANDLE, vtcm_free(pool, own));
    FAILS(HANDLE, vtcm_free(sub, share));
    FAILS(BUSY, vtcm_free(pool, share));
    FAILS(BUSY, vtcm_pool_destroy(pool));
    OK(vtcm_pool_destroy(sub));
    CHECK(!memcmp(segment(pool, share, 0), in, 4096));
    test_end(pool);
}

void test_growth(void) {
    count_up(in, sizeof in);
    for (uint32_t scope = VTCM_SCOPE_VTCM; scope <= VTCM_SCOPE_DDR; scope++) {
        a_window_slides_splits_and_joins(scope);
        a_sub_pool_has_its_buffer_until_it_ends(scope);
    }
    a_flat_buffer_is_resized_and_moved();
    addresses_name_their_buffers();
}
