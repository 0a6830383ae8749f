/* Pipelines, plans and schedules, on a pool whose VTCM can be wanted. */
#include "check.h"

enum { M = 12, N = 10, K = 50 };

static uint8_t region[8192] IN_VTCM, pool_storage[POOL_STORAGE], dma_storage[VTCM_DMA_STORAGE(4)];
static vtcm_release_flag wanted;
static vtcm_pool *pool;
static vtcm_dma *dma;
static int releases;

static int32_t acquire(void *context, void **base, size_t *size) { return *base = context, *size = sizeof region, 0; }
static void release(void *context) { memset(context, 0xDB, sizeof region), releases++; }

static void begin(uint32_t engine) {
    vtcm_pool_config config = test_config();
    config.provider = (vtcm_provider){acquire, release, &wanted, region};
    releases = 0;
    OK(vtcm_pool_init(pool_storage, sizeof pool_storage, &config, &pool));
    OK(vtcm_dma_init(pool, engine, 4, dma_storage, sizeof dma_storage, &dma));
}

static void end(void) {
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

static int16_t a[M][K], b[K][N];
static int32_t c[M][N];
static vtcm_operand operands[3];

/* Asks for VTCM back at every third step, and tries what a kernel may not do. */
static vtcm_status multiply(void *context, const vtcm_step *step) {
    const vtcm_tile *x = &step->tiles[0], *w = &step->tiles[1], *y = &step->tiles[2];
    size_t in_flight;
    CHECK(y->is_first == (step->first[2] == 0) && y->is_last == (step->first[2] + step->count[2] == K));
    for (size_t i = 0; i < y->extent[0]; i++) {
        for (size_t j = 0; j < y->extent[1]; j++) {
            int32_t *sum = (int32_t *)y->data + i * y->pitch[0] + j;
            if (y->is_first) *sum = 0;
            for (size_t k = 0; k < step->count[2]; k++) {
                *sum += ((int16_t *)x->data)[i * x->pitch[0] + k] * ((int16_t *)w->data)[k * w->pitch[0] + j];
            }
        }
    }
    if (step->index % 3 == 2) vtcm_request_release(&wanted);
    OK(vtcm_dma_poll(dma, 0, &in_flight));
    FAILS(BUSY, vtcm_dma_wait(dma, 0, 0));
    FAILS(BUSY, vtcm_dma_destroy(dma));
    FAILS(BUSY, vtcm_lease_release(pool, NULL, VTCM_CONTENTS_LOST));
    CHECK(vtcm_free_address(pool, y->data) != VTCM_OK);
    return context && step->index == 4 ? -7 : VTCM_OK;
}

static vtcm_pipeline product(void) {
    const vtcm_axis m = {.extent = M, .along = VTCM_LOOP(0)}, n = {.extent = N, .along = VTCM_LOOP(1)};
    const vtcm_axis k = {.extent = K, .along = VTCM_LOOP(2)};
    for (int i = 0; i < M * K; i++) a[i / K][i % K] = (int16_t)(i * 7 % 23 - 11);
    for (int i = 0; i < K * N; i++) b[i / N][i % N] = (int16_t)(i * 5 % 19 - 9);
    memset(c, 0x55, sizeof c);
    operands[0] = (vtcm_operand){.span = {.data = a, .size = sizeof a}, .element = VTCM_I16, .axes = {m, k}};
    operands[1] = (vtcm_operand){.span = {.data = b, .size = sizeof b}, .element = VTCM_I16, .axes = {k, n}};
    operands[2] = (vtcm_operand){.span = {.data = c, .size = sizeof c}, .element = VTCM_I32, .axes = {m, n}, .flags = VTCM_OUTPUT};
    return (vtcm_pipeline){
        .loops = {{.extent = M, .tile = 5}, {.extent = N}, {.extent = K, .tile = 16}}, .operands = operands, .operand_count = 3,
    };
}

static void check_product(void) {
    for (int i = 0; i < M * N; i++) {
        int32_t sum = 0;
        for (int k = 0; k < K; k++) sum += a[i / N][k] * b[k][i % N];
        CHECK(c[i / N][i % N] == sum);
    }
}

static void a_reduction_survives_yields(uint32_t engine) {
    begin(engine);
    vtcm_pipeline layer = product();
    operands[1].span = (vtcm_span){.buffer = test_buffer(pool, 1, sizeof b, VTCM_SCOPE_VTCM)};
    OK(vtcm_write(pool, operands[1].span.buffer, 0, b, sizeof b));
    layer.flags = VTCM_RUN_YIELD | VTCM_DMA_BYPASS;
    OK(vtcm_pipeline_run(dma, &layer, multiply, NULL));
    check_product();
    CHECK(releases == 3 && layer.done == 0);
    end();
}

static void shares_pause_and_lose_their_scratch(uint32_t engine) {
    begin(engine);
    vtcm_pipeline layer = product();
    size_t size;
    vtcm_status status;
    layer.loops[0].tile = layer.loops[2].tile = 0, layer.shares = 2, layer.flags = VTCM_RUN_PAUSE;
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, multiply, NULL));
    FAILS(EXHAUSTED, vtcm_pipeline_fit(pool, &layer, 100, &size));
    OK(vtcm_pipeline_fit(pool, &layer, 768, &size));
    CHECK(size <= 768 && layer.loops[1].tile != 0);
    FAILS(EXHAUSTED, vtcm_pipeline_fit(pool, &layer, size - 1, &size));
    layer.scratch.buffer = test_buffer(pool, 1, size, VTCM_SCOPE_VTCM);
    for (; layer.share < 2; layer.share++) {
        while ((status = vtcm_pipeline_run(dma, &layer, multiply, NULL)) == VTCM_ERROR_PAUSED) {
            OK(vtcm_lease_yield_if_wanted(pool, dma, VTCM_CONTENTS_LOST));
        }
        OK(status);
    }
    check_product();
    CHECK(releases > 2);
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, multiply, NULL));
    end();
}

