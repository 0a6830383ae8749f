/* Causal, grouped-query attention over a paged cache. Its first tokens stay in VTCM, a segment for each head, and the rest
 * are in pages of DDR. The softmax is in base 2 on integers, so that the result is exact in any order. */
#include "threads.h"

enum { HEADS = 2, GROUP = 2, DIM = 24, KEPT = 4, PAGE = 8, PAGES = 5, POOL_PAGES = 9, QUERIES = 22, VTCM_BYTES = 32 * 1024 };
/* The queries are the last tokens, and the last page is not full. */
enum { PAST = PAGES * PAGE - QUERIES - 3 };
enum { HEAD_LOOP, QUERY_LOOP, PAGE_LOOP };
enum { QUERY, PAGED, RESIDENT, SUMS, OUTPUT, OPERANDS };

typedef struct { int8_t key[DIM], value[DIM]; } token;
typedef struct { int32_t weight, values[DIM]; } sums;

static int8_t q[QUERIES][HEADS][GROUP][DIM], out[QUERIES][HEADS][GROUP][DIM];
static token pages[POOL_PAGES][HEADS][PAGE], kept[HEADS][KEPT];
static const uint32_t page_table[PAGES] = {7, 2, 8, 0, 3};

static void attend(sums *sum, const int8_t *query, const token *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int32_t score = 0;
        for (size_t d = 0; d < DIM; d++) score += query[d] * tokens[i].key[d];
        const int32_t weight = 1 << (saturate(score / 512) + 128) / 32;
        sum->weight += weight;
        for (size_t d = 0; d < DIM; d++) sum->values[d] += weight * tokens[i].value[d];
    }
}

static void finish(int8_t *result, const sums *sum) {
    for (size_t d = 0; d < DIM; d++) result[d] = (int8_t)(sum->values[d] / sum->weight);
}

static vtcm_status attend_page(void *context, const vtcm_step *step) {
    const vtcm_tile *tiles = step->tiles;
    const size_t first_key = step->first[PAGE_LOOP] * PAGE, first_query = PAST + step->first[QUERY_LOOP];
    if (first_key >= first_query + step->count[QUERY_LOOP]) return VTCM_ERROR_ARGUMENT; /* A masked page never comes. */
    for (size_t i = 0; i < step->count[QUERY_LOOP] * GROUP; i++) {
        const size_t end = first_query + i / GROUP + 1, seen = end < first_key ? 0 : end - first_key;
        const int8_t *query = (const int8_t *)tiles[QUERY].data + i * DIM;
        sums *sum = (sums *)tiles[SUMS].data + i;
        if (tiles[SUMS].is_first) *sum = (sums){0, {0}}, attend(sum, query, tiles[RESIDENT].data, KEPT);
        attend(sum, query, tiles[PAGED].data, seen < PAGE ? seen : PAGE);
        if (tiles[SUMS].is_last) finish((int8_t *)tiles[OUTPUT].data + i * DIM, sum);
    }
    return (void)context, VTCM_OK;
}

static vtcm_status attention(vtcm_pool *pool, vtcm_buffer resident) {
    static uint32_t visible[QUERIES][2];
    for (uint32_t i = 0; i < QUERIES; i++) visible[i][1] = (PAST + i) / PAGE + 1;
    const vtcm_axis head = {.extent = HEADS, .along = VTCM_LOOP(HEAD_LOOP)}, query = {.extent = QUERIES, .along = VTCM_LOOP(QUERY_LOOP)};
    const vtcm_axis page = {.extent = POOL_PAGES, .along = VTCM_LOOP(PAGE_LOOP), .indices = page_table}, group = {.extent = GROUP * DIM};
    const vtcm_operand operands[OPERANDS] = {
        [QUERY] = {.span = {.data = q, .size = sizeof q}, .axes = {query, head, group}},
        [PAGED] = {.span = {.data = pages, .size = sizeof pages}, .axes = {page, head, {.extent = sizeof pages[0][0]}}},
        [RESIDENT] = {.span = {.buffer = resident}, .axes = {head, {.extent = sizeof kept[0]}}},
        [SUMS] = {.flags = VTCM_SCRATCH, .axes = {head, query, {.extent = GROUP * sizeof(sums)}}},
        [OUTPUT] = {.span = {.data = out, .size = sizeof out}, .flags = VTCM_OUTPUT, .axes = {query, head, group}},
    };
    const vtcm_pipeline layer = {
        .loops = {{.extent = HEADS, .tile = 1}, {.extent = QUERIES, .tile = 4}, {.extent = PAGES, .tile = 1}},
        .operands = operands, .operand_count = OPERANDS, .depth = 3,
        .visible = visible[0], .visible_along = VTCM_LOOP(QUERY_LOOP),
    };
    return run_on_threads(pool, &layer, attend_page);
}

static vtcm_status run_layer(vtcm_pool *pool, vtcm_dma *dma) {
    vtcm_buffer resident;
    TRY(vtcm_alloc(pool, &(vtcm_layout){.segments = HEADS, .segment_size = sizeof kept[0]}, &resident));
    TRY(vtcm_write(pool, resident, 0, kept, sizeof kept));
    TRY(attention(pool, resident));
    return (void)dma, vtcm_free(pool, resident);
}

int main(void) {
    int matches = 1;
    fill_randomly((int8_t *)q, sizeof q);
    fill_randomly((int8_t *)pages, sizeof pages);
    fill_randomly((int8_t *)kept, sizeof kept);
    if (with_vtcm(VTCM_BYTES, run_layer)) return 1;
    for (int i = 0; i < QUERIES * HEADS * GROUP; i++) {
        const int position = i / (HEADS * GROUP), head = i / GROUP % HEADS;
        const int8_t *query = q[position][head][i % GROUP];
        int8_t expected[DIM];
        sums sum = {0, {0}};
        attend(&sum, query, kept[head], KEPT);
        for (int key = 0; key <= PAST + position; key++) attend(&sum, query, &pages[page_table[key / PAGE]][head][key % PAGE], 1);
        finish(expected, &sum);
        for (int d = 0; d < DIM; d++) matches &= out[position][head][i % GROUP][d] == expected[d];
    }
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
