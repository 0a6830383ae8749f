#include "capi/examples/compiled_model.c"
#include "other.h"

#if OTHER_PEAK > 4096 || MODEL_PEAK <= 4096
#error Each model has its own capacity.
#endif