static vtcm_prepared prepared;

static vtcm_status repeat_within(void *context, const vtcm_step *step) {
    static uint8_t storage[VTCM_DMA_STORAGE(4)];
    vtcm_dma *other;
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, storage, sizeof storage, &other));
    const vtcm_status status = vtcm_pipeline_repeat(other, &prepared, context, multiply, NULL);
    OK(vtcm_dma_destroy(other));
    return (void)step, status;
}

static void a_prepared_layer_takes_new_memory_and_lengths(uint32_t engine) {
    static int32_t other[M][N];
    begin(engine);
    vtcm_pipeline layer = product();
    layer.flags = VTCM_RUN_YIELD;
    operands[2].span.data = other;
    OK(vtcm_pipeline_prepare(pool, &layer, &prepared));
    OK(vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, NULL));
    operands[1].span = (vtcm_span){.buffer = test_buffer(pool, 1, sizeof b, VTCM_SCOPE_VTCM)};
    OK(vtcm_write(pool, operands[1].span.buffer, 0, b, sizeof b));
    operands[2].span.data = c, layer.loops[0].extent = 7;
    OK(vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, NULL));
    CHECK(!memcmp(c, other, 7 * sizeof c[0]) && c[7][0] == 0x55555555);
    layer.loops[0].extent = M;
    CHECK(vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, &layer) == -7 && layer.done != 0);
    OK(vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, NULL));
    check_product();
    CHECK(releases > 3);
    end();
}

