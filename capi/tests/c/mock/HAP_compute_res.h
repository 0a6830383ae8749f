/* A mock of the Hexagon SDK's header, with the rules that its documentation states. */
#ifndef HAP_COMPUTE_RES_H
#define HAP_COMPUTE_RES_H

#define HAP_COMPUTE_RES_NOT_SUPPORTED 0x80000404

typedef struct {
    unsigned block_size, page_list_len;
    struct {
        unsigned page_size, num_pages;
    } page_list[8];
} compute_res_vtcm_page_t;

typedef struct {
    unsigned cache_mode, size, page, is_one_page, has_hmx;
    int (*callback)(unsigned context, void *user);
    void *user;
} compute_res_attr_t;

int HAP_compute_res_query_VTCM(unsigned application, unsigned *total, compute_res_vtcm_page_t *total_layout,
                               unsigned *available, compute_res_vtcm_page_t *available_layout);
int HAP_compute_res_attr_init(compute_res_attr_t *attr);
int HAP_compute_res_attr_set_serialize(compute_res_attr_t *attr, unsigned char on);
int HAP_compute_res_attr_set_cache_mode(compute_res_attr_t *attr, unsigned char on);
int HAP_compute_res_attr_set_hmx_param(compute_res_attr_t *attr, unsigned char on);
int HAP_compute_res_attr_set_vtcm_param(compute_res_attr_t *attr, unsigned size, unsigned char is_one_page);
int HAP_compute_res_attr_set_vtcm_param_v2(compute_res_attr_t *attr, unsigned size, unsigned min_page_size,
                                           unsigned min_size);
int HAP_compute_res_attr_set_release_callback(compute_res_attr_t *attr, int (*callback)(unsigned, void *),
                                              void *user);
unsigned HAP_compute_res_acquire(compute_res_attr_t *attr, unsigned timeout_us);
void *HAP_compute_res_attr_get_vtcm_ptr(compute_res_attr_t *attr);
int HAP_compute_res_attr_get_vtcm_ptr_v2(compute_res_attr_t *attr, void **base, unsigned *size);
int HAP_compute_res_acquire_cached(unsigned context, unsigned timeout_us);
int HAP_compute_res_release_cached(unsigned context);
int HAP_compute_res_release(unsigned context);
int HAP_compute_res_hmx_lock(unsigned context);
int HAP_compute_res_hmx_unlock(unsigned context);

/* The rest is the mock's own, for tests to steer and inspect it. */
enum { MOCK_VTCM = 64 * 1024, MOCK_ERROR = 39, MOCK_PRIORITY = 100 };

extern struct mock_hap {
    /* The call that fails, counted from 1; 0 for none. */
    int failing_call;
    int asks_during_acquire, is_before_v68;
    /* The size of VTCM; 0 for MOCK_VTCM. Only that much of it is memory. */
    unsigned total;
    /* The calling thread's; 0 for MOCK_PRIORITY. A larger number is a lower priority. */
    int thread_priority;

    int calls, is_reserved, is_held, is_hmx_locked, releases, held_priority;
    unsigned timeout_us;
    compute_res_attr_t attr;
} mock_hap;

/* A client of this priority wants the memory. */
void mock_hap_ask_at(int priority);
/* The client of the highest priority does. */
void mock_hap_ask(void);

#endif
