/* Accesses that AddressSanitizer and Valgrind have to stop. With no argument, it keeps every rule. With the name of a
 * mistake, it makes that one, on the line that has the name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../examples/model/block_tables.h"
#include "../../examples/block.h"

#define OK(call) ((call) == VTCM_OK ? (void)0 : abort())
#define WRONG(name) (!strcmp(mistake, name))

enum { LEN = 1024, TILE = 256 };

static const char *mistake = "";
static uint8_t input[LEN], output[LEN];
static volatile uint8_t sink;
static vtcm_pool *pool;
static vtcm_dma *dma;

static volatile uint8_t *alloc(size_t size, vtcm_span *span) {
    void *data;
    *span = (vtcm_span){0};
    OK(vtcm_alloc(pool, &(vtcm_layout){.segments = 1, .segment_size = size}, &span->buffer));
    OK(vtcm_segment(pool, span->buffer, 0, &data));
    return data;
}

static void transfers(void) {
    vtcm_span span;
    volatile uint8_t *tile = alloc(100, &span), *home = malloc(110);
    OK(vtcm_dma_copy(dma, 0, &span, &(vtcm_span){.data = input, .size = 100}, 100, 0));
    if (WRONG("a tile before its wait")) sink = tile[99];
    OK(vtcm_dma_wait(dma, 0, 0));
    sink = tile[99];

    /* A source may be read, and so may the bytes on each side of a destination, wherever it ends. */
    for (size_t start = 1; start < 9; start++) {
        OK(vtcm_dma_copy(dma, 0, &(vtcm_span){.data = (void *)(home + start), .size = 100}, &span, 100, 0));
        home[start - 1] = home[start + 100] = tile[0];
        if (WRONG("plain DDR before its wait")) sink = home[start];
        OK(vtcm_dma_wait(dma, 0, 0));
        sink = home[start] + home[start + 99];
    }
    free((void *)home);
    OK(vtcm_free(pool, span.buffer));
}

static void buffers(void) {
    vtcm_span span;
    volatile uint8_t *row = alloc(101, &span);
    if (WRONG("uninitialised VTCM") && row[50] == 7) puts("seven");
    row[0] = row[100] = 1;
    if (WRONG("padding")) sink = row[101];
    if (WRONG("free VTCM")) sink = row[4096];

    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
    if (WRONG("yielded VTCM")) sink = row[0];
    OK(vtcm_lease_regain(pool));
    if (row[100] != 1) abort();
    if (WRONG("uninitialised after a yield") && row[50] == 7) puts("seven");

    OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_LOST));
    OK(vtcm_lease_regain(pool));
    OK(vtcm_revive(pool, span.buffer));
    if (WRONG("uninitialised after a loss") && row[0] == 7) puts("seven");
    OK(vtcm_free(pool, span.buffer));
    if (WRONG("a freed buffer")) sink = row[0];
}

static vtcm_status copy_tile(void *context, const vtcm_step *step) {
    volatile uint8_t *from = step->tiles[0].data, *to = step->tiles[1].data, **last = context;
    if (WRONG("the next tile")) sink = from[TILE];
    if (WRONG("the last output tile") && *last) sink = (*last)[0];
    if (WRONG("uninitialised output") && step->index == 2 && to[0] == 7) puts("seven");
    for (size_t i = 0; i < TILE; i++) to[i] = from[i];
    return *last = to, VTCM_OK;
}