static void a_prepared_layer_keeps_every_check(void) {
    static vtcm_prepared unprepared;
    begin(VTCM_ENGINE_SOFTWARE);
    vtcm_pipeline layer = product();
    const vtcm_buffer freed = test_buffer(pool, 1, sizeof b, VTCM_SCOPE_VTCM);
    OK(vtcm_free(pool, freed));
    OK(vtcm_pipeline_prepare(pool, &layer, &prepared));
#define NOT_REPEATED(code, change) (layer = product(), change, FAILS(code, vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, NULL)))
    NOT_REPEATED(ARGUMENT, layer.loops[2].extent++), NOT_REPEATED(ARGUMENT, layer.loops[3].extent = 1), NOT_REPEATED(ARGUMENT, layer.loops[0].tile++);
    NOT_REPEATED(ARGUMENT, layer.depth = 3), NOT_REPEATED(ARGUMENT, layer.operand_count--), NOT_REPEATED(ARGUMENT, layer.flags = VTCM_DMA_BYPASS);
    NOT_REPEATED(ARGUMENT, operands[0].element = VTCM_U16), NOT_REPEATED(ARGUMENT, operands[1].axes[1].stride = 2);
    NOT_REPEATED(ARGUMENT, operands[2].axes[5].extent = 1), NOT_REPEATED(ARGUMENT, operands[2].reserved[3] = 1);
    NOT_REPEATED(BOUNDS, operands[0].span.size--), NOT_REPEATED(OVERLAP, operands[2].span.data = a);
    NOT_REPEATED(HANDLE, operands[1].span = (vtcm_span){.buffer = freed}), NOT_REPEATED(HANDLE, layer.scratch.buffer = freed);
    NOT_REPEATED(EXHAUSTED, layer.scratch.buffer = test_buffer(pool, 1, 128, VTCM_SCOPE_VTCM));
    layer = product();
    FAILS(HANDLE, vtcm_pipeline_repeat(dma, &unprepared, &layer, multiply, NULL));
    FAILS(BUSY, vtcm_pipeline_repeat(dma, &prepared, &layer, repeat_within, &layer));
    OK(vtcm_pipeline_repeat(dma, &prepared, &layer, multiply, NULL));
    check_product();
    operands[0].span.size--;
    FAILS(BOUNDS, vtcm_pipeline_prepare(pool, &layer, &prepared));
    NOT_REPEATED(HANDLE, (void)0);
    layer.flags = 0x4000;
    FAILS(ARGUMENT, vtcm_pipeline_prepare(pool, &layer, &prepared));
    end();
}

/* Going through all of the small operand for each tile of the large one moves the least. */
static void the_loop_of_the_larger_operand_goes_outside(void) {
    static uint8_t small[16][256], large[512][256], sums[16][512];
    const vtcm_axis m = {.extent = 16, .along = VTCM_LOOP(0)}, n = {.extent = 512, .along = VTCM_LOOP(1)}, k = {.extent = 256};
    const vtcm_operand three[] = {
        {.span = {.data = small, .size = sizeof small}, .axes = {m, k}},
        {.span = {.data = large, .size = sizeof large}, .axes = {n, k}},
        {.span = {.data = sums, .size = sizeof sums}, .axes = {m, n}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {.loops = {{.extent = 16}, {.extent = 512, .multiple = 32}}, .operands = three, .operand_count = 3};
    size_t places[VTCM_MAX_LOOPS];
    begin(VTCM_ENGINE_SOFTWARE);
    OK(vtcm_pipeline_best_order(pool, &layer, 18 * 1024, places));
    CHECK(places[0] == 1 && places[1] == 0 && places[6] == 6);
    FAILS(EXHAUSTED, vtcm_pipeline_best_order(pool, &layer, 1024, places));
    layer.visible_along = VTCM_LOOP(0);
    OK(vtcm_pipeline_best_order(pool, &layer, 18 * 1024, places));
    CHECK(places[0] == 0 && places[1] == 1);
    end();
}

static void a_pause_goes_on_only_with_the_same_layer(void) {
    begin(VTCM_ENGINE_SOFTWARE);
    vtcm_pipeline layer;
    static int32_t other[M][N];
#define CHANGED(change) \
    (layer = product(), layer.flags = VTCM_RUN_PAUSE, FAILS(PAUSED, vtcm_pipeline_run(dma, &layer, multiply, NULL)), \
     OK(vtcm_lease_yield_if_wanted(pool, dma, VTCM_CONTENTS_LOST)), change, FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, multiply, NULL)))
    CHANGED(layer.loops[2].tile = 32);
    CHANGED(layer.loops[0].extent--);
    CHANGED(layer.done--);
    CHANGED(layer.shares = 2);
    CHANGED(operands[2].span.data = other);
    CHANGED(operands[0].element = VTCM_U16);
    layer = product();
    OK(vtcm_pipeline_run(dma, &layer, multiply, NULL));
    check_product();
    end();
}

