/* What the resource-manager provider asks of a mock of the manager. */
#include "HAP_compute_res.h"
#include "check.h"
#include "vtcm_hap.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

static vtcm_hap hap;
static vtcm_provider provider;

static vtcm_pool *open_pool(const vtcm_hap_config *request) {
    static uint8_t storage[POOL_STORAGE];
    vtcm_pool_config config = test_config();
    vtcm_pool *pool;
    CHECK(vtcm_hap_open_with(&hap, request, &config.provider) == 0);
    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    return pool;
}

static void close_pool(vtcm_pool *pool) {
    test_end(pool);
    CHECK(vtcm_hap_close(&hap) == 0 && !mock_hap.is_reserved && vtcm_hap_context_id(&hap) == 0);
}

static uint32_t gives_way_to(vtcm_pool *pool, int priority) {
    uint32_t wanted;
    mock_hap_ask_at(priority);
    OK(vtcm_lease_wanted(pool, &wanted));
    OK(vtcm_lease_yield_if_wanted(pool, NULL, VTCM_CONTENTS_SAVED));
    return wanted;
}

static void a_failure_at_any_step_leaves_nothing_reserved(void) {
    /* These calls of an open give no code: the acquire, and before v68 the address too. */
    const struct { int calls, acquire; } chips[2] = {{8, 7}, {4, 3}};
    for (int is_old = 0; is_old < 2; is_old++) {
        for (int call = 1; call <= chips[is_old].calls + 1; call++) {
            const int has_no_code = call == chips[is_old].acquire || (is_old && call == 4);
            const int expected = call > chips[is_old].calls ? 0 : has_no_code ? -1 : MOCK_ERROR;
            mock_hap = (struct mock_hap){.failing_call = call, .is_before_v68 = is_old};
            provider.context = NULL;
            CHECK(vtcm_hap_open(&hap, MOCK_VTCM, 1000, &provider) == expected);
            CHECK(mock_hap.is_reserved == !expected && !provider.context == !!expected);
            CHECK(vtcm_hap_close(&hap) == 0);
        }
        mock_hap.failing_call = 0;
        CHECK(vtcm_hap_open(&hap, MOCK_VTCM + 1, 1000, &provider) == -1);
        CHECK(vtcm_hap_open(&hap, SIZE_MAX / 2 + 1 + KIB, 1000, &provider) == -1);
    }
}

static void bad_arguments_reach_no_manager(void) {
    const vtcm_hap_config fine = {0}, unknown_flag = {.flags = 4}, from_the_future = {.reserved[3] = 1};
    mock_hap = (struct mock_hap){0};
    CHECK(vtcm_hap_open_with(NULL, &fine, &provider) == -1);
    CHECK(vtcm_hap_open_with(&hap, NULL, &provider) == -1);
    CHECK(vtcm_hap_open_with(&hap, &fine, NULL) == -1);
    CHECK(vtcm_hap_open_with(&hap, &unknown_flag, &provider) == -1);
    CHECK(vtcm_hap_open_with(&hap, &from_the_future, &provider) == -1);
    CHECK(mock_hap.calls == 0 && vtcm_hap_context_id(NULL) == 0 && vtcm_hap_close(NULL) == 0);
}

