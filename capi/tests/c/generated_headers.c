/* The plan and the schedule that `vtcm plan` writes for capi/examples/model.csv, as C and as C++. */
#include <stdio.h>
#include <string.h>

#include "vtcm.h"

#include "model.h"
#include "plan.h"

#define CHECK(holds) do { if (!(holds)) return printf("line %d: %s\n", __LINE__, #holds), 1; } while (0)

static int has_action(uint32_t action, size_t tensor) {
    for (size_t i = 0; i < MODEL_USE_COUNT; i++) {
        if (model_uses[i].action == action && model_uses[i].tensor == tensor) return 1;
    }
    return 0;
}

int main(void) {
    static uint8_t pool_storage[VTCM_POOL_STORAGE(1, 0)], storage[PLAN_STORAGE];
    /* Static, because C and C++ share no other way to start from zeros without a warning. */
    static vtcm_pool_config config;
    static vtcm_sim_config sim;
    static vtcm_layout peak;
    static vtcm_span arena;
    vtcm_pool *pool;
    vtcm_plan *plan;
    void *base;
    config.size = 64 * 1024, config.max_buffers = 1;
    peak.segments = 1, peak.segment_size = PLAN_PEAK, peak.align = PLAN_ALIGN;
    CHECK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &sim, &pool) == VTCM_OK);
    CHECK(vtcm_alloc(pool, &peak, &arena.buffer) == VTCM_OK);
    CHECK(vtcm_segment(pool, arena.buffer, 0, &base) == VTCM_OK);
    CHECK(vtcm_plan_init(pool, &plan_tables, &arena, NULL, storage, sizeof storage, &plan) == VTCM_OK);
    for (size_t i = 0; i < PLAN_COUNT; i++) {
        vtcm_span tensor;
        CHECK(vtcm_plan_tensor(pool, plan, plan_rows[i].lower, i, &tensor) == VTCM_OK);
        CHECK(tensor.data == (uint8_t *)base + plan_rows[i].offset && tensor.size == plan_rows[i].size);
        CHECK(strcmp(plan_rows[i].name, model_names[i]) == 0);
    }
    CHECK(vtcm_free(pool, arena.buffer) == VTCM_OK && vtcm_pool_destroy(pool) == VTCM_OK);

    /* The schedule still has what scheduled_model.c is there to show. */
    int is_any_in_place = 0;
    for (size_t i = 0; i < model_tables.stay_count; i++) is_any_in_place |= model_stays[i].replaces != 0;
    CHECK(is_any_in_place);
    CHECK(has_action(VTCM_USE_SPILL, MODEL_TENSOR_SKIP) && has_action(VTCM_USE_FILL, MODEL_TENSOR_SKIP));
    CHECK(has_action(VTCM_USE_STREAM_OUT, MODEL_TENSOR_OUTPUT));
    return 0;
}
