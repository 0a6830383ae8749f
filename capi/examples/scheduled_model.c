/* A residual block and a head, which need 40 KiB, in 20 KiB of VTCM. Make its header with:
 *
 *     vtcm plan model.csv --capacity 20KiB --spill --in-place --header model.h --prefix MODEL
 *
 * `skip` is spilled while the branch runs, `sum` is made in place, and the head is streamed. */
#include "model.h"
#include "platform.h"

enum { PIXELS = 500, CHANNELS = 16, CLASSES = 64, SCALE = 256 };
enum { STEM_STEP, FIRST_STEP, SECOND_STEP, ADD_STEP, HEAD_STEP };

static int8_t input[PIXELS * CHANNELS], output[PIXELS * CLASSES];
static int8_t block_weights[3][CHANNELS * CHANNELS], head_weights[CLASSES * CHANNELS];

typedef struct model {
    vtcm_pool *pool;
    vtcm_dma *dma;
    vtcm_plan *plan;
} model;

/* A 1x1 convolution of one pixel. */
static void mix_pixel(int8_t *y, const int8_t *x, const int8_t *weights, size_t filters) {
    for (size_t f = 0; f < filters; f++) {
        int32_t sum = 0;
        for (size_t c = 0; c < CHANNELS; c++) sum += x[c] * *weights++;
        y[f] = saturate(sum / SCALE);
    }
}

static void mix(int8_t *y, const int8_t *x, const int8_t *weights, size_t filters) {
    for (size_t p = 0; p < PIXELS; p++) mix_pixel(y + p * filters, x + p * CHANNELS, weights, filters);
}

/* `sum` may be `branch`. */
static void add_and_rectify(int8_t *sum, const int8_t *branch, const int8_t *skip) {
    for (size_t i = 0; i < PIXELS * CHANNELS; i++) {
        const int32_t value = branch[i] + skip[i];
        sum[i] = value < 0 ? 0 : saturate(value);
    }
}

static vtcm_status head_tile(void *context, const vtcm_step *step) {
    const vtcm_tile *y = &step->tiles[0], *x = &step->tiles[1], *w = &step->tiles[2];
    for (size_t p = 0; p < y->extent[0]; p++) {
        const int8_t *pixel = (const int8_t *)x->data + p * x->pitch[0];
        mix_pixel((int8_t *)y->data + p * y->pitch[0], pixel, w->data, CLASSES);
    }
    return (void)context, VTCM_OK;
}

/* The pipeline reads an input where it is if that is VTCM, and fetches it otherwise. */
static vtcm_status stream_head(vtcm_dma *dma, const vtcm_span tensors[3], const vtcm_span *scratch) {
    const vtcm_axis pixels = {.extent = PIXELS, .along = VTCM_LOOP(0)};
    const vtcm_operand operands[] = {
        {.span = tensors[0], .element = VTCM_I8, .flags = VTCM_OUTPUT, .axes = {pixels, {.extent = CLASSES}}},
        {.span = tensors[1], .element = VTCM_I8, .axes = {pixels, {.extent = CHANNELS}}},
        {.span = tensors[2], .element = VTCM_I8, .axes = {{.extent = CLASSES * CHANNELS}}},
    };
    vtcm_pipeline head = {
        .loops = {{.extent = PIXELS}}, .operands = operands, .operand_count = 3,
        .scratch = *scratch, .flags = VTCM_DMA_BYPASS | VTCM_RUN_YIELD,
    };
    return vtcm_pipeline_run(dma, &head, head_tile, NULL);
}