static int last_error_is(const char *expected) {
    char text[200];
    size_t same = 0;
    OK(vtcm_last_error(pool, text, sizeof text));
    while (text[same] && text[same] == expected[same]) same++;
    return text[same] == expected[same];
}

/* Fails by itself, or with a context passes on the failure of a call. */
static vtcm_status refuse(void *context, const vtcm_step *step) {
    return (void)step, context ? vtcm_free(pool, 0) : VTCM_ERROR_ARGUMENT;
}

static void a_bad_layer_moves_nothing(void) {
    begin(VTCM_ENGINE_SOFTWARE);
    const vtcm_buffer in_vtcm = test_buffer(pool, 1, 4096, VTCM_SCOPE_VTCM), in_ddr = test_buffer(pool, 1, 4096, VTCM_SCOPE_DDR);
    vtcm_pipeline layer;
    vtcm_stats stats;
#define REFUSED(code, change) (layer = product(), change, FAILS(code, vtcm_pipeline_run(dma, &layer, multiply, NULL)))
    REFUSED(BOUNDS, operands[0].span.size--);
    REFUSED(OVERLAP, operands[2].span = operands[0].span);
    CHECK(last_error_is("operands[2]: source and destination overlap"));
    REFUSED(ARGUMENT, layer.scratch = (vtcm_span){.buffer = in_ddr});
    CHECK(last_error_is("scratch: bad argument: it is not in the pool's VTCM"));
    REFUSED(OVERLAP, layer.scratch = operands[0].span = (vtcm_span){.buffer = in_vtcm});
    REFUSED(HANDLE, operands[1].span = (vtcm_span){.buffer = 1});
    REFUSED(ARGUMENT, operands[1].axes[0].before = 1);
    REFUSED(ARGUMENT, operands[1].axes[1].along = VTCM_LOOP(3));
    REFUSED(ARGUMENT, operands[2].flags |= VTCM_PADDED);
    REFUSED(ARGUMENT, operands[2].reserved[3] = 1);
    REFUSED(ARGUMENT, operands[1].axes[1].extent = 0);
    REFUSED(ARGUMENT, layer.operand_count = 9);
    REFUSED(ARGUMENT, layer.operands = NULL);
    REFUSED(ARGUMENT, layer.depth = 17);
    REFUSED(ARGUMENT, layer.done = 13);
    REFUSED(ARGUMENT, layer.flags = VTCM_RUN_YIELD | VTCM_RUN_PAUSE);
    layer = product();
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, NULL, NULL));
    CHECK(c[0][0] == 0x55555555);
    CHECK(vtcm_pipeline_run(dma, &layer, refuse, NULL) == VTCM_ERROR_ARGUMENT && last_error_is("the callback returned 1"));
    CHECK(vtcm_pipeline_run(dma, &layer, refuse, &layer) == VTCM_ERROR_HANDLE && last_error_is("null, stale or foreign handle"));
    CHECK(vtcm_pipeline_run(dma, &layer, multiply, &layer) == -7);
    CHECK(vtcm_pool_stats(pool, &stats) == VTCM_OK && stats.buffers == 1);
    end();
}

