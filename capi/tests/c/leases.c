/* Yielding and regaining, through the resource-manager provider and a mock of the manager. */
#include "HAP_compute_res.h"
#include "check.h"
#include "vtcm_hap.h"

static uint8_t in[4096], out[4096], storage[POOL_STORAGE];

static uint32_t is_wanted(vtcm_pool *pool) {
    uint32_t wanted;
    OK(vtcm_lease_wanted(pool, &wanted));
    return wanted;
}

static void contents_are_saved_or_known_to_be_lost(uint32_t engine) {
    static uint8_t dma_storage[VTCM_DMA_STORAGE(4)];
    const vtcm_span source = {.data = in, .size = sizeof in};
    vtcm_pool_config config = test_config();
    vtcm_pool *pool;
    vtcm_dma *dma;
    vtcm_hap hap;

    mock_hap = (struct mock_hap){0};
    CHECK(vtcm_hap_open(&hap, 0, 1000, &config.provider) == 0);
    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    OK(vtcm_dma_init(pool, engine, 4, dma_storage, sizeof dma_storage, &dma));
    const vtcm_span weights = {.buffer = test_buffer(pool, 2, 2048, VTCM_SCOPE_VTCM)};
    const vtcm_buffer scratch = test_buffer(pool, 1, 4096, VTCM_SCOPE_VTCM);

    OK(vtcm_dma_copy(dma, 0, &weights, &source, sizeof in, 0));
    CHECK(!is_wanted(pool));
    mock_hap_ask();
    CHECK(is_wanted(pool) && mock_hap.is_held);
    OK(vtcm_discard(pool, scratch));
    FAILS(BUSY, vtcm_lease_release(pool, NULL, VTCM_CONTENTS_SAVED));
    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
    CHECK(!is_wanted(pool) && !mock_hap.is_held);
    FAILS(YIELDED, vtcm_read(pool, weights.buffer, 0, out, 1));
    FAILS(YIELDED, vtcm_write(pool, weights.buffer, 0, in, 1));

    mock_hap.failing_call = mock_hap.calls + 1;
    FAILS(PROVIDER, vtcm_lease_regain(pool));
    mock_hap.asks_during_acquire = 1;
    OK(vtcm_lease_regain(pool));
    CHECK(is_wanted(pool));
    OK(vtcm_read(pool, weights.buffer, 0, out, sizeof out));
    CHECK(!memcmp(in, out, sizeof in));
    FAILS(LOST, vtcm_read(pool, scratch, 0, out, 1));

    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
    OK(vtcm_lease_regain(pool));
    OK(vtcm_dma_copy(dma, 0, &weights, &source, 100, 0));
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_write(pool, weights.buffer, 100, in + 100, 100));
    OK(vtcm_read(pool, weights.buffer, 0, out, 200));
    CHECK(!memcmp(in, out, 200));
    FAILS(LOST, vtcm_read(pool, weights.buffer, 0, out, 201));
    OK(vtcm_revive(pool, scratch));
    OK(vtcm_read(pool, scratch, 0, out, 1));

    test_end(pool);
    CHECK(vtcm_hap_close(&hap) == 0 && mock_hap.releases == 3 && !mock_hap.is_reserved);
}

/* A leased pool and a DMA object. */
static vtcm_pool *open_leased(vtcm_hap *hap, uint32_t engine, vtcm_dma **dma) {
    static uint8_t dma_storage[VTCM_DMA_STORAGE(4)];
    vtcm_pool_config config = test_config();
    vtcm_pool *pool;
    mock_hap = (struct mock_hap){0};
    CHECK(vtcm_hap_open(hap, 0, 1000, &config.provider) == 0);
    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    OK(vtcm_dma_init(pool, engine, 4, dma_storage, sizeof dma_storage, dma));
    return pool;
}

static void close_leased(vtcm_hap *hap, vtcm_pool *pool, vtcm_dma *dma) {
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
    CHECK(vtcm_hap_close(hap) == 0);
}

