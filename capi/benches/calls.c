/* Counts the packets of C calls under qemu-hexagon, arguments included. `cargo qemu bench c/` runs it.
 * Each case runs on a pool with no lock, and on one whose lock hooks do nothing. */
#include "vtcm.h"

long write(int file, const void *bytes, size_t size);
void _exit(int status);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);

enum { TILE = 2048, ROWS = 16, WIDTH = TILE / ROWS, PITCH = 4096, REPEATS = 100, RING = 16, LIVE = 100 };

static uint8_t region[1 << 20] __attribute__((aligned(2048), section("scratchpad")));
static uint8_t source[ROWS * PITCH + REPEATS * WIDTH] __attribute__((aligned(2048)));
static uint8_t result[ROWS * PITCH] __attribute__((aligned(2048)));
static uint8_t pool_storage[VTCM_POOL_STORAGE(LIVE + 8, 0)], dma_storage[VTCM_DMA_STORAGE(RING)];

static const char *peer;
static vtcm_pool *pool;
static vtcm_dma *dma;

static void print(const char *text) {
    while (*text) write(1, text++, 1);
}

static void print_number(uint32_t number) {
    const char digit = (char)('0' + number % 10);
    if (number >= 10) print_number(number / 10);
    write(1, &digit, 1);
}

static void check(int condition, const char *name) {
    if (!condition) print(name), print(" went wrong\n"), _exit(1);
}

/* `r0 = c20`, a register of QEMU's own that the assembler has no name for. */
static inline uint32_t packets(void) {
    register uint32_t count __asm__("r0");
    __asm__ volatile(".word 0x6a14c000" : "=r"(count) : : "memory");
    return count;
}

static void report(const char *name, uint32_t count) {
    print(name), print("\t"), print(peer), print("\t"), print_number(count), print("\n");
}

/* Reports the mean packets of `calls`, which gives a status and may use `i`. */
#define MEAN(name, times, calls)                                    \
    do {                                                            \
        vtcm_status status = VTCM_OK;                               \
        const uint32_t start = packets();                           \
        for (size_t i = 0; i < (times); i++) status |= (calls);     \
        const uint32_t total = packets() - start;                   \
        check(status == VTCM_OK, name);                             \
        report(name, (total + (times) - 1) / (times));              \
    } while (0)
#define ONCE(name, calls) MEAN(name, 1, calls)

static vtcm_buffer allocate(size_t segments, size_t segment_size) {
    const vtcm_layout layout = {.segments = segments, .segment_size = segment_size, .flags = VTCM_ZEROED};
    vtcm_buffer buffer;
    check(vtcm_alloc(pool, &layout, &buffer) == VTCM_OK, "allocating");
    return buffer;
}

static uint8_t *address_of(vtcm_buffer buffer) {
    void *address;
    check(vtcm_segment(pool, buffer, 0, &address) == VTCM_OK, "finding a buffer");
    return address;
}

/* Checks that `tile` has the strip of the source at `offset`, and clears it. */
static void check_strip(vtcm_buffer tile, size_t offset, size_t pitch, const char *name) {
    uint8_t *rows = address_of(tile);
    for (size_t row = 0; row < ROWS; row++) {
        check(!memcmp(rows + row * WIDTH, source + offset + row * pitch, WIDTH), name);
    }
    memset(rows, 0, TILE);
}

static vtcm_tensor strip(vtcm_span span, size_t pitch) {
    return (vtcm_tensor){.span = span, .element = VTCM_U8, .rows = ROWS, .columns = WIDTH, .pitch = pitch};
}

static void copies(void) {
    const vtcm_buffer first = allocate(1, TILE), second = allocate(1, TILE), padded = allocate(3, TILE - 1);
    const vtcm_tensor from = strip((vtcm_span){.data = source, .size = sizeof source}, PITCH);
    const vtcm_tensor to = strip((vtcm_span){.buffer = first}, 0);
    ONCE("c/write", vtcm_write(pool, first, 0, source, TILE));
    ONCE("c/copy", vtcm_copy(pool, second, 0, first, 0, TILE));
    ONCE("c/read", vtcm_read(pool, second, 0, result, TILE));
    check(!memcmp(result, source, TILE), "copying");
    ONCE("c/write-segments", vtcm_write(pool, padded, TILE, source, TILE));
    check(vtcm_read(pool, padded, TILE, result, TILE) == VTCM_OK && !memcmp(result, source, TILE), "c/write-segments");
    ONCE("c/fill", vtcm_fill(pool, second, 0, 7, TILE));
    check(address_of(second)[TILE - 1] == 7, "filling");
    ONCE("c/convert-tile", vtcm_convert(pool, &to, &from));
    check_strip(first, 0, PITCH, "converting");
}

