/* Puts a fault at every point of small seeded pipelines and schedules, in the simulator, and recovers as the docs say.
 * The result must be right, or the recovery refused. */
#include <string.h>

#include "check.h"

/* The first three are the simulator's own. A refused acquire comes with a request for VTCM at every kernel call. */
enum { KERNEL = VTCM_SIM_FAULT_ACQUIRE + 1, LOSSY_YIELD, TROUBLES, KERNEL_ERROR = -7 };
enum { LEN = 256, MOST_ROWS = 6, MOST_COLUMNS = 12 };

static uint8_t pool_storage[POOL_STORAGE], dma_storage[VTCM_DMA_STORAGE(6)], plan_storage[VTCM_PLAN_STORAGE(16, 16)];
static vtcm_pool *pool;
static vtcm_dma *dma;
static vtcm_plan *plan;
static uint32_t trouble, point, kernel_calls, errors, refusals, random_state;

static uint32_t below(uint32_t bound) { return (random_state = random_state * 1664525 + 1013904223) / 65536 % bound; }

static vtcm_status in_kernel(void) {
    const int is_due = kernel_calls++ == point;
    if (trouble == VTCM_SIM_FAULT_ACQUIRE || (is_due && trouble == LOSSY_YIELD)) OK(vtcm_sim_request_release(pool));
    return is_due && trouble == KERNEL ? KERNEL_ERROR : VTCM_OK;
}

/* Counts an error, which has to be what the trouble causes. */
static void expect(vtcm_status status) {
    static const vtcm_status caused[] = {VTCM_ERROR_DMA, VTCM_ERROR_TIMEOUT, VTCM_ERROR_PROVIDER, KERNEL_ERROR, VTCM_OK};
    CHECK(status == caused[trouble] && ++errors == 1);
}

static void at_every_point(uint32_t seed, void (*program)(void)) {
    for (trouble = 0; trouble < TROUBLES; trouble++) {
        for (point = 0; point == 0 || (trouble < KERNEL ? errors != 0 : kernel_calls >= point); point++) {
            const vtcm_pool_config config = {.size = 8192, .max_buffers = 4};
            kernel_calls = errors = 0, random_state = seed;
            OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &(vtcm_sim_config){.seed = seed}, &pool));
            OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 2 + below(5), dma_storage, sizeof dma_storage, &dma));
            OK(vtcm_dma_set_timeout(dma, 3));
            if (trouble < KERNEL) OK(vtcm_sim_inject(pool, trouble, point));
            program();
            OK(vtcm_dma_destroy(dma));
            OK(vtcm_pool_destroy(pool));
        }
        CHECK(point > 1);
    }
}

static vtcm_buffer alloc(size_t size) {
    vtcm_buffer buffer;
    OK(vtcm_alloc(pool, &(vtcm_layout){.segments = 1, .segment_size = size}, &buffer));
    return buffer;
}

static vtcm_status add_rows(void *context, const vtcm_step *step) {
    const vtcm_tile *x = &step->tiles[0], *y = &step->tiles[1];
    for (size_t i = 0; i < x->extent[0]; i++) {
        uint32_t *sum = (uint32_t *)y->data + i;
        if (y->is_first) *sum = 0;
        for (size_t j = 0; j < x->extent[1]; j++) *sum += ((uint8_t *)x->data)[i * x->pitch[0] + j];
    }
    return (void)context, in_kernel();
}