static void rewritten_bytes_serve_several_calls_at_once(uint32_t engine) {
    vtcm_hap hap;
    vtcm_dma *dma;
    vtcm_pool *pool = open_leased(&hap, engine, &dma);
    const vtcm_buffer buffer = test_buffer(pool, 1, 4096, VTCM_SCOPE_VTCM);
    uint8_t ten[10];

    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
    OK(vtcm_lease_regain(pool));
    OK(vtcm_write(pool, buffer, 0, in, 1000));
    memset(out, 0, sizeof out);
    for (size_t at = 0; at < 1000; at += 500) {
        const vtcm_span half = {.buffer = buffer, .offset = at}, home = {.data = out + at, .size = 500};
        OK(vtcm_dma_copy(dma, 0, &home, &half, 500, 0));
    }
    OK(vtcm_read(pool, buffer, 990, ten, 10));
    FAILS(LOST, vtcm_read(pool, buffer, 991, ten, 10));
    OK(vtcm_copy(pool, buffer, 1000, buffer, 0, 100));
    OK(vtcm_dma_wait(dma, 0, 0));
    CHECK(!memcmp(in, out, 1000) && !memcmp(in + 990, ten, 10));
    OK(vtcm_copy(pool, buffer, 0, buffer, 1090, 10));
    OK(vtcm_read(pool, buffer, 0, ten, 10));
    CHECK(!memcmp(in + 90, ten, 10));
    close_leased(&hap, pool, dma);
}

static void any_write_reloads_a_lost_buffer_in_chunks(uint32_t engine) {
    enum { CHUNK = 2048, WAYS = 6 };
    const vtcm_croutons one = {.element = VTCM_U8, .nhwc = {1, 8, 8, 32}};
    vtcm_hap hap;
    vtcm_dma *dma;
    vtcm_pool *pool = open_leased(&hap, engine, &dma);
    const vtcm_buffer buffer = test_buffer(pool, 2, CHUNK, VTCM_SCOPE_VTCM);
    const vtcm_buffer home = test_buffer(pool, 1, sizeof in, VTCM_SCOPE_DDR);

    OK(vtcm_write(pool, home, 0, in, sizeof in));
    for (int way = 0; way < WAYS; way++) {
        OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
        OK(vtcm_lease_regain(pool));
        FAILS(LOST, vtcm_copy(pool, buffer, 1, home, 0, 1));
        /* A refused call makes nothing valid. */
        FAILS(BOUNDS, vtcm_copy(pool, buffer, 0, home, 1, sizeof in));
        FAILS(LOST, vtcm_read(pool, buffer, 0, out, 1));
        for (size_t at = 0; at < sizeof in; at += CHUNK) {
            const vtcm_tensor to = {.span = {.buffer = buffer, .offset = at}, .rows = 1, .columns = CHUNK};
            const vtcm_tensor from = {.span = {.buffer = home, .offset = at}, .rows = 1, .columns = CHUNK};
            if (way == 0) OK(vtcm_copy(pool, buffer, at, home, at, CHUNK));
            if (way == 1) OK(vtcm_convert(pool, &to, &from));
            /* One whole crouton has the order of its pixels. */
            if (way == 2) OK(vtcm_pack(pool, &one, &to.span, &from.span));
            if (way == 3) OK(vtcm_unpack(pool, &one, &to.span, &from.span));
            if (way == 4) OK(vtcm_dma_copy(dma, 0, &to.span, &from.span, CHUNK, 0));
            if (way == 5) OK(vtcm_dma_copy_tensor(dma, 0, &to, &from, 0));
        }
        OK(vtcm_dma_wait(dma, 0, 0));
        OK(vtcm_read(pool, buffer, 0, out, sizeof out));
        CHECK(!memcmp(in, out, sizeof in));
    }
    close_leased(&hap, pool, dma);
}

static void a_copy_in_ddr_does_not_hold_up_a_lease(uint32_t engine) {
    vtcm_hap hap;
    vtcm_dma *dma;
    vtcm_pool *pool = open_leased(&hap, engine, &dma);
    const vtcm_buffer tile = test_buffer(pool, 1, 128, VTCM_SCOPE_VTCM);
    const vtcm_span home = {.buffer = test_buffer(pool, 1, 128, VTCM_SCOPE_DDR)};
    const vtcm_span source = {.data = in, .size = sizeof in};

    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
    OK(vtcm_dma_copy(dma, 0, &home, &source, 128, 0));
    OK(vtcm_lease_yield_if_wanted(pool, dma, VTCM_CONTENTS_SAVED));
    OK(vtcm_read(pool, tile, 0, out, 128));
    FAILS(BUSY, vtcm_free(pool, home.buffer));
    close_leased(&hap, pool, dma);
}

void test_leases(void) {
    count_up(in, sizeof in);
    for (uint32_t engine = VTCM_ENGINE_SOFTWARE; engine <= VTCM_ENGINE_HARDWARE; engine++) {
        contents_are_saved_or_known_to_be_lost(engine);
        rewritten_bytes_serve_several_calls_at_once(engine);
        any_write_reloads_a_lost_buffer_in_chunks(engine);
        a_copy_in_ddr_does_not_hold_up_a_lease(engine);
    }
}