/* A row of 128 elements. */
static void floats(void) {
    static float row[128];
    const vtcm_span near = {.buffer = allocate(1, TILE)}, far = {.data = row, .size = sizeof row};
    const vtcm_tensor singles = {.span = far, .element = VTCM_F32, .rows = 1, .columns = 128};
    const vtcm_tensor halves = {.span = near, .element = VTCM_F16, .rows = 1, .columns = 128};
    const uint16_t *written = (const uint16_t *)address_of(near.buffer);
    ONCE("c/fill-128", vtcm_fill_tensor(pool, &singles, 1.5));
    ONCE("c/convert-128", vtcm_convert(pool, &halves, &singles));
    check(written[0] == 0x3e00 && written[127] == 0x3e00 && written[128] == 0, "c/convert-128");
    check(vtcm_free(pool, near.buffer) == VTCM_OK, "freeing");
}

static void buffers(void) {
    const vtcm_layout layout = {.segments = 1, .segment_size = TILE};
    const vtcm_buffer window = allocate(4, TILE);
    vtcm_buffer buffer;
    void *address;
    ONCE("c/segment", vtcm_segment(pool, window, 3, &address));
    check(address == address_of(window) + 3 * TILE, "c/segment");
    ONCE("c/grow", vtcm_grow(pool, window, 1));
    ONCE("c/release-front", vtcm_release_front(pool, window, 1));
    check(address == address_of(window) + 2 * TILE, "sliding");
    MEAN("c/alloc-free", REPEATS, vtcm_alloc(pool, &layout, &buffer) | vtcm_free(pool, buffer));
}

/* Queues a strip into the next of a ring of slots, and waits for the oldest. */
static void ring_of(size_t depth, const char *name) {
    const vtcm_span slots = {.buffer = allocate(1, depth * TILE)};
    const vtcm_tensor from = strip((vtcm_span){.data = source, .size = sizeof source}, PITCH), to = strip(slots, 0);
    vtcm_transfer load;
    size_t slot = depth - 1;
    check(vtcm_transfer_init(dma, 0, &to, &from, 0, &load) == VTCM_OK, "describing");
    for (size_t i = 0; i < slot; i++) check(vtcm_dma_repeat(dma, &load, i * TILE, 0) == VTCM_OK, name);
    MEAN(name, REPEATS, vtcm_dma_repeat(dma, &load, (slot++ & (depth - 1)) * TILE, i * WIDTH) | vtcm_dma_wait(dma, 0, depth - 1));
    check(vtcm_dma_wait(dma, 0, 0) == VTCM_OK, "waiting");
    check(!memcmp(address_of(slots.buffer) + --slot % depth * TILE + WIDTH, source + (REPEATS - 1) * WIDTH + PITCH, WIDTH), name);
    check(vtcm_free(pool, slots.buffer) == VTCM_OK, name);
}