/* Sums rows into DDR or VTCM. It yields by itself, or else pauses for a yield that loses everything. */
static void row_sums(void) {
    static uint8_t input[MOST_ROWS * MOST_COLUMNS];
    uint32_t sums[MOST_ROWS];
    const vtcm_axis rows = {.extent = 3 + below(4), .along = VTCM_LOOP(0)}, columns = {.extent = 6 + below(7), .along = VTCM_LOOP(1)};
    const vtcm_buffer resident = below(2) ? alloc(sizeof sums) : 0;
    const vtcm_operand operands[] = {
        {.span = {.data = input, .size = sizeof input}, .axes = {rows, columns}},
        {.span = {resident, resident ? NULL : sums, sizeof sums, 0}, .element = VTCM_U32, .axes = {rows}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {
        .loops = {{.extent = rows.extent, .tile = 2}, {.extent = columns.extent, .tile = 3 + below(3)}},
        .operands = operands, .operand_count = 2, .depth = 2 + below(2),
        .flags = below(2) * VTCM_DMA_BYPASS | (trouble == LOSSY_YIELD ? VTCM_RUN_PAUSE : VTCM_RUN_YIELD),
    };
    for (size_t i = 0; i < sizeof input; i++) input[i] = (uint8_t)below(256);

    for (vtcm_status status; (status = vtcm_pipeline_run(dma, &layer, add_rows, NULL)) != VTCM_OK;) {
        if (status == VTCM_ERROR_PAUSED) {
            OK(vtcm_lease_yield_if_wanted(pool, dma, VTCM_CONTENTS_LOST));
            if (resident) OK(vtcm_revive(pool, resident));
        } else if (status == VTCM_ERROR_ARGUMENT) {
            CHECK(resident && trouble == LOSSY_YIELD), refusals++;
        } else {
            expect(status);
        }
    }
    if (resident) OK(vtcm_read(pool, resident, 0, sums, rows.extent * 4)), OK(vtcm_free(pool, resident));
    for (size_t i = 0; i < rows.extent * columns.extent; i++) sums[i / columns.extent] -= input[i];
    for (size_t i = 0; i < rows.extent; i++) CHECK(sums[i] == 0);
}

static vtcm_status add_up(void *total, const vtcm_step *step) {
    const vtcm_status status = in_kernel();
    for (size_t i = 0; status == VTCM_OK && i < step->count[0]; i++) *(uint32_t *)total += ((uint8_t *)step->tiles[0].data)[i];
    return status;
}

/* With no output to lose, no finished step is repeated. */
static void a_sum_of_ones(void) {
    static uint8_t ones[1024];
    const vtcm_operand input = {.span = {.data = ones, .size = sizeof ones}, .axes = {{.extent = sizeof ones, .along = VTCM_LOOP(0)}}};
    vtcm_pipeline layer = {.loops = {{.extent = sizeof ones, .tile = 128}}, .operands = &input, .operand_count = 1, .flags = VTCM_RUN_YIELD};
    uint32_t total = 0;
    memset(ones, 1, sizeof ones);
    for (vtcm_status status; (status = vtcm_pipeline_run(dma, &layer, add_up, &total)) != VTCM_OK;) expect(status);
    CHECK(total == sizeof ones);
}

static vtcm_status copy_tile(void *context, const vtcm_step *step) {
    memcpy(step->tiles[1].data, step->tiles[0].data, step->count[0]);
    return kernel_calls++ == *(uint32_t *)context ? KERNEL_ERROR : VTCM_OK;
}

/* After an error a pipeline goes on where it stopped, unless the same struct now stands for other work. */
static void a_pipeline_resumes_only_the_same_work(void) {
    enum { NOTHING, INPUT, OUTPUT, CONTEXT, DONE, CHANGES };
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 4};
    OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &(vtcm_sim_config){.seed = 1}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    for (int change = NOTHING; change < CHANGES; change++) {
        uint8_t input[LEN], output[LEN] = {0};
        uint32_t failing_calls[] = {5, 5};
        const vtcm_axis axis = {.extent = LEN, .along = VTCM_LOOP(0)};
        const vtcm_operand operands[] = {
            {.span = {.data = input, .size = LEN}, .axes = {axis}},
            {.span = {.data = output, .size = LEN}, .axes = {axis}, .flags = VTCM_OUTPUT},
        };
        vtcm_pipeline layer = {.loops = {{.extent = LEN, .tile = LEN / 8}}, .operands = operands, .operand_count = 2};
        count_up(input, LEN), kernel_calls = 0;
        CHECK(vtcm_pipeline_run(dma, &layer, copy_tile, failing_calls) == KERNEL_ERROR && layer.done == 5);

        input[0] += change == INPUT, output[1] += change == OUTPUT, layer.done *= change != DONE;
        OK(vtcm_pipeline_run(dma, &layer, copy_tile, &failing_calls[change == CONTEXT]));
        CHECK(kernel_calls == (change == NOTHING ? 6 + 3 : 6 + 8) && layer.done == 0 && !memcmp(input, output, LEN));
    }
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(pool));
}

static vtcm_status copy_and_yield(void *context, const vtcm_step *step) { return OK(vtcm_sim_request_release(pool)), copy_tile(context, step); }

