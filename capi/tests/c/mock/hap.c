#include "../check.h"
#include "HAP_compute_res.h"

enum { CONTEXT = 77, THREAD = 5, SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 16 << 20 };

#define NOT_SUPPORTED ((int)HAP_COMPUTE_RES_NOT_SUPPORTED)
#define NEEDS_V68 if (mock_hap.is_before_v68) return NOT_SUPPORTED

struct mock_hap mock_hap;
static unsigned char memory[MOCK_VTCM] IN_VTCM;

static int outcome(void) { return ++mock_hap.calls == mock_hap.failing_call ? MOCK_ERROR : 0; }

static unsigned total_size(void) { return mock_hap.total ? mock_hap.total : MOCK_VTCM; }

static int is_page_size(unsigned size) {
    for (unsigned page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
        if (page == size) return 1;
    }
    return 0;
}

static void wait_for(unsigned timeout_us) {
    CHECK(timeout_us == 0 || timeout_us >= 200);
    mock_hap.timeout_us = timeout_us;
}

unsigned qurt_thread_get_id(void) { return THREAD; }

int qurt_thread_get_priority(unsigned thread) {
    CHECK(thread == THREAD);
    return mock_hap.thread_priority ? mock_hap.thread_priority : MOCK_PRIORITY;
}

void mock_hap_ask_at(int priority) {
    if (mock_hap.attr.callback && priority < mock_hap.held_priority) {
        mock_hap.attr.callback(CONTEXT, mock_hap.attr.user);
    }
}

void mock_hap_ask(void) { mock_hap_ask_at(1); }

int HAP_compute_res_query_VTCM(unsigned application, unsigned *total, compute_res_vtcm_page_t *total_layout,
                               unsigned *available, compute_res_vtcm_page_t *available_layout) {
    unsigned rest = total_size();
    NEEDS_V68;
    CHECK(application == 0 && total_layout && available_layout);
    total_layout->block_size = *total = *available = rest;
    total_layout->page_list_len = 0;
    for (unsigned shift = 24; shift >= 12; shift -= 2) {
        if (rest >> shift == 0) continue;
        total_layout->page_list[total_layout->page_list_len].page_size = 1u << shift;
        total_layout->page_list[total_layout->page_list_len++].num_pages = rest >> shift;
        rest &= (1u << shift) - 1;
    }
    *available_layout = *total_layout;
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
    NEEDS_V68;
    attr->cache_mode = on;
    return outcome();
}

int HAP_compute_res_attr_set_hmx_param(compute_res_attr_t *attr, unsigned char on) {
    NEEDS_V68;
    attr->has_hmx = on;
    return outcome();
}

int HAP_compute_res_attr_set_vtcm_param(compute_res_attr_t *attr, unsigned size, unsigned char is_one_page) {
    attr->size = size;
    attr->is_one_page = is_one_page;
    return outcome();
}

int HAP_compute_res_attr_set_vtcm_param_v2(compute_res_attr_t *attr, unsigned size, unsigned min_page_size,
                                           unsigned min_size) {
    NEEDS_V68;
    CHECK(min_page_size == 0 || is_page_size(min_page_size));
    /* Any other minimum would let the manager give less than was asked for. */
    CHECK(min_size == 0 || min_size == size);
    attr->size = size;
    attr->page = min_page_size;
    return outcome();
}

int HAP_compute_res_attr_set_release_callback(compute_res_attr_t *attr, int (*callback)(unsigned, void *),
                                              void *user) {
    NEEDS_V68;
    attr->callback = callback;
    attr->user = user;
    return outcome();
}

unsigned HAP_compute_res_acquire(compute_res_attr_t *attr, unsigned timeout_us) {
    CHECK(!mock_hap.is_reserved);
    wait_for(timeout_us);
    if (outcome() || attr->size > total_size() || attr->page > total_size()) return 0;
    mock_hap.attr = *attr;
    mock_hap.is_reserved = 1;
    mock_hap.is_held = !attr->cache_mode;
    return CONTEXT;
}

void *HAP_compute_res_attr_get_vtcm_ptr(compute_res_attr_t *attr) {
    CHECK(attr && mock_hap.is_reserved);
    return outcome() ? NULL : memory;
}

int HAP_compute_res_attr_get_vtcm_ptr_v2(compute_res_attr_t *attr, void **base, unsigned *size) {
    NEEDS_V68;
    CHECK(mock_hap.is_reserved);
    *base = memory;
    *size = attr->size;
    return outcome();
}

int HAP_compute_res_acquire_cached(unsigned context, unsigned timeout_us) {
    CHECK(context == CONTEXT && mock_hap.attr.cache_mode && mock_hap.is_reserved && !mock_hap.is_held);
    wait_for(timeout_us);
    if (outcome()) return MOCK_ERROR;
    mock_hap.is_held = 1;
    mock_hap.held_priority = qurt_thread_get_priority(THREAD);
    if (mock_hap.asks_during_acquire) mock_hap_ask();
    return 0;
}

int compute_resource_update_priority(unsigned context, unsigned short priority) {
    CHECK(context == CONTEXT && mock_hap.is_held && priority >= 1 && priority <= 255);
    if (outcome()) return MOCK_ERROR;
    mock_hap.held_priority = priority;
    return 0;
}

int HAP_compute_res_hmx_lock(unsigned context) {
    if (context != CONTEXT || !mock_hap.attr.has_hmx || !mock_hap.is_held) return MOCK_ERROR;
    mock_hap.is_hmx_locked = 1;
    return 0;
}

int HAP_compute_res_hmx_unlock(unsigned context) {
    CHECK(context == CONTEXT && mock_hap.is_hmx_locked);
    mock_hap.is_hmx_locked = 0;
    return 0;
}

int HAP_compute_res_release_cached(unsigned context) {
    CHECK(context == CONTEXT && mock_hap.attr.cache_mode && mock_hap.is_held && !mock_hap.is_hmx_locked);
    mock_hap.is_held = 0;
    mock_hap.releases++;
    /* The other client's data. */
    memset(memory, 0xDB, sizeof memory);
    return 0;
}

int HAP_compute_res_release(unsigned context) {
    CHECK(context == CONTEXT && mock_hap.is_reserved && !(mock_hap.attr.cache_mode && mock_hap.is_held));
    mock_hap.is_reserved = mock_hap.is_held = 0;
    return 0;
}
