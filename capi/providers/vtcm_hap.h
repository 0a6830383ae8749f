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

/**
 * Reserves `size` bytes of VTCM in one page, or all of it if `size` is 0, and fills in `provider`
 * for a vtcm_pool_config. Each wait for the memory lasts at most `timeout_us`.
 *
 * Returns 0, the resource manager's error code, or -1 if it refused without one.
 */
int vtcm_hap_open(vtcm_hap *hap, size_t size, unsigned timeout_us, vtcm_provider *provider);

/** Ends the reservation, after vtcm_pool_destroy. Returns 0 or the resource manager's error code. */
int vtcm_hap_close(vtcm_hap *hap);

#ifdef __cplusplus
}
#endif

#endif
