/* Confirms by painting what `cargo qemu test c_programs` computes: no call takes more than 3,072 B of stack. */
#include "check.h"

#ifdef __hexagon__
#include "../../../examples/model/block_tables.h"

__asm__(".pushsection .rodata\nmodel_file: .incbin \"examples/model/block.tflite\"\n.popsection");
extern const uint8_t model_file[];

enum { MOST = 3072, MOST_UNDER_A_KERNEL = 2048, PAINTED = 2 * MOST, PAINT = 0x5a, SIDE = 96 };

static volatile uint8_t *top;
static size_t under_kernel;

static inline __attribute__((always_inline)) volatile uint8_t *stack_pointer(void) {
    volatile uint8_t *pointer;
    __asm__ volatile("%0 = r29" : "=r"(pointer));
    return pointer;
}

/* Checks that `call` succeeds, and that the deepest byte that it changes is within the bound. */
#define SHALLOW(call)                                                      \
    do {                                                                   \
        size_t depth = PAINTED;                                            \
        top = stack_pointer();                                             \
        for (size_t i = 1; i <= PAINTED; i++) top[-(ptrdiff_t)i] = PAINT;  \
        const vtcm_status status = (call);                                 \
        while (depth && top[-(ptrdiff_t)depth] == PAINT) depth--;          \
        CHECK(status == VTCM_OK && depth > 0 && depth <= MOST);            \
    } while (0)

static vtcm_status note_depth(void *context, const vtcm_step *step) {
    under_kernel = (size_t)(top - stack_pointer());
    return (void)context, (void)step, VTCM_OK;
}

static vtcm_status note_operator_depth(void *context, size_t step, const vtcm_span *scratch) {
    return (void)step, (void)scratch, note_depth(context, NULL);
}

static vtcm_status note_call_depth(void *context, const vtcm_call *call) {
    return (void)call, note_depth(context, NULL);
}

/* As SHALLOW, for a call that runs a kernel. */
#define SHALLOW_RUN(call)                                                  \
    do {                                                                   \
        under_kernel = 0;                                                  \
        SHALLOW(call);                                                     \
        CHECK(under_kernel > 0 && under_kernel <= MOST_UNDER_A_KERNEL);    \
    } while (0)

static void run_a_model(vtcm_pool *pool, vtcm_dma *dma) {
    static uint8_t storage[MODEL_STORAGE], ddr[MODEL_DDR_BYTES], input[MODEL_INPUT_0_BYTES], output[MODEL_OUTPUT_0_BYTES];
    const vtcm_span x = {.data = input, .size = sizeof input}, y = {.data = output, .size = sizeof output};
    const vtcm_program_config config = {
        .tables = model_tables, .tables_size = sizeof model_tables, .constants = model_file, .constants_size = MODEL_CONSTANT_BYTES,
        .vtcm = {.buffer = test_buffer(pool, 1, MODEL_PEAK, VTCM_SCOPE_VTCM)}, .ddr = {.data = ddr, .size = sizeof ddr},
    };
    vtcm_program *program;
    SHALLOW(vtcm_program_init(pool, &config, storage, sizeof storage, &program));
    SHALLOW_RUN(vtcm_program_run(dma, program, &x, 1, &y, 1, 0, note_call_depth, NULL));
}

void test_stack(void) {
    static uint8_t plan_storage[VTCM_PLAN_STORAGE(2, 1)];
    static uint8_t region[128 * 1024] IN_VTCM, storage[POOL_STORAGE], dma_storage[VTCM_DMA_STORAGE(2)];
    static float matrix[SIDE * SIDE];
    vtcm_pool_config config = test_config();
    vtcm_pool *pool;
    vtcm_dma *dma;
    char text[200];
    config.base = region, config.size = sizeof region;
    SHALLOW(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    SHALLOW(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 2, dma_storage, sizeof dma_storage, &dma));

    const vtcm_span plain = {.data = matrix, .size = sizeof matrix};
    const vtcm_span segments = {.buffer = test_buffer(pool, 40, 1000, VTCM_SCOPE_VTCM)};
    const vtcm_tensor rows = {.span = plain, .element = VTCM_F32, .rows = SIDE, .columns = SIDE - 3, .pitch = SIDE};
    const vtcm_tensor columns = {.span = plain, .element = VTCM_F32, .rows = SIDE, .columns = SIDE, .stride = SIDE, .pitch = 1};
    vtcm_tensor target = {.span = segments, .element = VTCM_F16, .rows = SIDE, .columns = SIDE};
    SHALLOW(vtcm_convert(pool, &target, &rows));
    SHALLOW(vtcm_convert(pool, &target, &columns));
    target.element = VTCM_F32;
    SHALLOW(vtcm_convert(pool, &target, &columns));
    SHALLOW(vtcm_fill_tensor(pool, &target, 1));
    SHALLOW(vtcm_dma_copy_tensor(dma, 0, &target, &rows, 0));

    const vtcm_axis axis = {.extent = SIDE, .along = VTCM_LOOP(0)}, whole = {.extent = SIDE};
    const vtcm_operand operands[] = {
        {.span = plain, .element = VTCM_F32, .axes = {axis, whole}},
        {.span = segments, .element = VTCM_F32, .axes = {axis, whole}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {.loops = {{.extent = SIDE}}, .operands = operands, .operand_count = 2};
    size_t size;
    SHALLOW(vtcm_pipeline_fit(pool, &layer, 8192, &size));
    SHALLOW_RUN(vtcm_pipeline_run(dma, &layer, note_depth, NULL));
    static vtcm_prepared prepared;
    SHALLOW(vtcm_pipeline_prepare(pool, &layer, &prepared));
    SHALLOW_RUN(vtcm_pipeline_repeat(dma, &prepared, &layer, note_depth, NULL));

    const vtcm_place place = {.upper = 1, .size = 128};
    const vtcm_tables tables = {&place, 1, &place, 1, &(vtcm_use){.action = VTCM_USE_FILL}, 1, {0}};
    const vtcm_span arena = {.buffer = test_buffer(pool, 1, 128, VTCM_SCOPE_VTCM)};
    vtcm_plan *plan;
    SHALLOW(vtcm_plan_init(pool, &tables, &arena, &plain, plan_storage, sizeof plan_storage, &plan));
    SHALLOW_RUN(vtcm_plan_run(dma, plan, 0, note_operator_depth, NULL));
    run_a_model(pool, dma);
    FAILS(BOUNDS, vtcm_fill(pool, segments.buffer, 0, 0, 50000));
    SHALLOW(vtcm_last_error(pool, text, sizeof text));
    SHALLOW(vtcm_dma_destroy(dma));
    SHALLOW(vtcm_pool_destroy(pool));
}
#else
void test_stack(void) {}
#endif
