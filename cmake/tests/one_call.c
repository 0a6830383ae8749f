/* A shared object that needs next to none of the library. It is only linked. */
#include "vtcm.h"

const char *one_call(vtcm_status status) { return vtcm_status_text(status); }
