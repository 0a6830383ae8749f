/* Calls that could lose data, which must be right or refused. */
#include "check.h"

static uint8_t dma_storage[2][VTCM_DMA_STORAGE(4)], in[4096], out[4096];

static vtcm_dma *software_dma(vtcm_pool *pool) {
    vtcm_dma *dma;
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, dma_storage[0], sizeof dma_storage[0], &dma));
    return dma;
}

static uint8_t *segment(vtcm_pool *pool, vtcm_buffer buffer, size_t index) {
    void *address;
    OK(vtcm_segment(pool, buffer, index, &address));
    return address;
}

static int is_all(const uint8_t *bytes, size_t size, uint8_t byte) {
    while (size && bytes[size - 1] == byte) size--;
    return size == 0;
}

static vtcm_status copy_tile(void *context, const vtcm_step *step) {
    for (size_t i = 0; i < step->count[0]; i++) ((uint8_t *)step->tiles[1].data)[i] = ((uint8_t *)step->tiles[0].data)[i];
    if (context) FAILS(BUSY, vtcm_free_address(context, ((uint8_t **)step->tiles[0].data)[0]));
    return VTCM_OK;
}

static vtcm_status run_copy(vtcm_dma *dma, vtcm_span to, vtcm_span from, size_t size, vtcm_span scratch, void *context) {
    const vtcm_axis all = {.extent = size, .along = VTCM_LOOP(0)};
    const vtcm_operand sides[] = {{.span = from, .axes = {all}}, {.span = to, .axes = {all}, .flags = VTCM_OUTPUT}};
    vtcm_pipeline layer = {.loops = {{.extent = size}}, .operands = sides, .operand_count = 2, .scratch = scratch};
    return vtcm_pipeline_run(dma, &layer, copy_tile, context);
}

static void a_size_bounds_a_span_of_a_buffer(void) {
    vtcm_pool *pool = test_pool(0);
    vtcm_dma *dma = software_dma(pool);
    const vtcm_span from = {.data = in, .size = sizeof in}, to = {.data = out, .size = sizeof out};
    vtcm_span part = {.buffer = test_buffer(pool, 1, 8192, VTCM_SCOPE_VTCM), .size = 1024, .offset = 128};
    const vtcm_tensor source = {.span = from, .rows = 1, .columns = 896};
    vtcm_tensor target = {.span = part, .rows = 1, .columns = 897};
    vtcm_transfer load;

    count_up(in, sizeof in);
    FAILS(BOUNDS, vtcm_dma_copy(dma, 0, &part, &from, 897, 0));
    FAILS(BOUNDS, vtcm_dma_copy(dma, 0, &to, &part, 897, 0));
    FAILS(BOUNDS, vtcm_dma_copy_tensor(dma, 0, &target, &source, 0));
    FAILS(BOUNDS, vtcm_convert(pool, &target, &source));
    FAILS(BOUNDS, vtcm_fill_tensor(pool, &target, 1));
    target.columns--;
    OK(vtcm_transfer_init(dma, 0, &target, &source, 0, &load));
    FAILS(BOUNDS, vtcm_dma_repeat(dma, &load, 1, 0));
    OK(vtcm_dma_repeat(dma, &load, 0, 0));
    OK(vtcm_dma_copy(dma, 0, &part, &from, 896, 0));
    OK(run_copy(dma, to, from, sizeof in, part, NULL));
    CHECK(!memcmp(in, out, sizeof in) && is_all(segment(pool, part.buffer, 0) + 1024, 7168, 0));
    part.size = 10000;
    OK(run_copy(dma, to, from, sizeof in, part, NULL));
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

/* Runs another pipeline from inside a kernel, as a second thread would beside it. */
static vtcm_status run_beside(void *context, const vtcm_step *step) {
    const vtcm_span from = {.data = in, .size = 128}, to = {.data = out + 128, .size = 128};
    FAILS(BUSY, run_copy(context, to, from, 128, (vtcm_span){.data = step->tiles[0].data, .size = 1024}, NULL));
    return run_copy(context, to, from, 128, (vtcm_span){.data = (uint8_t *)step->tiles[0].data + 128, .size = 256}, NULL);
}

static void two_runs_cannot_share_a_scratch(void) {
    vtcm_pool *pool = test_pool(0);
    vtcm_dma *dma = software_dma(pool), *other;
    const vtcm_operand input = {.span = {.data = in, .size = 128}, .axes = {{.extent = 128}}};
    vtcm_pipeline layer = {.loops = {{.extent = 1}}, .operands = &input, .operand_count = 1};
    layer.scratch.buffer = test_buffer(pool, 1, 1024, VTCM_SCOPE_VTCM);
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, dma_storage[1], sizeof dma_storage[1], &other));
    for (int run = 0; run < 2; run++) OK(vtcm_pipeline_run(dma, &layer, run_beside, other));
    OK(vtcm_dma_destroy(other));
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

