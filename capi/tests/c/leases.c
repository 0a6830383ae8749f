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

static void a_failure_at_any_step_leaves_nothing_reserved(void) {
    enum { CALLS_TO_OPEN = 8, ACQUIRE = 7 };
    vtcm_provider provider;
    vtcm_hap hap;

    for (int call = 1; call <= CALLS_TO_OPEN; call++) {
        mock_hap = (struct mock_hap){.failing_call = call};
        CHECK(vtcm_hap_open(&hap, 0, 1000, &provider) == (call == ACQUIRE ? -1 : MOCK_ERROR));
        CHECK(!mock_hap.is_reserved && vtcm_hap_close(&hap) == 0);
    }
    CHECK(vtcm_hap_open(&hap, MOCK_VTCM + 1, 1000, &provider) == -1);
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

void test_leases(void) {
    count_up(in, sizeof in);
    a_failure_at_any_step_leaves_nothing_reserved();
    contents_are_saved_or_known_to_be_lost(VTCM_ENGINE_SOFTWARE);
    contents_are_saved_or_known_to_be_lost(VTCM_ENGINE_HARDWARE);
}