static void it_asks_for_one_page_where_there_is_one(void) {
    static const struct { unsigned total, size, page; } cases[] = {
        {4 * MIB, 0, 4 * MIB},       {8 * MIB, 0, 0},
        {2 * MIB, 0, 0},             {16 * MIB, 0, 16 * MIB},
        {32 * MIB, 0, 0},            {8 * MIB, 1, 4 * KIB},
        {8 * MIB, 64 * KIB, 64 * KIB}, {8 * MIB, 64 * KIB + 1, 256 * KIB},
        {8 * MIB, 2 * MIB, 4 * MIB}, {8 * MIB, 5 * MIB, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        mock_hap = (struct mock_hap){.total = cases[i].total};
        CHECK(vtcm_hap_open(&hap, cases[i].size, 1000, &provider) == 0);
        CHECK(mock_hap.attr.size == (cases[i].size ? cases[i].size : cases[i].total));
        CHECK(mock_hap.attr.page == cases[i].page && vtcm_hap_close(&hap) == 0);
    }
}

static void a_timeout_is_zero_or_at_least_200_us(void) {
    static const unsigned cases[][2] = {{0, 0}, {1, 200}, {199, 200}, {200, 200}, {201, 201}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        mock_hap = (struct mock_hap){0};
        vtcm_pool *pool = open_pool(&(vtcm_hap_config){.timeout_us = cases[i][0]});
        CHECK(mock_hap.timeout_us == cases[i][1]);
        close_pool(pool);
    }
}

static void an_equal_peer_gets_its_turn(void) {
    mock_hap = (struct mock_hap){0};
    vtcm_pool *pool = open_pool(&(vtcm_hap_config){0});
    CHECK(gives_way_to(pool, MOCK_PRIORITY) && gives_way_to(pool, MOCK_PRIORITY));
    CHECK(!gives_way_to(pool, MOCK_PRIORITY + 1) && mock_hap.releases == 2);

    /* The manager cannot change priorities, and then there is no lower one. */
    mock_hap.failing_call = mock_hap.calls + 2;
    CHECK(gives_way_to(pool, MOCK_PRIORITY) && !gives_way_to(pool, MOCK_PRIORITY));
    mock_hap.thread_priority = 255;
    CHECK(gives_way_to(pool, 1) && mock_hap.held_priority == 255);
    close_pool(pool);

    mock_hap = (struct mock_hap){0};
    pool = open_pool(&(vtcm_hap_config){.flags = VTCM_HAP_KEEP_PRIORITY});
    CHECK(!gives_way_to(pool, MOCK_PRIORITY) && gives_way_to(pool, MOCK_PRIORITY - 1));
    close_pool(pool);
}

static int add_hmx(void *context, void *attributes) {
    CHECK(context == &mock_hap);
    return HAP_compute_res_attr_set_hmx_param(attributes, 1);
}

static void hmx_comes_with_the_same_reservation(void) {
    const vtcm_hap_config with_hmx = {.add_attributes = add_hmx, .context = &mock_hap};
    mock_hap = (struct mock_hap){0};
    vtcm_pool *pool = open_pool(&with_hmx);
    CHECK(HAP_compute_res_hmx_lock(vtcm_hap_context_id(&hap)) == 0);
    CHECK(HAP_compute_res_hmx_unlock(vtcm_hap_context_id(&hap)) == 0);
    close_pool(pool);

    mock_hap = (struct mock_hap){.is_before_v68 = 1};
    CHECK(vtcm_hap_open_with(&hap, &with_hmx, &provider) == (int)HAP_COMPUTE_RES_NOT_SUPPORTED);
    CHECK(!mock_hap.is_reserved);
}

static void before_v68_the_memory_is_kept(void) {
    uint8_t in[100], out[100];
    mock_hap = (struct mock_hap){.is_before_v68 = 1};
    vtcm_pool *pool = open_pool(&(vtcm_hap_config){.size = MOCK_VTCM});
    const vtcm_buffer all = test_buffer(pool, 1, MOCK_VTCM, VTCM_SCOPE_VTCM);
    count_up(in, sizeof in);
    OK(vtcm_write(pool, all, 0, in, sizeof in));
    CHECK(mock_hap.attr.is_one_page && !gives_way_to(pool, 1));
    OK(vtcm_lease_release(pool, NULL, VTCM_CONTENTS_SAVED));
    CHECK(mock_hap.is_held);
    OK(vtcm_lease_regain(pool));
    OK(vtcm_read(pool, all, 0, out, sizeof out));
    CHECK(!memcmp(in, out, sizeof in));
    close_pool(pool);

    mock_hap = (struct mock_hap){.is_before_v68 = 1, .total = 256 * KIB};
    const vtcm_hap_config shared = {.flags = VTCM_HAP_MUST_SHARE};
    CHECK(vtcm_hap_open_with(&hap, &shared, &provider) == (int)HAP_COMPUTE_RES_NOT_SUPPORTED);
    CHECK(vtcm_hap_open(&hap, 0, 0, &provider) == 0 && mock_hap.attr.size == 256 * KIB);
    CHECK(vtcm_hap_close(&hap) == 0);
}

void test_provider(void) {
    a_failure_at_any_step_leaves_nothing_reserved();
    bad_arguments_reach_no_manager();
    it_asks_for_one_page_where_there_is_one();
    a_timeout_is_zero_or_at_least_200_us();
    an_equal_peer_gets_its_turn();
    hmx_comes_with_the_same_reservation();
    before_v68_the_memory_is_kept();
}
