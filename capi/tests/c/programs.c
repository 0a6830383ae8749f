/* Compiled models in the simulator, with the tables that examples/model keeps: refusals, and a fault at every point. */
#include <string.h>

#include "../../../examples/model/block_tables.h"
#include "../../examples/block.h"
#include "check.h"

/* The first three are the simulator's own. */
enum { KERNEL = VTCM_SIM_FAULT_ACQUIRE + 1, LOST_MEANWHILE, TROUBLES, KERNEL_ERROR = -7, POINT_STEP = 17 };

static uint8_t pool_storage[POOL_STORAGE], dma_storage[VTCM_DMA_STORAGE(4)], storage[MODEL_STORAGE + sizeof(pooled)], ddr[MODEL_DDR_BYTES];
static vtcm_pool *pool;
static vtcm_dma *dma;
static vtcm_program *program;
static vtcm_program_config config;
static image input;
static pooled output;
static const vtcm_span x = {.data = input, .size = sizeof input}, y = {.data = output, .size = sizeof output};
static uint32_t trouble, point, calls;

static void set_up(uint32_t seed) {
    const vtcm_pool_config size = {.size = 16384, .max_buffers = 4};
    OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &size, &(vtcm_sim_config){.seed = seed}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    OK(vtcm_dma_set_timeout(dma, 3));
    config = (vtcm_program_config){
        .tables = model_tables, .tables_size = sizeof model_tables, .constants = block_file,
        .constants_size = MODEL_CONSTANT_BYTES, .ddr = {.data = ddr, .size = sizeof ddr},
    };
    OK(vtcm_alloc(pool, &(vtcm_layout){.segments = 1, .segment_size = MODEL_PEAK}, &config.vtcm.buffer));
    OK(vtcm_program_init(pool, &config, storage, sizeof storage, &program));
    fill_image(input, seed);
    memset(output, 0, sizeof output);
    calls = 0;
}

static void tear_down(void) {
    OK(vtcm_free(pool, config.vtcm.buffer));
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(pool));
}

static vtcm_status troubled(void *context, const vtcm_call *call) {
    const int is_due = calls++ == point;
    if (is_due && trouble == VTCM_SIM_FAULT_ACQUIRE) OK(vtcm_sim_request_release(pool));
    return is_due && trouble >= KERNEL ? KERNEL_ERROR : block_kernel(context, call);
}

static vtcm_status run(uint32_t flags) { return vtcm_program_run(dma, program, &x, 1, &y, 1, VTCM_RUN_YIELD | flags, troubled, NULL); }

static void a_run_goes_on_after_any_fault(void) {
    static const vtcm_status caused[] = {VTCM_ERROR_DMA, VTCM_ERROR_TIMEOUT, VTCM_ERROR_PROVIDER, KERNEL_ERROR, KERNEL_ERROR};
    set_up(0), point = UINT32_MAX;
    OK(run(0));
    const uint32_t all = calls;
    tear_down();
    for (trouble = 0; trouble < TROUBLES; trouble++) {
        for (point = 0; point < all; point += POINT_STEP) {
            const uint32_t cache = point % 2 ? VTCM_DMA_BYPASS : 0;
            set_up(point);
            if (trouble < KERNEL) OK(vtcm_sim_inject(pool, trouble, trouble == VTCM_SIM_FAULT_ACQUIRE ? 0 : point / 2));
            CHECK(run(cache) == caused[trouble]);
            if (trouble == LOST_MEANWHILE) {
                OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
                OK(vtcm_lease_regain(pool));
            }
            OK(run(cache | VTCM_RUN_RESUME));
            CHECK(is_block_of(output, input));
            CHECK(calls == all + (trouble == LOST_MEANWHILE ? point + 1 : trouble == KERNEL));
            tear_down();
        }
    }
}

static void a_run_starts_again_unless_it_is_told(void) {
    set_up(1), trouble = KERNEL, point = 20;
    CHECK(run(0) == KERNEL_ERROR);
    fill_image(input, 2);
    OK(run(0));
    CHECK(is_block_of(output, input));
    tear_down();
}

static vtcm_status inspect(void *context, const vtcm_call *call) {
    const vtcm_tensor_info *tensor = call->outputs->tensor;
    CHECK(strcmp(call->text, "CONV_2D") == 0 && call->index == 0 && call->op->windows[1].padding == 1);
    CHECK(tensor->element == VTCM_F32 && tensor->rank == 4 && tensor->shape[3] == CHANNELS && !call->sums && !call->scratch);
    CHECK(vtcm_call_scale(call, tensor, 0) == 1 && vtcm_call_zero_point(call, tensor, 0) == 0);
    FAILS(BUSY, vtcm_program_run(dma, program, &x, 1, &y, 1, 0, block_kernel, context));
    FAILS(BUSY, vtcm_free(pool, config.vtcm.buffer));
    return KERNEL_ERROR;
}

