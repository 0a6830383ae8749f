/* Accesses that AddressSanitizer and Valgrind have to stop. With no argument, it keeps every rule. With the name of a
 * mistake, it makes that one, on the line that has the name. Those that start with "DMA" are stopped in the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../examples/model/block_tables.h"
#include "../../examples/block.h"

#define OK(call) ((call) == VTCM_OK ? (void)0 : abort())
#define WRONG(name) (!strcmp(mistake, name))

enum { VTCM = 8192, LEN = 1024, TILE = 256 };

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

static void copy(vtcm_span to, vtcm_span from, size_t size) { OK(vtcm_dma_copy(dma, 0, &to, &from, size, 0)); }

static void the_heap(void) {
    vtcm_span span;
    volatile uint8_t *tile = alloc(128, &span);
    uint8_t *block = malloc(100);
    const vtcm_span home = {.data = block, .size = 112};
    memset(block, 1, 50);
    copy(span, home, 100);
    if (WRONG("DMA from a freed block")) free(block);
    OK(vtcm_dma_wait(dma, 0, 0));
    if (tile[49] != 1) abort();
    if (WRONG("uninitialised in a tile's source") && tile[50] == 7) puts("seven");

    OK(vtcm_fill(pool, span.buffer, 0, 2, 128));
    if (WRONG("DMA past a block's end")) copy(home, span, 112);
    /* Destinations may overlap, and end in any order. */
    copy(home, span, 100), copy(home, span, 30);
    if (WRONG("DMA into a freed block")) free(block);
    OK(vtcm_dma_wait(dma, 0, 0));
    if (block[29] != 2 || block[99] != 2) abort();

    copy(home, span, 100);
    OK(vtcm_dma_cancel(dma));
    /* A cancelled transfer gives its destination back. */
    memset(block, 3, 100);
    copy(span, home, 100);
    OK(vtcm_dma_cancel(dma));
    tile[0] = tile[99] = 1;
    free(block);
    OK(vtcm_free(pool, span.buffer));
}

static void a_sub_pool(void) {
    static uint8_t storage[VTCM_POOL_STORAGE(1, 0)];
    vtcm_span share;
    vtcm_pool *own;
    vtcm_buffer buffer;
    void *data;
    volatile uint8_t *all = alloc(1024, &share);
    OK(vtcm_sub_pool_init(pool, share.buffer, storage, sizeof storage, &(vtcm_pool_config){.max_buffers = 1}, &own));
    OK(vtcm_alloc(own, &(vtcm_layout){.segments = 1, .segment_size = 100}, &buffer));
    OK(vtcm_segment(own, buffer, 0, &data));
    volatile uint8_t *row = data;
    row[0] = row[99] = 1;
    if (WRONG("a sub-pool's padding")) sink = row[101];
    if (WRONG("a sub-pool's free space")) sink = all[500];
    OK(vtcm_free(own, buffer));
    if (WRONG("a sub-pool's freed buffer")) sink = row[0];
    OK(vtcm_pool_destroy(own));
    all[0] = all[500] = all[1023] = 1;
    OK(vtcm_free(pool, share.buffer));
}

static void the_ends(void) {
    vtcm_span span;
    volatile uint8_t *all = alloc(VTCM, &span);
    /* The simulator reads the guards in this call, and has to bar them again. */
    OK(vtcm_fill(pool, span.buffer, 0, 1, VTCM));
    sink = all[0] + all[VTCM - 1];
    if (WRONG("before VTCM")) sink = all[-1];
    if (WRONG("after VTCM")) sink = all[VTCM];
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

static vtcm_status refuse_a_tile(void *context, const vtcm_step *step) {
    return step->index == 1 ? VTCM_ERROR_BOUNDS : copy_tile(context, step);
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
    /* A kernel that fails leaves nothing barred. */
    last = NULL;
    if (vtcm_pipeline_run(dma, &layer, refuse_a_tile, &last) != VTCM_ERROR_BOUNDS) abort();
    for (size_t i = 0; i < LEN; i++) sink = ((volatile uint8_t *)output)[i];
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

static void plans_take_turns(void) {
    static uint8_t storage[2][VTCM_PLAN_STORAGE(3, 0)];
    const vtcm_place places[] = {
        {.upper = 1, .size = 128}, {.upper = 2, .size = 128, .offset = 128}, {.lower = 1, .upper = 2, .size = 128, .offset = 256},
    };
    vtcm_span span;
    vtcm_plan *one, *three;
    volatile uint8_t *arena = alloc(384, &span);
    OK(vtcm_plan_init(pool, &(vtcm_tables){.stays = places, .stay_count = 1}, &span, NULL, storage[0], sizeof storage[0], &one));
    OK(vtcm_plan_init(pool, &(vtcm_tables){.stays = places, .stay_count = 3}, &span, NULL, storage[1], sizeof storage[1], &three));
    for (int turn = 0; turn < 2; turn++) {
        OK(vtcm_plan_at(pool, one, 0));
        arena[0] = 1;
        OK(vtcm_plan_at(pool, three, 0));
        arena[0] = arena[128] = 1;
        if (WRONG("a tensor before its birth")) sink = arena[256];
        OK(vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
        if (vtcm_plan_at(pool, three, 1) != VTCM_ERROR_YIELDED) abort();
        OK(vtcm_lease_regain(pool));
        OK(vtcm_plan_at(pool, three, 1));
        arena[256] = arena[128];
        if (WRONG("a tensor that died after a yield")) sink = arena[0];
    }
    OK(vtcm_plan_at(pool, three, SIZE_MAX));
    arena[0] = arena[128] = arena[256] = 2;
    OK(vtcm_free(pool, span.buffer));
}

static vtcm_status refuse_a_step(void *context, size_t step, const vtcm_span *scratch) {
    memset((uint8_t *)context + step * 128, 1, 128);
    return (void)scratch, step == 1 ? VTCM_ERROR_BOUNDS : VTCM_OK;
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
    if (vtcm_plan_run(dma, plan, 0, refuse_a_step, (void *)arena) != VTCM_ERROR_BOUNDS) abort();
    arena[0] = arena[128] = 2;
    OK(vtcm_free(pool, span.buffer));
}

static vtcm_status compute_a_band(void *context, const vtcm_call *call) {
    volatile uint8_t **last = context;
    if (WRONG("the last output band") && *last) sink = (*last)[0];
    if (WRONG("a row past a band's last")) sink = *(uint8_t *)VTCM_BAND_ROW(call->inputs, call->inputs->extent[0]);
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
    OK(vtcm_program_run(dma, program, &(vtcm_span){.data = x, .size = sizeof x}, 1, &(vtcm_span){.data = y, .size = sizeof y}, 1, 0, compute_a_band, &last));
    if (!is_block_of(y, x)) abort();
    OK(vtcm_free(pool, config.vtcm.buffer));
}

int main(int count, char **arguments) {
    static uint8_t pool_storage[VTCM_POOL_STORAGE(2, 0)], dma_storage[VTCM_DMA_STORAGE(4)];
    const vtcm_pool_config config = {.size = VTCM, .max_buffers = 2};
    if (count > 1) mistake = arguments[1];
    OK(vtcm_sim_pool_init(pool_storage, sizeof pool_storage, &config, &(vtcm_sim_config){0}, &pool));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage, sizeof dma_storage, &dma));
    transfers(), the_heap(), the_ends(), buffers(), a_sub_pool(), a_pipeline(), a_plain_plan(), plans_take_turns(), a_schedule(), a_program();
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(pool));
    return 0;
}
