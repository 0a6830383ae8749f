#include "capi/examples/compiled_model.c"
