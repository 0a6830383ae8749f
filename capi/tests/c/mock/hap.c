#include "../check.h"
#include "HAP_compute_res.h"

enum { CONTEXT = 77 };

struct mock_hap mock_hap;
static unsigned char memory[MOCK_VTCM] IN_VTCM;

static int outcome(void) { return ++mock_hap.calls == mock_hap.failing_call ? MOCK_ERROR : 0; }

void mock_hap_ask(void) { mock_hap.attr.callback(CONTEXT, mock_hap.attr.user); }

int HAP_compute_res_query_VTCM(unsigned application, unsigned *total, compute_res_vtcm_page_t *total_layout,
                               unsigned *available, compute_res_vtcm_page_t *available_layout) {
    CHECK(application == 0 && total_layout && available_layout);
    *total = *available = MOCK_VTCM;
    return outcome();
}

int HAP_compute_res_attr_init(compute_res_attr_t *attr) {
    memset(attr, 0, sizeof *attr);
    return outcome();
}

int HAP_compute_res_attr_set_serialize(compute_res_attr_t *attr, unsigned char on) {
    CHECK(attr && !on);
    return outcome();
}

int HAP_compute_res_attr_set_cache_mode(compute_res_attr_t *attr, unsigned char on) {
    attr->cache_mode = on;
    return outcome();
}

int HAP_compute_res_attr_set_vtcm_param_v2(compute_res_attr_t *attr, unsigned size, unsigned min_page_size,
                                           unsigned min_size) {
    CHECK(size <= MOCK_VTCM && min_page_size == size && min_size == size);
    attr->size = size;
    return outcome();
}

int HAP_compute_res_attr_set_release_callback(compute_res_attr_t *attr, int (*callback)(unsigned, void *),
                                              void *user) {
    attr->callback = callback;
    attr->user = user;
    return outcome();
}

unsigned HAP_compute_res_acquire(compute_res_attr_t *attr, unsigned timeout_us) {
    CHECK(attr->cache_mode && attr->callback && timeout_us && !mock_hap.is_reserved);
    if (outcome()) return 0;
    mock_hap.attr = *attr;
    mock_hap.is_reserved = 1;
    return CONTEXT;
}

int HAP_compute_res_attr_get_vtcm_ptr_v2(compute_res_attr_t *attr, void **base, unsigned *size) {
    CHECK(mock_hap.is_reserved);
    *base = memory;
    *size = attr->size;
    return outcome();
}

int HAP_compute_res_acquire_cached(unsigned context, unsigned timeout_us) {
    CHECK(context == CONTEXT && timeout_us && mock_hap.is_reserved && !mock_hap.is_held);
    if (outcome()) return MOCK_ERROR;
    mock_hap.is_held = 1;
    if (mock_hap.asks_during_acquire) mock_hap_ask();
    return 0;
}

int HAP_compute_res_release_cached(unsigned context) {
    CHECK(context == CONTEXT && mock_hap.is_held);
    mock_hap.is_held = 0;
    mock_hap.releases++;
    /* The other client's data. */
    memset(memory, 0xDB, sizeof memory);
    return 0;
}

int HAP_compute_res_release(unsigned context) {
    CHECK(context == CONTEXT && mock_hap.is_reserved && !mock_hap.is_held);
    mock_hap.is_reserved = 0;
    return 0;
}