static void a_transfer_by_address_keeps_to_its_bytes(void) {
    for (int change = 0; change < 3; change++) {
        vtcm_pool *pool = test_pool(0);
        vtcm_dma *dma = software_dma(pool);
        const vtcm_buffer window = test_buffer(pool, 4, 128, VTCM_SCOPE_VTCM);
        const vtcm_tensor source = {.span = {.data = in, .size = 128}, .rows = 1, .columns = 128};
        const vtcm_tensor target = {.span = {.data = segment(pool, window, 1), .size = 128}, .rows = 1, .columns = 128};
        vtcm_transfer load;
        vtcm_buffer back;

        OK(vtcm_transfer_init(dma, 0, &target, &source, 0, &load));
        OK(vtcm_grow(pool, window, 1));
        OK(vtcm_dma_repeat(dma, &load, 0, 0));
        OK(vtcm_dma_wait(dma, 0, 0));
        CHECK(!memcmp(target.span.data, in, 128));
        if (change == 0) OK(vtcm_release_front(pool, window, 1));
        if (change == 1) OK(vtcm_move(pool, window, VTCM_SCOPE_DDR));
        if (change == 2) OK(vtcm_split(pool, window, 1, &back)), OK(vtcm_grow(pool, window, 1));
        FAILS(HANDLE, vtcm_dma_repeat(dma, &load, 0, 0));
        OK(vtcm_dma_destroy(dma));
        test_end(pool);
    }
}

static void a_sub_pool_keeps_its_parents_buffers_in_place(uint32_t scope) {
    static uint8_t storage[2][VTCM_POOL_STORAGE(2, 0)];
    const vtcm_pool_config config = {.max_buffers = 2};
    vtcm_pool *parent = test_pool(0), *child, *grandchild;
    OK(vtcm_sub_pool_init(parent, test_buffer(parent, 1, 8192, VTCM_SCOPE_VTCM), storage[0], sizeof storage[0], &config, &child));
    OK(vtcm_sub_pool_init(child, test_buffer(child, 1, 4096, VTCM_SCOPE_VTCM), storage[1], sizeof storage[1], &config, &grandchild));
    vtcm_dma *dma = software_dma(grandchild);
    const vtcm_buffer shared = test_buffer(parent, 1, 128, scope), other = test_buffer(parent, 1, 128, scope);
    const vtcm_span from = {.data = in, .size = sizeof in}, to = {.data = segment(parent, shared, 0), .size = 256};
    const vtcm_tensor source = {.span = from, .rows = 1, .columns = 128}, target = {.span = to, .rows = 1, .columns = 128};
    vtcm_transfer load;

    FAILS(BOUNDS, vtcm_dma_copy(dma, 0, &to, &from, 129, 0));
    FAILS(BOUNDS, vtcm_fill_tensor(grandchild, &(vtcm_tensor){.span = to, .rows = 1, .columns = 129}, 0));
    OK(vtcm_convert(grandchild, &target, &source));
    OK(vtcm_dma_copy(dma, 0, &to, &from, 128, 0));
    FAILS(BUSY, vtcm_free(parent, shared));
    OK(vtcm_free(parent, other));
    OK(vtcm_dma_wait(dma, 0, 0));
    OK(vtcm_transfer_init(dma, 0, &target, &source, 0, &load));
    OK(vtcm_dma_repeat(dma, &load, 0, 0));
    FAILS(BUSY, vtcm_resize(parent, shared, 256));
    OK(vtcm_dma_cancel(dma));
    /* The kernel tries to free the buffer whose address is in its tile. */
    *(void **)to.data = to.data;
    OK(run_copy(dma, (vtcm_span){.data = out, .size = 128}, to, 128, (vtcm_span){0}, parent));
    OK(vtcm_free(parent, shared));
    FAILS(HANDLE, vtcm_dma_repeat(dma, &load, 0, 0));
    /* The next buffer may have the same address. */
    test_buffer(parent, 1, 128, scope);
    FAILS(HANDLE, vtcm_dma_repeat(dma, &load, 0, 0));
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_pool_destroy(grandchild));
    OK(vtcm_pool_destroy(child));
    test_end(parent);
}

