#include "vtcm.h"

/* CMake's vtcm::hap defines this, so that a shared object does not export the provider. */
#ifdef VTCM_HAP_HIDDEN
#pragma GCC visibility push(hidden)
#endif
#include "vtcm_hap.h"
#ifdef VTCM_HAP_HIDDEN
#pragma GCC visibility pop
#endif

#include "HAP_compute_res.h"

/* Weak, and declared here, so that this file needs neither QuRT's headers nor a recent SDK.
 * The last is what HAP_compute_res_update_priority calls. */
__attribute__((weak)) unsigned qurt_thread_get_id(void);
__attribute__((weak)) int qurt_thread_get_priority(unsigned thread);
__attribute__((weak)) int compute_resource_update_priority(unsigned context, unsigned short priority);

#define REFUSED (-1)
#define NOT_SUPPORTED ((int)HAP_COMPUTE_RES_NOT_SUPPORTED)
#define SHORTEST_WAIT_US 200u
#define LOWEST_PRIORITY 255
#define SMALLEST_PAGE (4u << 10)
#define LARGEST_PAGE (16u << 20)
#define VTCM_BEFORE_V68 (256u << 10)

/* Which thread runs this is not known, so it only sets the flag. */
static int on_release_request(unsigned context, void *wanted) {
    (void)context;
    vtcm_request_release((vtcm_release_flag *)wanted);
    return 0;
}

static int32_t give_region(void *context, void **base, size_t *size) {
    const vtcm_hap *hap = (const vtcm_hap *)context;
    *base = hap->base;
    *size = hap->size;
    return 0;
}

static void keep_region(void *context) { (void)context; }

static int32_t acquire(void *context, void **base, size_t *size) {
    const vtcm_hap *hap = (const vtcm_hap *)context;
    const int error = HAP_compute_res_acquire_cached(hap->context, hap->timeout_us);
    return error ? error : give_region(context, base, size);
}

/* Only a client of higher priority can ask for the memory, and each acquire resets ours. */
static int32_t acquire_and_step_down(void *context, void **base, size_t *size) {
    const int32_t error = acquire(context, base, size);
    if (!error && qurt_thread_get_id && qurt_thread_get_priority && compute_resource_update_priority) {
        const int priority = qurt_thread_get_priority(qurt_thread_get_id());
        /* If this fails, the memory is ours all the same. */
        if (priority > 0 && priority < LOWEST_PRIORITY) {
            compute_resource_update_priority(((vtcm_hap *)context)->context, (unsigned short)(priority + 1));
        }
    }
    return error;
}

static void release(void *context) {
    HAP_compute_res_release_cached(((const vtcm_hap *)context)->context);
}

/* The smallest page that holds `size` bytes. If VTCM has none, 0 asks for the fewest pages. */
static unsigned page_for(unsigned size, const compute_res_vtcm_page_t *layout) {
    unsigned page = SMALLEST_PAGE, i;
    if (size > LARGEST_PAGE) return 0;
    while (page < size) page *= 4;
    for (i = 0; i < layout->page_list_len; i++) {
        if (layout->page_list[i].page_size >= page) return page;
    }
    return 0;
}

static int reserve(vtcm_hap *hap, const vtcm_hap_config *config, compute_res_attr_t *attr) {
    const int error = config->add_attributes ? config->add_attributes(config->context, attr) : 0;
    if (error) return error;
    hap->context = HAP_compute_res_acquire(attr, hap->timeout_us);
    return hap->context ? 0 : REFUSED;
}

/* Cache mode keeps the reservation, and its address, while other clients have the memory. */
static int reserve_to_share(vtcm_hap *hap, const vtcm_hap_config *config, unsigned size, unsigned page) {
    compute_res_attr_t attr;
    int error = HAP_compute_res_attr_init(&attr);
    if (!error) error = HAP_compute_res_attr_set_serialize(&attr, 0);
    if (!error) error = HAP_compute_res_attr_set_cache_mode(&attr, 1);
    if (!error) error = HAP_compute_res_attr_set_vtcm_param_v2(&attr, size, page, 0);
    if (!error) error = HAP_compute_res_attr_set_release_callback(&attr, on_release_request, &hap->wanted);
    if (!error) error = reserve(hap, config, &attr);
    if (!error) error = HAP_compute_res_attr_get_vtcm_ptr_v2(&attr, &hap->base, &hap->size);
    return error;
}

/* Before v68, memory that was given up may come back at another address. So it is kept. */
static int reserve_to_keep(vtcm_hap *hap, const vtcm_hap_config *config) {
    compute_res_attr_t attr;
    int error;
    hap->size = config->size ? (unsigned)config->size : VTCM_BEFORE_V68;
    if (hap->size < config->size) return REFUSED;
    error = HAP_compute_res_attr_init(&attr);
    if (!error) error = HAP_compute_res_attr_set_vtcm_param(&attr, hap->size, 1);
    if (!error) error = reserve(hap, config, &attr);
    if (error) return error;
    hap->base = HAP_compute_res_attr_get_vtcm_ptr(&attr);
    return hap->base ? 0 : REFUSED;
}

static int is_understood(const vtcm_hap_config *config) {
    size_t i;
    for (i = 0; i < sizeof config->reserved / sizeof config->reserved[0]; i++) {
        if (config->reserved[i]) return 0;
    }
    return !(config->flags & ~(uint32_t)(VTCM_HAP_KEEP_PRIORITY | VTCM_HAP_MUST_SHARE));
}

int vtcm_hap_open_with(vtcm_hap *hap, const vtcm_hap_config *config, vtcm_provider *provider) {
    /* Some systems reject null layouts. */
    compute_res_vtcm_page_t total_layout, available_layout;
    unsigned total = 0, available = 0;
    vtcm_provider hooks;
    int error;

    if (!hap) return REFUSED;
    hap->context = 0;
    if (!config || !provider || !is_understood(config)) return REFUSED;
    hap->timeout_us = config->timeout_us;
    if (hap->timeout_us != 0 && hap->timeout_us < SHORTEST_WAIT_US) hap->timeout_us = SHORTEST_WAIT_US;

    hooks.acquire = config->flags & VTCM_HAP_KEEP_PRIORITY ? acquire : acquire_and_step_down;
    hooks.release = release;
    hooks.wanted = &hap->wanted;
    hooks.context = hap;
    error = HAP_compute_res_query_VTCM(0, &total, &total_layout, &available, &available_layout);
    if (error == NOT_SUPPORTED && !(config->flags & VTCM_HAP_MUST_SHARE)) {
        hooks.acquire = give_region;
        hooks.release = keep_region;
        error = reserve_to_keep(hap, config);
    } else if (!error) {
        const unsigned size = config->size ? (unsigned)config->size : total;
        if (config->size > total) return REFUSED;
        error = reserve_to_share(hap, config, size, page_for(size, &total_layout));
    }
    if (error) {
        vtcm_hap_close(hap);
        return error;
    }
    *provider = hooks;
    return 0;
}

int vtcm_hap_open(vtcm_hap *hap, size_t size, unsigned timeout_us, vtcm_provider *provider) {
    vtcm_hap_config config = {0};
    config.size = size;
    config.timeout_us = timeout_us;
    return vtcm_hap_open_with(hap, &config, provider);
}

unsigned vtcm_hap_context_id(const vtcm_hap *hap) { return hap ? hap->context : 0; }

int vtcm_hap_close(vtcm_hap *hap) {
    unsigned context;
    if (!hap || !hap->context) return 0;
    context = hap->context;
    hap->context = 0;
    return HAP_compute_res_release(context);
}
