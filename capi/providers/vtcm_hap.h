/* A vtcm_provider over Qualcomm's compute resource manager. Compile vtcm_hap.c against your
 * Hexagon SDK. It has been tested only against a mock of HAP_compute_res.h. */
#ifndef VTCM_HAP_H
#define VTCM_HAP_H

#include "vtcm.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A reservation of VTCM. Keep it in place and out of VTCM while it is open. The fields are private. */
typedef struct vtcm_hap {
    unsigned context;
    unsigned timeout_us;
    unsigned size;
    void *base;
    vtcm_release_flag wanted;
} vtcm_hap;

/** Holds VTCM at the thread's own priority, so that a client of equal priority cannot ask for it. */
#define VTCM_HAP_KEEP_PRIORITY 1
/** Before v68, gives HAP_COMPUTE_RES_NOT_SUPPORTED instead of VTCM that is never yielded. */
#define VTCM_HAP_MUST_SHARE 2

/** What to reserve. Start from all zeros. */
typedef struct vtcm_hap_config {
    /** In bytes, or 0 for all of VTCM. They are in one page, if VTCM has a page that large. */
    size_t size;
    /** The longest wait for the memory, each time. 0 does not wait, and 1 to 199 count as 200. */
    uint32_t timeout_us;
    /** VTCM_HAP_ constants, joined with `|`. */
    uint32_t flags;
    /** If not null, adds to the request, as for HMX. `attributes` is a compute_res_attr_t. Leave its
     * VTCM size, cache mode and release callback alone. Returns 0, or a code that ends the open. */
    int (*add_attributes)(void *context, void *attributes);
    /** Passed to `add_attributes`. */
    void *context;
    /** Must be zero. */
    size_t reserved[4];
} vtcm_hap_config;

/**
 * Reserves VTCM, and fills in `provider` for a vtcm_pool_config. Before v68 the memory cannot be
 * shared, so it stays reserved until vtcm_hap_close.
 *
 * Returns 0, the code of the resource manager or of `add_attributes`, or -1 for a bad argument or a
 * refusal without a code. After a failure nothing is reserved.
 */
int vtcm_hap_open_with(vtcm_hap *hap, const vtcm_hap_config *config, vtcm_provider *provider);

/** As vtcm_hap_open_with, with only the size and the timeout set. */
int vtcm_hap_open(vtcm_hap *hap, size_t size, unsigned timeout_us, vtcm_provider *provider);

/** The resource manager's context ID, as HAP_compute_res_hmx_lock takes it, or 0 if closed. */
unsigned vtcm_hap_context_id(const vtcm_hap *hap);

/** Ends the reservation, after vtcm_pool_destroy. Returns 0 or the resource manager's error code. */
int vtcm_hap_close(vtcm_hap *hap);

#ifdef __cplusplus
}
#endif

#endif