static uint8_t plan_storage[VTCM_PLAN_STORAGE(7, 6)];
static vtcm_plan *plan;

static uint8_t *tensor(size_t step, size_t index) {
    vtcm_span span;
    OK(vtcm_plan_tensor(pool, plan, step, index, &span));
    return span.data;
}

static void a_plan_is_checked_and_lends_what_is_alive(void) {
    vtcm_place places[] = {
        {.lower = 0, .upper = 2, .size = 200}, {.lower = 1, .upper = 3, .size = 100, .offset = 128},
    };
    const vtcm_tables tables = {.stays = places, .stay_count = 2};
    vtcm_pool *other = test_pool(1);
    vtcm_span span;
    begin(VTCM_ENGINE_SOFTWARE);
    vtcm_span arena = {.buffer = test_buffer(pool, 1, 512, VTCM_SCOPE_VTCM)};
#define INIT(size) vtcm_plan_init(pool, &tables, &arena, NULL, plan_storage, size, &plan)
    FAILS(ARGUMENT, INIT(sizeof plan_storage));
    places[1].offset = 256, arena.offset = 1;
    FAILS(ARGUMENT, INIT(sizeof plan_storage));
    arena.offset = 256;
    FAILS(BOUNDS, INIT(sizeof plan_storage));
    arena.offset = 128;
    FAILS(STORAGE, INIT(VTCM_PLAN_STORAGE(2, 0) - 1));
    OK(INIT(VTCM_PLAN_STORAGE(2, 0)));
    places[1].offset = 0;
    CHECK(tensor(1, 1) == tensor(0, 0) + 256);
    FAILS(ARGUMENT, vtcm_plan_tensor(pool, plan, 2, 0, &span));
    FAILS(ARGUMENT, vtcm_plan_tensor(pool, plan, 1, 2, &span));
    FAILS(HANDLE, vtcm_plan_tensor(other, plan, 0, 0, &span));
    FAILS(HANDLE, vtcm_plan_tensor(pool, NULL, 0, 0, &span));
    OK(vtcm_free(pool, arena.buffer));
    FAILS(HANDLE, vtcm_plan_tensor(pool, plan, 0, 0, &span));
    OK(vtcm_pool_destroy(other));
    end();
}

static vtcm_status copy_tile(void *context, const vtcm_step *step) {
    for (size_t i = 0; i < step->count[0]; i++) ((uint8_t *)step->tiles[1].data)[i] = ((uint8_t *)step->tiles[0].data)[i];
    return (void)context, VTCM_OK;
}

