/* A block-quantised matrix-vector product with routed experts: y[token] += the products of its experts' weights and x[token]. */
#include "threads.h"

enum { TOKENS = 3, EXPERTS = 6, ROUTED = 2, ROWS = 44, COLUMNS = 1024, BLOCK = 32, VTCM_BYTES = 64 * 1024 };
enum { ROW_LOOP, ROUTE_LOOP };
enum { WEIGHTS, INPUT, OUTPUT, OPERANDS };

/* 32 weights of four bits, and their scale. A row has 576 B. */
typedef struct { int8_t scale[2]; uint8_t pairs[BLOCK / 2]; } block;

static block weights[EXPERTS][ROWS][COLUMNS / BLOCK];
static int8_t x[TOKENS][COLUMNS];
static int32_t y[TOKENS][ROWS];
static const uint32_t routes[TOKENS * ROUTED] = {4, 1, 0, 5, 4, 4};

static int32_t dot(const block *row, const int8_t *values) {
    int32_t sum = 0;
    for (size_t i = 0; i < COLUMNS; i++) {
        const block *it = &row[i / BLOCK];
        sum += ((it->pairs[i % BLOCK / 2] >> i % 2 * 4 & 15) - 8) * it->scale[0] * values[i];
    }
    return sum;
}

static vtcm_status multiply(void *context, const vtcm_step *step) {
    const vtcm_tile *w = &step->tiles[WEIGHTS], *in = &step->tiles[INPUT], *out = &step->tiles[OUTPUT];
    const size_t token = step->first[ROUTE_LOOP] / ROUTED;
    const int8_t *values = (const int8_t *)in->data + token * in->pitch[0];
    int32_t *sums = (int32_t *)out->data + token * out->pitch[0];
    if (((uintptr_t)w->data | w->pitch[1]) % 128) return VTCM_ERROR_ARGUMENT; /* An HVX kernel relies on this. */
    for (size_t row = 0; row < w->extent[1]; row++) {
        sums[row] += dot((const block *)((const uint8_t *)w->data + row * w->pitch[1]), values);
    }
    return (void)context, VTCM_OK;
}

/* One pipeline has every token, so a thread waits for its first weights once, and not for each token. */
static vtcm_status run_tokens(vtcm_pool *pool, vtcm_dma *dma) {
    const vtcm_axis tokens = {.extent = TOKENS}, rows = {.extent = ROWS, .along = VTCM_LOOP(ROW_LOOP)};
    const vtcm_operand operands[OPERANDS] = {
        [WEIGHTS] = {.span = {.data = weights, .size = sizeof weights},
                     .axes = {{.extent = EXPERTS, .along = VTCM_LOOP(ROUTE_LOOP), .indices = routes},
                              {.extent = ROWS, .along = VTCM_LOOP(ROW_LOOP), .align = 128},
                              {.extent = sizeof weights[0][0]}}},
        [INPUT] = {.span = {.data = x, .size = sizeof x}, .element = VTCM_I8, .axes = {tokens, {.extent = COLUMNS}}},
        [OUTPUT] = {.span = {.data = y, .size = sizeof y}, .element = VTCM_I32, .flags = VTCM_UPDATE, .axes = {tokens, rows}},
    };
    const vtcm_pipeline layer = {
        .loops = {{.extent = ROWS, .tile = 4}, {.extent = TOKENS * ROUTED, .tile = 1}},
        .operands = operands, .operand_count = OPERANDS, .depth = 4,
    };
    return (void)dma, run_on_threads(pool, &layer, multiply);
}

int main(void) {
    static int32_t expected[TOKENS][ROWS];
    int matches = 1;
    fill_randomly((int8_t *)weights, sizeof weights);
    fill_randomly((int8_t *)x, sizeof x);
    for (int i = 0; i < TOKENS * ROWS; i++) {
        const int token = i / ROWS, row = i % ROWS;
        expected[token][row] = y[token][row] = i;
        for (int route = 0; route < ROUTED; route++) expected[token][row] += dot(weights[routes[token * ROUTED + route]][row], x[token]);
    }
    if (with_vtcm(VTCM_BYTES, run_tokens)) return 1;
    for (int i = 0; i < TOKENS * ROWS; i++) matches &= y[i / ROWS][i % ROWS] == expected[i / ROWS][i % ROWS];
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