static vtcm_status run_step(void *context, size_t step, const vtcm_span *scratch) {
    /* Each step's result, and then its two arguments. */
    static const size_t operands[MODEL_STEPS][3] = {
        [STEM_STEP] = {MODEL_TENSOR_SKIP, MODEL_TENSOR_INPUT, MODEL_TENSOR_STEM_WEIGHTS},
        [FIRST_STEP] = {MODEL_TENSOR_HIDDEN, MODEL_TENSOR_SKIP, MODEL_TENSOR_FIRST_WEIGHTS},
        [SECOND_STEP] = {MODEL_TENSOR_BRANCH, MODEL_TENSOR_HIDDEN, MODEL_TENSOR_SECOND_WEIGHTS},
        [ADD_STEP] = {MODEL_TENSOR_SUM, MODEL_TENSOR_BRANCH, MODEL_TENSOR_SKIP},
        [HEAD_STEP] = {MODEL_TENSOR_OUTPUT, MODEL_TENSOR_SUM, MODEL_TENSOR_HEAD_WEIGHTS},
    };
    const model *m = context;
    vtcm_span tensors[3];
    for (size_t i = 0; i < 3; i++) {
        TRY(vtcm_plan_tensor(m->pool, m->plan, step, operands[step][i], &tensors[i]));
    }
    /* Another capacity may stream other steps, and only the head is written for that. */
    if ((scratch != NULL) != (step == HEAD_STEP)) return VTCM_ERROR_ARGUMENT;
    if (step == HEAD_STEP) return stream_head(m->dma, tensors, scratch);
    if (step == ADD_STEP) add_and_rectify(tensors[0].data, tensors[1].data, tensors[2].data);
    else mix(tensors[0].data, tensors[1].data, tensors[2].data, CHANNELS);
    return VTCM_OK;
}

static vtcm_status write_home(const model *m, size_t tensor, const int8_t *values) {
    vtcm_span home;
    TRY(vtcm_plan_home(m->pool, m->plan, tensor, &home));
    __builtin_memcpy(home.data, values, home.size);
    return VTCM_OK;
}

static vtcm_status run_model(vtcm_pool *pool, vtcm_dma *dma) {
    static uint8_t homes[MODEL_DDR_BYTES] __attribute__((aligned(MODEL_DDR_ALIGN)));
    static uint8_t storage[MODEL_STORAGE];
    const vtcm_layout peak = {.segments = 1, .segment_size = MODEL_PEAK, .align = MODEL_ALIGN};
    const vtcm_span ddr = {.data = homes, .size = sizeof homes};
    vtcm_span arena = {0}, result;
    model m = {.pool = pool, .dma = dma};
    TRY(vtcm_alloc(pool, &peak, &arena.buffer));
    TRY(vtcm_plan_init(pool, &model_tables, &arena, &ddr, storage, sizeof storage, &m.plan));
    TRY(write_home(&m, MODEL_TENSOR_STEM_WEIGHTS, block_weights[STEM_STEP]));
    TRY(write_home(&m, MODEL_TENSOR_FIRST_WEIGHTS, block_weights[FIRST_STEP]));
    TRY(write_home(&m, MODEL_TENSOR_SECOND_WEIGHTS, block_weights[SECOND_STEP]));
    TRY(write_home(&m, MODEL_TENSOR_HEAD_WEIGHTS, head_weights));

    /* Repeat these for each inference. The weights stay, but a run may overwrite the input. */
    TRY(write_home(&m, MODEL_TENSOR_INPUT, input));
    TRY(vtcm_plan_run(dma, m.plan, VTCM_RUN_YIELD, run_step, &m));
    TRY(vtcm_plan_home(pool, m.plan, MODEL_TENSOR_OUTPUT, &result));
    __builtin_memcpy(output, result.data, sizeof output);

    return vtcm_free(pool, arena.buffer);
}

/* The same operators, with an array for each tensor. */
static int matches_reference(void) {
    static int8_t skip[sizeof input], hidden[sizeof input], branch[sizeof input], sum[sizeof input];
    static int8_t expected[sizeof output];
    mix(skip, input, block_weights[STEM_STEP], CHANNELS);
    mix(hidden, skip, block_weights[FIRST_STEP], CHANNELS);
    mix(branch, hidden, block_weights[SECOND_STEP], CHANNELS);
    add_and_rectify(sum, branch, skip);
    mix(expected, sum, head_weights, CLASSES);
    return __builtin_memcmp(output, expected, sizeof output) == 0;
}

int main(void) {
    fill_randomly(input, sizeof input);
    fill_randomly((int8_t *)block_weights, sizeof block_weights);
    fill_randomly(head_weights, sizeof head_weights);
    if (with_vtcm(20 * 1024, run_model)) return 1;
    const int matches = matches_reference();
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