static uint8_t region[32 * 1024] IN_VTCM;

static int32_t acquire(void *held, void **base, size_t *size) { return ++*(int *)held, *base = region, *size = sizeof region, 0; }
static void release(void *held) { --*(int *)held; }

static void bookkeeping_stays_out_of_vtcm(void) {
    static uint8_t storage[POOL_STORAGE];
    static vtcm_release_flag wanted;
    const vtcm_place place = {.upper = 1, .size = 128};
    const vtcm_tables tables = {.stays = &place, .stay_count = 1};
    vtcm_pool_config config = test_config();
    vtcm_pool *pool, *sub;
    vtcm_plan *plan;
    vtcm_dma *dma;
    int held = 0;

    config.provider = (vtcm_provider){acquire, release, &wanted, &held};
    FAILS(ARGUMENT, vtcm_pool_init(region, sizeof region, &config, &pool));
    config.provider.wanted = (vtcm_release_flag *)region;
    FAILS(ARGUMENT, vtcm_pool_init(storage, sizeof storage, &config, &pool));
    CHECK(held == 0);
    config = test_config(), config.base = region + 128, config.size = 128;
    FAILS(ARGUMENT, vtcm_pool_init(region, sizeof region, &config, &pool));

    const size_t size = POOL_STORAGE + VTCM_DMA_STORAGE(0) / 2;
    pool = test_pool(0), config = test_config();
    const vtcm_buffer home = test_buffer(pool, 1, size, VTCM_SCOPE_VTCM), ddr = test_buffer(pool, 1, size, VTCM_SCOPE_DDR);
    const vtcm_span arena = {.buffer = test_buffer(pool, 1, 4096, VTCM_SCOPE_VTCM)};
    uint8_t *inside = segment(pool, home, 0);
    FAILS(ARGUMENT, vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, inside, size, &dma));
    FAILS(ARGUMENT, vtcm_plan_init(pool, &tables, &arena, NULL, inside, size, &plan));
    FAILS(ARGUMENT, vtcm_sub_pool_init(pool, arena.buffer, inside, size, &config, &sub));
    FAILS(ARGUMENT, vtcm_sub_pool_init(pool, ddr, segment(pool, ddr, 0), size, &config, &sub));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, segment(pool, ddr, 0), size, &dma));
    OK(vtcm_dma_destroy(dma));
    test_end(pool);
}

static vtcm_status use_and_make_another(vtcm_pool *pool, vtcm_dma *dma) {
    vtcm_dma *own;
    const vtcm_span from = {.data = in, .size = 128}, to = {.data = out, .size = 128};
    FAILS(HANDLE, vtcm_dma_copy(dma, 0, &to, &from, 128, 0));
    FAILS(HANDLE, vtcm_dma_wait(dma, 0, 0));
    FAILS(HANDLE, run_copy(dma, to, from, 128, (vtcm_span){0}, NULL));
    FAILS(HANDLE, vtcm_dma_destroy(dma));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage[1], sizeof dma_storage[1], &own));
    return vtcm_dma_destroy(own);
}

static void *on_other_thread(void *both) {
    OK(use_and_make_another(((void **)both)[0], ((void **)both)[1]));
    return NULL;
}

