/* The example has another name for the header that vtcm_add_model writes. */
#include "model.h"