static vtcm_status without_pools(void *context, const vtcm_call *call) {
    return call->op->kind == VTCM_OP_MAX_POOL ? VTCM_ERROR_UNSUPPORTED : block_kernel(context, call);
}

static vtcm_status free_the_vtcm(void *context, const vtcm_call *call) {
    return (void)context, (void)call, vtcm_free(pool, config.vtcm.buffer);
}

static void says(const char *expected) {
    char text[100];
    vtcm_last_error(pool, text, sizeof text);
    CHECK(strcmp(text, expected) == 0);
}

static void wrong_arguments_are_refused(void) {
    static uint32_t edited[sizeof model_tables / 4];
    static uint8_t other_storage[MODEL_STORAGE], other_file[MODEL_CONSTANT_BYTES];
    const vtcm_span cut = {.data = output, .size = sizeof output - 1}, spilled = {.data = ddr, .size = sizeof ddr};
    vtcm_program *other;
    set_up(1);
    CHECK(vtcm_program_run(dma, program, &x, 1, &y, 1, 0, inspect, NULL) == KERNEL_ERROR);
    says("operators[0]: the kernel returned -7 for convolution");
    FAILS(UNSUPPORTED, vtcm_program_run(dma, program, &x, 1, &y, 1, 0, without_pools, NULL));
    says("operators[3]: the kernel does not support max_pool");
    FAILS(BUSY, vtcm_program_run(dma, program, &x, 1, &y, 1, 0, free_the_vtcm, NULL));
    says("operators[0]: in use by another call or a transfer");
    FAILS(ARGUMENT, vtcm_program_run(dma, program, &x, 1, &y, 0, 0, block_kernel, NULL));
    says("outputs: the model has 1, and was given 0");
    FAILS(ARGUMENT, vtcm_program_run(dma, program, &x, 2, &y, 1, 0, block_kernel, NULL));
    says("inputs: the model has 1, and was given 2");
    FAILS(BOUNDS, vtcm_program_run(dma, program, &x, 1, &cut, 1, 0, block_kernel, NULL));
    FAILS(OVERLAP, vtcm_program_run(dma, program, &x, 1, &x, 1, 0, block_kernel, NULL));
    FAILS(OVERLAP, vtcm_program_run(dma, program, &x, 1, &spilled, 1, 0, block_kernel, NULL));
    FAILS(OVERLAP, vtcm_program_run(dma, program, &x, 1, &(vtcm_span){.data = storage, .size = sizeof output}, 1, 0, block_kernel, NULL));
    FAILS(ARGUMENT, vtcm_program_run(dma, program, &x, 1, NULL, 1, 0, block_kernel, NULL));
    FAILS(ARGUMENT, vtcm_program_run(dma, program, &x, 1, &y, 1, VTCM_RUN_PAUSE, block_kernel, NULL));
    FAILS(HANDLE, vtcm_program_run(dma, (vtcm_program *)pool, &x, 1, &y, 1, 0, block_kernel, NULL));
    FAILS(STORAGE, vtcm_program_init(pool, &config, other_storage, sizeof other_storage - 1, &other));

    vtcm_program_config wrong = config;
    wrong.constants = other_file;
    FAILS(ARGUMENT, vtcm_program_init(pool, &wrong, other_storage, sizeof other_storage, &other));
    wrong = config, wrong.vtcm = spilled;
    FAILS(ARGUMENT, vtcm_program_init(pool, &wrong, other_storage, sizeof other_storage, &other));
    wrong = config, wrong.ddr.size = 1;
    FAILS(BOUNDS, vtcm_program_init(pool, &wrong, other_storage, sizeof other_storage, &other));
    wrong = config, wrong.tables = memcpy(edited, model_tables, sizeof edited), edited[1] = 2;
    FAILS(ARGUMENT, vtcm_program_init(pool, &wrong, other_storage, sizeof other_storage, &other));
    tear_down();
}

/* Leaves a late band unwritten, in a slot that earlier ones have filled, or changes a weight. */
static vtcm_status careless(void *context, const vtcm_call *call) {
    const vtcm_band *weights = &call->inputs[1];
    if (call->index != 0 || calls++ != 10) return block_kernel(NULL, call);
    if (context) return VTCM_OK;
    ((uint8_t *)weights->data)[weights->rows[0]] ^= 1;
    return block_kernel(NULL, call);
}

static void a_careless_kernel_is_reported(void *skips, const char *report) {
    char text[400];
    set_up(1);
    OK(vtcm_program_run(dma, program, &x, 1, &y, 1, 0, careless, skips));
    FAILS(MISTAKE, vtcm_sim_check(pool, text, sizeof text));
    CHECK(strstr(text, report));
    tear_down();
}

void test_programs(void) {
    if (!IS_CHECKED) a_careless_kernel_is_reported(&calls, "bytes that nothing wrote");
    a_careless_kernel_is_reported(NULL, "a kernel wrote its input");
    a_run_goes_on_after_any_fault();
    a_run_starts_again_unless_it_is_told();
    wrong_arguments_are_refused();
}