/* It starts again where it could not see a change: in VTCM that it left yielded, or in an output that has shares. */
static void a_pipeline_trusts_only_bytes_that_it_has_read(int has_shares) {
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 4};
    uint8_t input[LEN], output[LEN];
    uint32_t failing_call = has_shares ? 2 : 99;
    OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &(vtcm_sim_config){.seed = 1}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    const vtcm_axis axis = {.extent = LEN, .along = VTCM_LOOP(0)};
    const vtcm_operand operands[] = {
        {.span = {.buffer = alloc(LEN)}, .axes = {axis}}, {.span = {.data = output, .size = LEN}, .axes = {axis}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {
        .loops = {{.extent = LEN, .tile = LEN / 8}}, .operands = operands, .operand_count = 2, .flags = VTCM_RUN_YIELD, .shares = 1 + has_shares,
    };
    count_up(input, LEN), kernel_calls = 0;
    OK(vtcm_write(pool, operands[0].span.buffer, 0, input, LEN));
    if (!has_shares) OK(vtcm_sim_inject(pool, VTCM_SIM_FAULT_ACQUIRE, 2));
    CHECK(vtcm_pipeline_run(dma, &layer, copy_and_yield, &failing_call) != VTCM_OK && layer.done != 0);

    OK(vtcm_lease_regain(pool));
    if (has_shares) memset(output, 0xEE, LEN);
    else input[0]++, OK(vtcm_write(pool, operands[0].span.buffer, 0, input, LEN));
    OK(vtcm_pipeline_run(dma, &layer, copy_and_yield, &failing_call));
    CHECK(!memcmp(input, output, LEN / 2));
    OK(vtcm_free(pool, operands[0].span.buffer));
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(pool));
}

static uint8_t *tensor(size_t step, size_t index) {
    vtcm_span span;
    OK(vtcm_plan_tensor(pool, plan, step, index, &span));
    return span.data;
}

static vtcm_status add_tiles(void *context, const vtcm_step *step) {
    const uint8_t *x = step->tiles[0].data, *y = step->tiles[1].data;
    for (size_t i = 0; i < step->count[0]; i++) ((uint8_t *)step->tiles[2].data)[i] = x[i] + y[i];
    return (void)context, in_kernel();
}

/* Steps 0 to 2 each double a tensor in its place. Step 3 streams the sum of the last and tensor 2. */
static vtcm_status operate(void *context, size_t step, const vtcm_span *scratch) {
    vtcm_operand sides[3] = {{.flags = 0}, {.flags = 0}, {.flags = VTCM_OUTPUT}};
    FAILS(ARGUMENT, vtcm_plan_tensor(pool, plan, (step + 1) % 4, (step + 1) % 4, &sides[0].span));
    if (!scratch) {
        for (int i = 0; i < LEN; i++) tensor(step, step + 1)[i] = 2 * tensor(step, step)[i];
        return in_kernel();
    }
    FAILS(BUSY, vtcm_plan_run(dma, plan, 0, operate, context));
    for (size_t i = 0; i < 3; i++) {
        sides[i].axes[0] = (vtcm_axis){.extent = LEN, .along = VTCM_LOOP(0)};
        OK(vtcm_plan_tensor(pool, plan, step, 2 + i, &sides[i].span));
    }
    vtcm_pipeline layer = {
        .loops = {{.extent = LEN, .tile = 128}}, .operands = sides, .operand_count = 3, .scratch = *scratch, .flags = VTCM_RUN_YIELD,
    };
    return vtcm_pipeline_run(dma, &layer, add_tiles, NULL);
}

/* Runs a schedule three times. The input is written at first and when a run is refused, by a call or a kept pointer. */
static void a_schedule(void) {
    static uint8_t memory[3 * LEN];
    const int reuses_input = random_state % 3 != 0, keeps_pointer = random_state % 3 == 2;
    const vtcm_place stays[] = {
        {.upper = 1, .size = LEN}, {.upper = 2, .size = LEN, .replaces = 1}, {.lower = 1, .upper = 3, .size = LEN, .replaces = 2},
        {.lower = 2, .upper = 4, .size = LEN, .replaces = 3}, {.lower = 3, .upper = 4, .size = 2 * LEN, .offset = LEN},
    };
    const vtcm_place homes[] = {
        {.upper = reuses_input ? 1 : 4, .size = LEN}, {.upper = 1}, {.lower = 1, .upper = 4, .size = LEN, .offset = reuses_input ? 0 : LEN},
        {.upper = 1}, {.lower = 3, .upper = 4, .size = LEN, .offset = 2 * LEN},
    };
    const vtcm_use uses[] = {
        {0, VTCM_USE_FILL, 0, 0, {0}}, {0, VTCM_USE_WRITE, 1, 1, {0}}, {1, VTCM_USE_READ, 1, 1, {0}}, {1, VTCM_USE_SPILL, 2, 2, {0}},
        {2, VTCM_USE_READ, 2, 2, {0}}, {2, VTCM_USE_WRITE, 3, 3, {0}}, {3, VTCM_USE_READ, 3, 3, {0}}, {3, VTCM_USE_STREAM_IN, 2, 0, {0}},
        {3, VTCM_USE_STREAM_OUT, 4, 0, {0}}, {3, VTCM_USE_SCRATCH, 0, 4, {0}},
    };
    const vtcm_tables tables = {stays, 5, homes, 5, uses, 10, {0}};
    const vtcm_span arena = {.buffer = alloc(3 * LEN)}, ddr = {.data = memory, .size = sizeof memory};
    vtcm_span input, output;
    OK(vtcm_plan_init(pool, &tables, &arena, &ddr, plan_storage, sizeof plan_storage, &plan));

    OK(vtcm_plan_home(pool, plan, 0, &input));
    memset(input.data, 3, LEN);
    for (int run = 0; run < 3; run++) {
        for (vtcm_status status; (status = vtcm_plan_run(dma, plan, VTCM_RUN_YIELD, operate, NULL)) != VTCM_OK;) {
            if (status != VTCM_ERROR_LOST) {
                expect(status);
                continue;
            }
            CHECK(reuses_input), refusals++;
            /* Bytes that are as the run left them can be announced only by the call. */
            if (!keeps_pointer || *(uint8_t *)input.data == 3) OK(vtcm_plan_home(pool, plan, 0, &input));
            memset(input.data, 3, LEN);
        }
        OK(vtcm_plan_home(pool, plan, 4, &output));
        for (int i = 0; i < LEN; i++) CHECK(((uint8_t *)output.data)[i] == 3 * 4 + 3 * 8);
        if (trouble == LOSSY_YIELD) OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
    }
    OK(vtcm_free(pool, arena.buffer));
}