static void transfers(void) {
    const vtcm_span far = {.data = source, .size = sizeof source}, near = {.buffer = allocate(1, TILE)};
    const vtcm_span deep = {.buffer = allocate(RING, TILE)};
    const vtcm_tensor from = strip(far, PITCH), to = strip(near, 0);
    vtcm_span next = deep;
    vtcm_transfer load;
    ONCE("c/dma-copy", vtcm_dma_copy(dma, 0, &near, &far, TILE, 0));
    ONCE("c/dma-wait", vtcm_dma_wait(dma, 0, 0));
    check_strip(near.buffer, 0, WIDTH, "c/dma-copy");
    ONCE("c/dma-copy-tensor", vtcm_dma_copy_tensor(dma, 0, &to, &from, 0));
    check(vtcm_dma_wait(dma, 0, 0) == VTCM_OK, "waiting");
    check_strip(near.buffer, 0, PITCH, "c/dma-copy-tensor");

    check(vtcm_transfer_init(dma, 0, &to, &from, 0, &load) == VTCM_OK, "describing");
    MEAN("c/dma-repeat-and-wait", REPEATS, vtcm_dma_repeat(dma, &load, 0, i * WIDTH) | vtcm_dma_wait(dma, 0, 0));
    check_strip(near.buffer, (REPEATS - 1) * WIDTH, PITCH, "c/dma-repeat-and-wait");
    ring_of(2, "c/dma-repeat-2-deep"), ring_of(RING, "c/dma-repeat-16-deep");

    MEAN("c/dma-copy-until-full", RING, (next.offset = i * TILE, vtcm_dma_copy(dma, 0, &next, &far, TILE, 0)));
    check(vtcm_dma_wait(dma, 0, 0) == VTCM_OK, "waiting");
    check(!memcmp(address_of(deep.buffer) + (RING - 1) * TILE, source, TILE), "c/dma-copy-until-full");

    const vtcm_span back = {.data = result, .size = sizeof result};
    check(vtcm_dma_flush(dma, &back, RING * TILE) == VTCM_OK, "flushing");
    MEAN("c/dma-managed-store", 1, vtcm_dma_copy(dma, 0, &back, &deep, RING * TILE, VTCM_DMA_NO_MAINTENANCE));
    check(!vtcm_dma_wait(dma, 0, 0) && !vtcm_dma_invalidate(dma, &back, RING * TILE), "invalidating");
    check(!memcmp(result + (RING - 1) * TILE, source, TILE), "c/dma-managed-store");
}

static uint32_t last_step;

static vtcm_status note_time(void *context, const vtcm_step *step) {
    const uint32_t now = packets();
    *(size_t *)context += step->count[0];
    if (step->index == PITCH / WIDTH / 2) report("c/pipeline-step", now - last_step);
    last_step = now;
    return VTCM_OK;
}

static vtcm_status keep_last(void *context, const vtcm_step *step) { return *(uint8_t *)context = ((uint8_t *)step->tiles[0].data)[WIDTH - 1], VTCM_OK; }

/* A whole run of one step, with so many rows for inputs. Then the same from a prepared layer, in a scratch that is
 * given, on other addresses. */
static void short_run(size_t count, const char *name, const char *repeated) {
    static vtcm_operand rows[5];
    static vtcm_prepared prepared;
    for (size_t i = 0; i < count; i++) {
        rows[i] = (vtcm_operand){.span = {.data = source + i * WIDTH, .size = sizeof source - i * WIDTH}, .axes = {{.extent = WIDTH, .along = VTCM_LOOP(0)}}};
    }
    vtcm_pipeline layer = {.loops = {{.extent = WIDTH, .tile = WIDTH}}, .operands = rows, .operand_count = count};
    uint8_t last = (uint8_t)~source[WIDTH - 1];
    ONCE(name, vtcm_pipeline_run(dma, &layer, keep_last, &last));
    check(last == source[WIDTH - 1], name);

    layer.scratch.buffer = allocate(1, TILE);
    check(!vtcm_pipeline_prepare(pool, &layer, &prepared) && !vtcm_pipeline_repeat(dma, &prepared, &layer, keep_last, &last), "preparing");
    for (size_t i = 0; i < count; i++) rows[i].span.offset = PITCH;
    ONCE(repeated, vtcm_pipeline_repeat(dma, &prepared, &layer, keep_last, &last));
    check(last == source[PITCH + WIDTH - 1] && !vtcm_free(pool, layer.scratch.buffer), repeated);
}

static vtcm_status note_start(void *context, const vtcm_step *step) {
    if (step->index == 0) last_step = packets();
    return *(size_t *)context += step->count[0], VTCM_OK;
}

/* From the call to the first step. */
static void start_up(const char *name, vtcm_prepared *prepared, vtcm_pipeline *layer) {
    size_t covered = 0;
    const uint32_t start = packets();
    const vtcm_status status = prepared ? vtcm_pipeline_repeat(dma, prepared, layer, note_start, &covered) : vtcm_pipeline_run(dma, layer, note_start, &covered);
    check(status == VTCM_OK && covered == layer->loops[0].extent, name);
    report(name, last_step - start);
}