/* Step 0 adds 1 to tensor 0 in place, to make tensor 1. Step 1 streams that to tensor 2. */
static vtcm_status operate(void *context, size_t step, const vtcm_span *scratch) {
    vtcm_span from, to;
    CHECK((scratch != NULL) == (step == 1));
    FAILS(BUSY, vtcm_dma_destroy(dma));
    FAILS(BUSY, vtcm_free(pool, *(vtcm_buffer *)context));
    vtcm_request_release(&wanted);
    if (step == 0) {
        FAILS(BUSY, vtcm_dma_wait(dma, 0, 0));
        FAILS(ARGUMENT, vtcm_plan_tensor(pool, plan, step, 2, &to));
        for (int i = 0; i < 256; i++) tensor(0, 1)[i] = tensor(0, 0)[i] + 1;
        return VTCM_OK;
    }
    OK(vtcm_plan_tensor(pool, plan, step, 1, &from));
    OK(vtcm_plan_tensor(pool, plan, step, 2, &to));
    FAILS(BUSY, vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
    const vtcm_axis all = {.extent = 256, .along = VTCM_LOOP(0)};
    const vtcm_operand sides[] = {{.span = from, .axes = {all}}, {.span = to, .axes = {all}, .flags = VTCM_OUTPUT}};
    vtcm_pipeline layer = {
        .loops = {{.extent = 256, .tile = 128}}, .operands = sides, .operand_count = 2, .scratch = *scratch, .flags = VTCM_RUN_YIELD,
    };
    const int before = releases;
    OK(vtcm_pipeline_run(dma, &layer, copy_tile, NULL));
    CHECK(releases == before + 1);
    vtcm_request_release(&wanted);
    return VTCM_OK;
}

static void a_schedule_fills_yields_and_streams(uint32_t engine) {
    static uint8_t homes_memory[512];
    const vtcm_place stays[] = {
        {.upper = 1, .size = 256}, {.upper = 2, .size = 256, .replaces = 1}, {.lower = 1, .upper = 2, .size = 256, .offset = 256},
    };
    const vtcm_place homes[] = {{.upper = 1, .size = 256}, {.upper = 1}, {.lower = 1, .upper = 2, .size = 256, .offset = 256}};
    vtcm_use uses[] = {
        {.step = 0, .action = VTCM_USE_READ, .tensor = 0, .stay = 0}, {.step = 0, .action = VTCM_USE_WRITE, .tensor = 1, .stay = 1},
        {.step = 1, .action = VTCM_USE_READ, .tensor = 1, .stay = 1}, {.step = 1, .action = VTCM_USE_STREAM_OUT, .tensor = 2},
        {.step = 1, .action = VTCM_USE_SCRATCH, .stay = 2},
    };
    const vtcm_tables tables = {.stays = stays, .stay_count = 3, .homes = homes, .home_count = 3, .uses = uses, .use_count = 5};
    const vtcm_span ddr = {.data = homes_memory, .size = sizeof homes_memory};
    vtcm_span home;
    begin(engine);
    vtcm_span arena = {.buffer = test_buffer(pool, 1, 512, VTCM_SCOPE_VTCM)};
    FAILS(ARGUMENT, vtcm_plan_init(pool, &tables, &arena, &ddr, plan_storage, sizeof plan_storage, &plan));
    uses[0].action = VTCM_USE_FILL;
    FAILS(ARGUMENT, vtcm_plan_init(pool, &tables, &arena, NULL, plan_storage, sizeof plan_storage, &plan));
    OK(vtcm_plan_init(pool, &tables, &arena, &ddr, plan_storage, sizeof plan_storage, &plan));
    for (int input = 1; input < 3; input++) {
        OK(vtcm_plan_home(pool, plan, 0, &home));
        memset(home.data, input, home.size);
        OK(vtcm_plan_run(dma, plan, VTCM_RUN_YIELD, operate, &arena.buffer));
        OK(vtcm_plan_home(pool, plan, 2, &home));
        CHECK(home.size == 256 && ((uint8_t *)home.data)[0] == input + 1 && ((uint8_t *)home.data)[255] == input + 1);
        OK(vtcm_lease_yield_if_wanted(pool, NULL, VTCM_CONTENTS_LOST));
    }
    CHECK(releases == 6);
    FAILS(ARGUMENT, vtcm_plan_home(pool, plan, 1, &home));
    FAILS(ARGUMENT, vtcm_plan_run(dma, plan, VTCM_RUN_PAUSE, operate, NULL));
    FAILS(HANDLE, vtcm_plan_run(dma, (vtcm_plan *)(void *)pool, 0, operate, NULL));
    end();
}

static void a_sub_pool_refuses_to_yield(void) {
    static uint8_t storage[VTCM_POOL_STORAGE(1, 0)], ring[VTCM_DMA_STORAGE(4)];
    const vtcm_pool_config config = {.max_buffers = 1};
    vtcm_pipeline layer = product();
    vtcm_pool *sub;
    vtcm_dma *own;
    begin(VTCM_ENGINE_SOFTWARE);
    OK(vtcm_sub_pool_init(pool, test_buffer(pool, 1, 4096, VTCM_SCOPE_VTCM), storage, sizeof storage, &config, &sub));
    OK(vtcm_dma_init(sub, VTCM_ENGINE_SOFTWARE, 4, ring, sizeof ring, &own));
    layer.flags = VTCM_RUN_PAUSE;
    FAILS(ARGUMENT, vtcm_pipeline_run(own, &layer, multiply, NULL));
    FAILS(BUSY, vtcm_lease_release(pool, dma, VTCM_CONTENTS_SAVED));
    OK(vtcm_dma_destroy(own));
    OK(vtcm_pool_destroy(sub));
    end();
}

/* Sums a row in scratch. At its end, it turns the four sums and their squares over, with a workspace. */
static vtcm_status sum_in_scratch(void *context, const vtcm_step *step) {
    const vtcm_tile *x = &step->tiles[0], *y = &step->tiles[1], *sums = &step->tiles[2], *workspace = &step->tiles[3];
    int32_t *sum = sums->data;
    for (size_t i = 0; i < 4; i++) {
        if (sums->is_first) sum[i] = 0;
        for (size_t k = 0; k < x->extent[1]; k++) sum[i] += ((int16_t *)x->data)[i * x->pitch[0] + k];
        sum[4 + i] = sum[i] * sum[i];
    }
    vtcm_request_release(&wanted);
    const vtcm_tensor from = {.span = {.data = sum, .size = 32}, .element = VTCM_I32, .rows = 4, .columns = 2, .stride = 4, .pitch = 1};
    const vtcm_tensor to = {.span = {.data = y->data, .size = 32}, .element = VTCM_I32, .rows = 4, .columns = 2};
    return (void)context, sums->is_last ? vtcm_convert_with(pool, &to, &from, workspace->data, workspace->extent[0]) : VTCM_OK;
}

static void scratch_lasts_for_its_reduction(void) {
    static int32_t results[M][2];
    const vtcm_axis m = {.extent = M, .along = VTCM_LOOP(0)}, k = {.extent = K, .along = VTCM_LOOP(1)}, pair = {.extent = 2};
    vtcm_operand sides[] = {
        {.span = {.data = a, .size = sizeof a}, .element = VTCM_I16, .axes = {m, k}},
        {.span = {.data = results, .size = sizeof results}, .element = VTCM_I32, .axes = {m, pair}, .flags = VTCM_OUTPUT},
        {.element = VTCM_I32, .axes = {pair, m}, .flags = VTCM_SCRATCH},
        {.axes = {{.extent = 2048}}, .flags = VTCM_SCRATCH},
    };
    vtcm_pipeline layer = {.loops = {{.extent = M, .tile = 4}, {.extent = K, .tile = 20}}, .operands = sides, .operand_count = 4, .flags = VTCM_RUN_YIELD};
    begin(VTCM_ENGINE_SOFTWARE), product();
    OK(vtcm_pipeline_run(dma, &layer, sum_in_scratch, NULL));
    CHECK(releases == 2);
    for (size_t i = 0; i < M; i++) {
        int32_t sum = 0;
        for (size_t j = 0; j < K; j++) sum += a[i][j];
        CHECK(results[i][0] == sum && results[i][1] == sum * sum);
    }
    sides[3].span = sides[0].span;
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, sum_in_scratch, NULL));
    end();
}