/* Step `s` triples state 0 and adds `s`. Step 3 also counts the runs in state 1, which is in DDR. */
static vtcm_status update(void *context, size_t step, const vtcm_span *scratch) {
    for (int i = 0; i < LEN; i++) tensor(step, 0)[i] = (uint8_t)(3 * tensor(step, 0)[i] + step);
    for (int i = 0; scratch && i < LEN; i++) tensor(step, 1)[i]++;
    return (void)context, in_kernel();
}

/* Runs a schedule with state three times. The state is written at first, and again when a run is refused. */
static void a_schedule_with_state(void) {
    static uint8_t memory[2 * LEN];
    const vtcm_place stays[] = {
        {.upper = 3, .size = LEN}, {.lower = 3, .upper = 4, .size = LEN, .offset = LEN}, {.lower = 3, .upper = 4, .size = LEN},
    };
    const vtcm_place homes[] = {{.upper = 4, .size = LEN}, {.upper = 4, .size = LEN, .offset = LEN}};
    const vtcm_use uses[] = {
        {0, VTCM_USE_FILL_UPDATE, 0, 0, {0}}, {1, VTCM_USE_UPDATE, 0, 0, {0}}, {2, VTCM_USE_UPDATE_SPILL, 0, 0, {0}},
        {3, VTCM_USE_FILL_UPDATE_SPILL, 0, 1, {0}}, {3, VTCM_USE_STREAM_UPDATE, 1, 0, {0}}, {3, VTCM_USE_SCRATCH, 0, 2, {0}},
    };
    const vtcm_tables tables = {stays, 3, homes, 2, uses, 6, {0}};
    const vtcm_span arena = {.buffer = alloc(2 * LEN)}, ddr = {.data = memory, .size = sizeof memory};
    uint8_t expected[] = {1, 0};
    vtcm_span home;
    OK(vtcm_plan_init(pool, &tables, &arena, &ddr, plan_storage, sizeof plan_storage, &plan));

    memset(memory, expected[0], LEN), memset(memory + LEN, expected[1], LEN);
    for (int run = 0; run < 3; run++) {
        for (vtcm_status status; (status = vtcm_plan_run(dma, plan, VTCM_RUN_YIELD, update, NULL)) != VTCM_OK;) {
            if (status != VTCM_ERROR_LOST) {
                expect(status);
                continue;
            }
            refusals++;
            for (size_t i = 0; i < 2; i++) OK(vtcm_plan_home(pool, plan, i, &home)), memset(home.data, expected[i], LEN);
        }
        expected[0] = (uint8_t)(81 * expected[0] + 18), expected[1]++;
        for (int i = 0; i < 2 * LEN; i++) CHECK(memory[i] == expected[i / LEN]);
        if (trouble == LOSSY_YIELD) OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
    }
    OK(vtcm_free(pool, arena.buffer));
}

void test_recovery(void) {
    a_pipeline_resumes_only_the_same_work();
    a_pipeline_trusts_only_bytes_that_it_has_read(0), a_pipeline_trusts_only_bytes_that_it_has_read(1);
    for (uint32_t seed = 0; seed < 3; seed++) at_every_point(seed, a_sum_of_ones);
    for (uint32_t seed = 0; seed < 12; seed++) at_every_point(seed, row_sums);
    CHECK(refusals > 10), refusals = 0;
    for (uint32_t seed = 0; seed < 9; seed++) at_every_point(seed, a_schedule);
    CHECK(refusals > 100), refusals = 0;
    at_every_point(0, a_schedule_with_state);
    CHECK(refusals > 3);
}
