#include "vtcm_hap.h"

#include "HAP_compute_res.h"

/* Which thread runs this is not known, so it only sets the flag. */
static int on_release_request(unsigned context, void *wanted) {
    (void)context;
    vtcm_request_release((vtcm_release_flag *)wanted);
    return 0;
}

static int32_t acquire(void *context, void **base, size_t *size) {
    const vtcm_hap *hap = (const vtcm_hap *)context;
    *base = hap->base;
    *size = hap->size;
    return HAP_compute_res_acquire_cached(hap->context, hap->timeout_us);
}

static void release(void *context) {
    HAP_compute_res_release_cached(((const vtcm_hap *)context)->context);
}

/* Cache mode keeps the reservation, and its address, while other clients have the memory. */
static int describe(compute_res_attr_t *attr, unsigned size, vtcm_release_flag *wanted) {
    int error = HAP_compute_res_attr_init(attr);
    if (!error) error = HAP_compute_res_attr_set_serialize(attr, 0);
    if (!error) error = HAP_compute_res_attr_set_cache_mode(attr, 1);
    if (!error) error = HAP_compute_res_attr_set_vtcm_param_v2(attr, size, size, size);
    if (!error) error = HAP_compute_res_attr_set_release_callback(attr, on_release_request, wanted);
    return error;
}

int vtcm_hap_open(vtcm_hap *hap, size_t size, unsigned timeout_us, vtcm_provider *provider) {
    /* Some systems reject null layouts. */
    compute_res_vtcm_page_t total_layout, available_layout;
    compute_res_attr_t attr;
    unsigned total = 0, available = 0;
    int error;

    if (!hap || !provider) return -1;
    hap->context = 0;
    hap->timeout_us = timeout_us;
    error = HAP_compute_res_query_VTCM(0, &total, &total_layout, &available, &available_layout);
    if (error) return error;
    if (size > total) return -1;
    error = describe(&attr, size ? (unsigned)size : total, &hap->wanted);
    if (error) return error;

    hap->context = HAP_compute_res_acquire(&attr, timeout_us);
    if (!hap->context) return -1;
    error = HAP_compute_res_attr_get_vtcm_ptr_v2(&attr, &hap->base, &hap->size);
    if (error) {
        vtcm_hap_close(hap);
        return error;
    }
    provider->acquire = acquire;
    provider->release = release;
    provider->wanted = &hap->wanted;
    provider->context = hap;
    return 0;
}

int vtcm_hap_close(vtcm_hap *hap) {
    unsigned context;
    if (!hap || !hap->context) return 0;
    context = hap->context;
    hap->context = 0;
    return HAP_compute_res_release(context);
}
