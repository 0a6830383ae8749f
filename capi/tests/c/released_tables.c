/* Runs the plan and the schedule whose headers `vtcm` 0.2.0 wrote. */
#include "../../examples/platform.h"

#include "../../../cli/tests/release-0.2.0/plan.h"
#include "../../../cli/tests/release-0.2.0/schedule.h"

#define T(name) SCHEDULE_TENSOR_##name
enum { NONE = SCHEDULE_COUNT };

static const size_t given[] = {T(IN), T(STEM_WEIGHTS), T(HEAD_WEIGHTS)};
static const struct {
    size_t result, replaced, arguments[2];
} steps[SCHEDULE_STEPS] = {
    {T(SKIP), T(IN), {NONE, NONE}},
    {T(TILES), NONE, {T(SKIP), T(STEM_WEIGHTS)}},
    {T(WIDE), NONE, {T(TILES), NONE}},
    {T(A_B), NONE, {T(WIDE), NONE}},
    {T(SMALL), NONE, {T(A_B), NONE}},
    {T(LOGITS), NONE, {T(SMALL), T(HEAD_WEIGHTS)}},
    {T(OUT), T(LOGITS), {T(SKIP), NONE}},
};

typedef struct model {
    vtcm_pool *pool;
    vtcm_plan *plan;
} model;

static size_t steps_run, wrong_bytes;

/* No two tensors have the same bytes. */
static uint8_t byte_of(size_t tensor, size_t at) { return (uint8_t)(at % 251 + 19 * tensor); }

static void write_contents(vtcm_span span, size_t tensor) {
    for (size_t at = 0; at < span.size; at++) ((uint8_t *)span.data)[at] = byte_of(tensor, at);
}

static void check_contents(vtcm_span span, size_t tensor) {
    wrong_bytes += span.size != plan_rows[tensor].size;
    for (size_t at = 0; at < span.size; at++) wrong_bytes += ((uint8_t *)span.data)[at] != byte_of(tensor, at);
}

static vtcm_status run_step(void *context, size_t step, const vtcm_span *scratch) {
    const model *m = context;
    vtcm_span span;
    TRY(vtcm_plan_tensor(m->pool, m->plan, step, steps[step].result, &span));
    if (steps[step].replaced != NONE) check_contents(span, steps[step].replaced);
    write_contents(span, steps[step].result);
    for (size_t i = 0; i < 2 && steps[step].arguments[i] != NONE; i++) {
        TRY(vtcm_plan_tensor(m->pool, m->plan, step, steps[step].arguments[i], &span));
        check_contents(span, steps[step].arguments[i]);
    }
    steps_run++;
    return (void)scratch, VTCM_OK;
}

static vtcm_status run_plan(vtcm_pool *pool, vtcm_dma *dma) {
    static uint8_t storage[PLAN_STORAGE];
    const vtcm_layout peak = {.segments = 1, .segment_size = PLAN_PEAK, .align = PLAN_ALIGN};
    vtcm_span arena = {0}, span;
    model m = {.pool = pool};
    TRY(vtcm_alloc(pool, &peak, &arena.buffer));
    TRY(vtcm_plan_init(pool, &plan_tables, &arena, NULL, storage, sizeof storage, &m.plan));
    for (size_t step = 0; step < PLAN_STEPS; step++) {
        for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
            if (plan_rows[given[i]].lower != step) continue;
            TRY(vtcm_plan_tensor(pool, m.plan, step, given[i], &span));
            write_contents(span, given[i]);
        }
        TRY(run_step(&m, step, NULL));
    }
    return (void)dma, vtcm_free(pool, arena.buffer);
}

static vtcm_status run_schedule(vtcm_pool *pool, vtcm_dma *dma) {
    static uint8_t homes[SCHEDULE_DDR_BYTES] __attribute__((aligned(SCHEDULE_DDR_ALIGN)));
    static uint8_t storage[SCHEDULE_STORAGE];
    const vtcm_layout peak = {.segments = 1, .segment_size = SCHEDULE_PEAK, .align = SCHEDULE_ALIGN};
    const vtcm_span ddr = {.data = homes, .size = sizeof homes};
    vtcm_span arena = {0}, home;
    model m = {.pool = pool};
    TRY(vtcm_alloc(pool, &peak, &arena.buffer));
    TRY(vtcm_plan_init(pool, &schedule_tables, &arena, &ddr, storage, sizeof storage, &m.plan));
    for (size_t i = 0; i < sizeof given / sizeof *given; i++) {
        TRY(vtcm_plan_home(pool, m.plan, given[i], &home));
        write_contents(home, given[i]);
    }
    TRY(vtcm_plan_run(dma, m.plan, VTCM_RUN_YIELD, run_step, &m));
    TRY(vtcm_plan_home(pool, m.plan, T(OUT), &home));
    check_contents(home, T(OUT));
    return vtcm_free(pool, arena.buffer);
}

int main(void) {
    /* Only the examples need these. */
    (void)fill_randomly, (void)saturate, (void)schedule_names;
    if (with_vtcm(16 * 1024, run_plan) || with_vtcm(2 * 1024, run_schedule)) return 1;
    const int matches = wrong_bytes == 0 && steps_run == PLAN_STEPS + SCHEDULE_STEPS;
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