static void a_thread_has_one_hardware_engine(void) {
    vtcm_pool *pool = test_pool(0);
    vtcm_dma *dma, *second;
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage[0], sizeof dma_storage[0], &dma));
    FAILS(BUSY, vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage[1], sizeof dma_storage[1], &second));
    run_on_other_thread(on_other_thread, (void *[]){pool, dma});
    OK(vtcm_dma_destroy(dma));
    OK(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, 4, dma_storage[1], sizeof dma_storage[1], &second));
    OK(vtcm_dma_destroy(second));
    test_end(pool);
}

#ifdef __hexagon__
/* QEMU's count. */
static uint32_t packets(void) {
    register uint32_t count __asm__("r0");
    __asm__ volatile(".word 0x6a14c000" : "=r"(count) : : "memory");
    return count;
}

/* A flush of VTCM does nothing, so its packets show which bytes count as that. */
static int is_flushed(vtcm_dma *dma, uint8_t *bytes, size_t size) {
    const uint32_t before = packets();
    OK(vtcm_dma_flush(dma, &(vtcm_span){.data = bytes, .size = size}, size));
    return packets() - before > size / 32;
}

/* Gives the packets of the first search among `count` buffers, and of freeing them all by address. */
static void search_and_free(size_t count, size_t segments, uint32_t costs[2]) {
    enum { MOST = 2000 };
    static uint8_t storage[VTCM_POOL_STORAGE(MOST, 0)], memory[MOST * 32] __attribute__((aligned(16)));
    static void *addresses[MOST];
    const vtcm_pool_config config = {.base = memory, .size = sizeof memory, .granule = 16, .max_buffers = MOST};
    const vtcm_layout layout = {.segments = segments, .segment_size = 8, .align = 16};
    vtcm_pool *pool;
    vtcm_buffer buffer;
    size_t offset;
    OK(vtcm_pool_init(storage, sizeof storage, &config, &pool));
    for (size_t i = 0; i < count; i++) OK(vtcm_alloc(pool, &layout, &buffer)), addresses[i] = segment(pool, buffer, 0);
    const uint32_t start = packets();
    OK(vtcm_locate(pool, addresses[0], &buffer, &offset));
    const uint32_t searched = packets();
    for (size_t i = 0; i < count; i++) OK(vtcm_free_address(pool, addresses[i]));
    costs[0] = searched - start, costs[1] = packets() - searched;
    OK(vtcm_pool_destroy(pool));
}

static void ten_times_the_addresses_cost_about_ten_times_as_much(void) {
    for (size_t segments = 1; segments <= 2; segments++) {
        uint32_t few[2], many[2];
        search_and_free(200, segments, few), search_and_free(2000, segments, many);
        CHECK(many[0] < 15 * few[0] && many[1] < 15 * few[1]);
    }
}

static void weights_between_two_pools_are_flushed(void) {
    static uint8_t storage[2][POOL_STORAGE], memory[3][64 * 1024];
    vtcm_pool *pools[2], *own = test_pool(0);
    vtcm_pool_config config = test_config();
    vtcm_dma *dma = software_dma(own);
    config.size = sizeof memory[0];
    for (int i = 0; i < 2; i++) config.base = memory[2 * i], OK(vtcm_pool_init(storage[i], POOL_STORAGE, &config, &pools[i]));
    CHECK(!is_flushed(dma, memory[0], 32768) && is_flushed(dma, memory[1], 32768));
    OK(vtcm_pool_destroy(pools[0]));
    CHECK(is_flushed(dma, memory[0], 32768) && is_flushed(dma, memory[1], 32768) && !is_flushed(dma, memory[2], 32768));
    OK(vtcm_pool_destroy(pools[1]));
    OK(vtcm_dma_destroy(dma));
    test_end(own);
}
#endif

void test_misuse(void) {
    a_size_bounds_a_span_of_a_buffer();
    two_runs_cannot_share_a_scratch();
    a_transfer_by_address_keeps_to_its_bytes();
    a_sub_pool_keeps_its_parents_buffers_in_place(VTCM_SCOPE_VTCM);
    a_sub_pool_keeps_its_parents_buffers_in_place(VTCM_SCOPE_DDR);
    bookkeeping_stays_out_of_vtcm();
    a_thread_has_one_hardware_engine();
#ifdef __hexagon__
    weights_between_two_pools_are_flushed();
    ten_times_the_addresses_cost_about_ten_times_as_much();
#endif
}