/* Doubles its first tile into its last, which may be the same. It fails once, at the step in `context`. */
static vtcm_status double_tile(void *context, const vtcm_step *step) {
    size_t *counts = context;
    const int16_t *x = step->tiles[0].data;
    for (size_t i = 0; i < step->count[0] * K; i++) ((int16_t *)step->tiles[counts[0] - 1].data)[i] = (int16_t)(2 * x[i]);
    return step->index == counts[1] ? (counts[1] = M, -7) : VTCM_OK;
}

/* By `VTCM_UPDATE`, or as an input and an output of the same elements. */
static void no_element_is_updated_twice(size_t count) {
    const vtcm_operand input = {.span = {.data = a, .size = sizeof a}, .element = VTCM_I16, .axes = {{.extent = M, .along = VTCM_LOOP(0)}, {.extent = K}}};
    vtcm_operand sides[] = {input, input};
    vtcm_pipeline layer = {.loops = {{.extent = M, .tile = 2}}, .operands = sides, .operand_count = count};
    size_t counts[] = {count, 3};
    sides[count - 1].flags = count == 1 ? VTCM_UPDATE : VTCM_OUTPUT;
    begin(VTCM_ENGINE_HARDWARE), product();
    CHECK(vtcm_pipeline_run(dma, &layer, double_tile, counts) == -7);
    OK(vtcm_pipeline_run(dma, &layer, double_tile, counts));
    for (int i = 0; i < M * K; i++) CHECK(a[i / K][i % K] == 2 * (i * 7 % 23 - 11));

    counts[1] = 3;
    CHECK(vtcm_pipeline_run(dma, &layer, double_tile, counts) == -7);
    a[M - 1][0]++;
    FAILS(LOST, vtcm_pipeline_run(dma, &layer, double_tile, counts));
    FAILS(LOST, vtcm_pipeline_run(dma, &layer, double_tile, counts));
    layer.done = 0;
    OK(vtcm_pipeline_run(dma, &layer, double_tile, counts));
    sides[1].axes[1].stride = 1;
    if (count == 2) FAILS(OVERLAP, vtcm_pipeline_run(dma, &layer, double_tile, counts));
    end();
}