static void a_pipeline(void) {
    const vtcm_axis axis = {.extent = LEN, .along = VTCM_LOOP(0)};
    const vtcm_operand operands[] = {
        {.span = {.data = input, .size = LEN}, .axes = {axis}},
        {.span = {.data = output, .size = LEN}, .axes = {axis}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {.loops = {{.extent = LEN, .tile = TILE}}, .operands = operands, .operand_count = 2};
    volatile uint8_t *last = NULL;
    OK(vtcm_pipeline_run(dma, &layer, copy_tile, &last));
}

static void a_plain_plan(void) {
    static uint8_t storage[VTCM_PLAN_STORAGE(3, 0)];
    const vtcm_place places[] = {
        {.upper = 1, .size = 128}, {.upper = 3, .size = 128, .offset = 128}, {.lower = 2, .upper = 3, .size = 128},
    };
    vtcm_span span;
    vtcm_plan *plan;
    volatile uint8_t *arena = alloc(256, &span);
    OK(vtcm_plan_init(pool, &(vtcm_tables){.stays = places, .stay_count = 3}, &span, NULL, storage, sizeof storage, &plan));
    for (int run = 0; run < 2; run++) {
        OK(vtcm_plan_at(pool, plan, 0));
        arena[128] = arena[0] = 1;
        OK(vtcm_plan_at(pool, plan, 1));
        OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
        OK(vtcm_lease_regain(pool));
        if (WRONG("a dead tensor")) sink = arena[0];
        OK(vtcm_plan_at(pool, plan, 2));
        arena[0] = arena[128];
    }
    OK(vtcm_free(pool, span.buffer));
}

static vtcm_status write_a_tensor(void *context, size_t step, const vtcm_span *scratch) {
    volatile uint8_t *arena = context;
    if (WRONG("another step's tensor") && step == 1) sink = arena[0];
    if (step < 2) memset((uint8_t *)context + step * 128, 1, 128);
    else sink = arena[0];
    return (void)scratch, VTCM_OK;
}

static void a_schedule(void) {
    static uint8_t storage[VTCM_PLAN_STORAGE(4, 3)];
    const vtcm_place stays[] = {{.upper = 3, .size = 128}, {.lower = 1, .upper = 2, .size = 128, .offset = 128}};
    const vtcm_use uses[] = {
        {.step = 0, .action = VTCM_USE_WRITE},
        {.step = 1, .action = VTCM_USE_WRITE, .tensor = 1, .stay = 1},
        {.step = 2, .action = VTCM_USE_READ},
    };
    const vtcm_place homes[] = {{.upper = 3}, {.upper = 3}};
    const vtcm_tables tables = {.stays = stays, .stay_count = 2, .homes = homes, .home_count = 2, .uses = uses, .use_count = 3};
    vtcm_span span;
    vtcm_plan *plan;
    volatile uint8_t *arena = alloc(256, &span);
    OK(vtcm_plan_init(pool, &tables, &span, NULL, storage, sizeof storage, &plan));
    OK(vtcm_plan_run(dma, plan, 0, write_a_tensor, (void *)arena));
    /* The buffer is the caller's again. */
    arena[0] = arena[128] = 1;
    OK(vtcm_free(pool, span.buffer));
}

static vtcm_status compute_a_band(void *context, const vtcm_call *call) {
    volatile uint8_t **last = context;
    if (WRONG("the last output band") && *last) sink = (*last)[0];
    *last = (uint8_t *)call->outputs->data + call->outputs->rows[0];
    return block_kernel(NULL, call);
}

static void a_program(void) {
    static uint8_t storage[MODEL_STORAGE], ddr[MODEL_DDR_BYTES];
    static image x;
    static pooled y;
    vtcm_program_config config = {
        .tables = model_tables, .tables_size = sizeof model_tables, .constants = block_file,
        .constants_size = MODEL_CONSTANT_BYTES, .ddr = {.data = ddr, .size = sizeof ddr},
    };
    vtcm_program *program;
    volatile uint8_t *last = NULL;
    alloc(MODEL_PEAK, &config.vtcm);
    OK(vtcm_program_init(pool, &config, storage, sizeof storage, &program));
    fill_image(x, 0);
    OK(vtcm_program_run(dma, program, &(vtcm_span){.data = x, .size = sizeof x}, &(vtcm_span){.data = y, .size = sizeof y}, 0, compute_a_band, &last));
    if (!is_block_of(y, x)) abort();
    OK(vtcm_free(pool, config.vtcm.buffer));
}

int main(int count, char **arguments) {
    static uint8_t pool_storage[VTCM_POOL_STORAGE(2, 0)], dma_storage[VTCM_DMA_STORAGE(4)];
    const vtcm_pool_config config = {.size = 8192, .max_buffers = 2};
    if (count > 1) mistake = arguments[1];
    OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &(vtcm_sim_config){0}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    transfers(), buffers(), a_pipeline(), a_plain_plan(), a_schedule(), a_program();
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(pool));
    return 0;
}