/* A run of 32 steps, each with a strip in and a strip out: a step in the middle, and starting up. */
static void pipeline(void) {
    const vtcm_axis rows = {.extent = ROWS}, columns = {.extent = PITCH, .along = VTCM_LOOP(0)};
    const vtcm_operand operands[] = {
        {.span = {.data = source, .size = sizeof source}, .element = VTCM_U8, .axes = {rows, columns}},
        {.span = {.data = result, .size = sizeof result}, .element = VTCM_U8, .axes = {rows, columns}, .flags = VTCM_OUTPUT},
    };
    vtcm_pipeline layer = {.loops = {{.extent = PITCH, .tile = WIDTH}}, .operands = operands, .operand_count = 2};
    size_t covered = 0;
    check(vtcm_pipeline_run(dma, &layer, note_time, &covered) == VTCM_OK && covered == PITCH, "c/pipeline-step");

    static vtcm_prepared prepared;
    layer.scratch.buffer = allocate(1, 4 * TILE);
    start_up("c/pipeline-start", NULL, &layer);
    check(!vtcm_pipeline_prepare(pool, &layer, &prepared) && !vtcm_pipeline_repeat(dma, &prepared, &layer, note_start, &covered), "preparing");
    start_up("c/pipeline-start-prepared", &prepared, &layer);
    layer.loops[0].extent -= 2 * WIDTH;
    start_up("c/pipeline-start-shorter", &prepared, &layer);
    check(vtcm_free(pool, layer.scratch.buffer) == VTCM_OK, "freeing");
}

/* With a hundred other buffers live. */
static void addresses(void) {
    const vtcm_span far = {.data = source, .size = sizeof source};
    vtcm_buffer found, last = 0;
    size_t offset;
    for (size_t i = 0; i < LIVE; i++) last = allocate(1, TILE);
    const vtcm_span near = {.data = address_of(last), .size = TILE};
    check(vtcm_locate(pool, near.data, &found, &offset) == VTCM_OK, "locating");
    ONCE("c/locate", vtcm_locate(pool, (uint8_t *)near.data + 5, &found, &offset));
    check(found == last && offset == 5, "c/locate");
    ONCE("c/dma-copy-to-address", vtcm_dma_copy(dma, 0, &near, &far, TILE, 0));
    check(vtcm_dma_wait(dma, 0, 0) == VTCM_OK, "waiting");
    check_strip(last, 0, WIDTH, "c/dma-copy-to-address");
    ONCE("c/free-address", vtcm_free_address(pool, near.data));
    last = allocate(1, TILE);
    const uint8_t *fresh = address_of(last);
    ONCE("c/locate-after-alloc", vtcm_locate(pool, fresh, &found, &offset));
    check(found == last && offset == 0, "c/locate-after-alloc");
}

static void do_nothing(void *context) { (void)context; }

static void run(const char *name, vtcm_lock lock) {
    const vtcm_pool_config config = {.base = region, .size = sizeof region, .max_buffers = LIVE + 8, .lock = lock};
    peer = name;
    check(vtcm_pool_init(pool_storage, sizeof pool_storage, &config, &pool) == VTCM_OK, "making a pool");
    check(vtcm_dma_init(pool, VTCM_ENGINE_HARDWARE, RING, dma_storage, sizeof dma_storage, &dma) == VTCM_OK, "making a ring");
    copies(), floats(), buffers(), transfers(), pipeline(), addresses();
    short_run(1, "c/pipeline-run", "c/pipeline-repeat");
    short_run(5, "c/pipeline-run-of-5", "c/pipeline-repeat-of-5");
    check(vtcm_dma_destroy(dma) == VTCM_OK && vtcm_pool_destroy(pool) == VTCM_OK, "destroying");
}

int main(void) {
    for (size_t i = 0; i < sizeof source; i++) source[i] = (uint8_t)(i * 7 + i / 251);
    run("vtcm", (vtcm_lock){0});
    run("vtcm-locked", (vtcm_lock){do_nothing, do_nothing, NULL});
    return 0;
}