static vtcm_status never(void *context, const vtcm_step *step) { return (void)context, (void)step, -7; }

static void no_step_runs_for_a_bad_index_or_an_empty_loop(void) {
    const uint32_t ids[] = {0, M};
    vtcm_operand rows = {.span = {.data = a, .size = sizeof a}, .axes = {{.extent = M, .along = VTCM_LOOP(0), .indices = ids}, {.extent = K}}};
    vtcm_pipeline layer = {.loops = {{.extent = 2}}, .operands = &rows, .operand_count = 1};
    size_t size;
    begin(VTCM_ENGINE_SOFTWARE);
    FAILS(BOUNDS, vtcm_pipeline_run(dma, &layer, never, NULL));
    layer.loops[0] = (vtcm_loop){.multiple = 1};
    OK(vtcm_pipeline_fit(pool, &layer, 100, &size));
    OK(vtcm_pipeline_run(dma, &layer, never, NULL));
    rows.element = 99;
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, never, NULL));
    /* A loop that is all zeros is there only if an empty axis follows it. */
    layer.loops[0] = (vtcm_loop){.extent = 2}, rows = (vtcm_operand){.span = rows.span, .axes = {{.extent = M, .along = VTCM_LOOP(1)}}};
    FAILS(ARGUMENT, vtcm_pipeline_run(dma, &layer, never, NULL));
    rows.axes[0].extent = 0, rows.span = (vtcm_span){0};
    OK(vtcm_pipeline_run(dma, &layer, never, NULL));
    end();
}

void test_runs(void) {
    no_element_is_updated_twice(1), no_element_is_updated_twice(2);
    no_step_runs_for_a_bad_index_or_an_empty_loop();
    scratch_lasts_for_its_reduction();
    for (uint32_t engine = VTCM_ENGINE_SOFTWARE; engine <= VTCM_ENGINE_HARDWARE; engine++) {
        a_reduction_survives_yields(engine);
        a_prepared_layer_takes_new_memory_and_lengths(engine);
        shares_pause_and_lose_their_scratch(engine);
        a_schedule_fills_yields_and_streams(engine);
    }
    a_bad_layer_moves_nothing();
    a_prepared_layer_keeps_every_check();
    the_loop_of_the_larger_operand_goes_outside();
    a_pause_goes_on_only_with_the_same_layer();
    a_sub_pool_refuses_to_yield();
    a_plan_is_checked_and_lends_what_is_alive();
}
