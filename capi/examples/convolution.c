/* A padded 3x3 convolution of 26 KiB of int8 NHWC images, through 6 KiB of VTCM. */
#include "platform.h"

enum { IMAGES = 2, HEIGHT = 37, WIDTH = 45, CHANNELS = 8, FILTERS = 5 };
enum { ZERO_POINT = -7, SCALE = 1024, VTCM_BYTES = 6 * 1024 };
enum { IMAGE_LOOP, ROW_LOOP, COLUMN_LOOP };
enum { INPUT, WEIGHTS, OUTPUT, OPERANDS };

static int8_t input[IMAGES][HEIGHT][WIDTH][CHANNELS], weights[FILTERS][3][3][CHANNELS];
/* The results for stride 1 and for stride 2. The second fills only the start of its array. */
static int8_t outputs[2][IMAGES * HEIGHT * WIDTH * FILTERS];

static size_t strided(size_t extent, size_t stride) { return (extent + stride - 1) / stride; }

/* The input's tile has its halo and its border, so there is no edge to test for. */
static int32_t apply_filter(const vtcm_tile *x, const int8_t *corner, const int8_t *filter) {
    int32_t sum = 0;
    for (size_t dy = 0; dy < 3; dy++) {
        for (size_t dx = 0; dx < 3; dx++) {
            const int8_t *pixel = corner + dy * x->pitch[1] + dx * x->pitch[2];
            for (size_t c = 0; c < CHANNELS; c++) sum += (pixel[c] - ZERO_POINT) * *filter++;
        }
    }
    return sum;
}

static vtcm_status convolve_tile(void *context, const vtcm_step *step) {
    const size_t stride = *(const size_t *)context;
    const vtcm_tile *x = &step->tiles[INPUT], *w = &step->tiles[WEIGHTS], *y = &step->tiles[OUTPUT];
    for (size_t image = 0; image < y->extent[0]; image++) {
        for (size_t row = 0; row < y->extent[1]; row++) {
            for (size_t column = 0; column < y->extent[2]; column++) {
                const int8_t *corner = (const int8_t *)x->data + image * x->pitch[0] +
                                       stride * (row * x->pitch[1] + column * x->pitch[2]);
                int8_t *pixel = (int8_t *)y->data + image * y->pitch[0] + row * y->pitch[1] +
                                column * y->pitch[2];
                for (size_t f = 0; f < FILTERS; f++) {
                    const int8_t *filter = (const int8_t *)w->data + f * w->pitch[0];
                    pixel[f] = saturate(apply_filter(x, corner, filter) / SCALE);
                }
            }
        }
    }
    return VTCM_OK;
}

static vtcm_status convolve(vtcm_dma *dma, size_t stride, int8_t *output) {
    const size_t rows = strided(HEIGHT, stride), columns = strided(WIDTH, stride);
    const vtcm_operand operands[OPERANDS] = {
        [INPUT] = {
            .span = {.data = input, .size = sizeof input},
            .element = VTCM_I8, .flags = VTCM_PADDED, .border = ZERO_POINT,
            .axes = {{.extent = IMAGES, .along = VTCM_LOOP(IMAGE_LOOP)},
                     {.extent = HEIGHT, .along = VTCM_LOOP(ROW_LOOP), .step = stride, .before = 1, .after = 1},
                     {.extent = WIDTH, .along = VTCM_LOOP(COLUMN_LOOP), .step = stride, .before = 1, .after = 1},
                     {.extent = CHANNELS}}},
        [WEIGHTS] = {
            .span = {.data = weights, .size = sizeof weights},
            .element = VTCM_I8, .flags = VTCM_DMA_FLUSHED,
            .axes = {{.extent = FILTERS}, {.extent = 3 * 3 * CHANNELS}}},
        [OUTPUT] = {
            .span = {.data = output, .size = IMAGES * rows * columns * FILTERS},
            .element = VTCM_I8, .flags = VTCM_OUTPUT,
            .axes = {{.extent = IMAGES, .along = VTCM_LOOP(IMAGE_LOOP)},
                     {.extent = rows, .along = VTCM_LOOP(ROW_LOOP)},
                     {.extent = columns, .along = VTCM_LOOP(COLUMN_LOOP)},
                     {.extent = FILTERS}}},
    };
    vtcm_pipeline layer = {
        .loops = {{.extent = IMAGES}, {.extent = rows}, {.extent = columns}},
        .operands = operands, .operand_count = OPERANDS, .flags = VTCM_DMA_BYPASS | VTCM_RUN_YIELD,
    };
    return vtcm_pipeline_run(dma, &layer, convolve_tile, &stride);
}

static vtcm_status run_layers(vtcm_pool *pool, vtcm_dma *dma) {
    /* The weights never change, so one flush serves every layer. */
    const vtcm_span all_weights = {.data = weights, .size = sizeof weights};
    TRY(vtcm_dma_flush(dma, &all_weights, sizeof weights));
    TRY(convolve(dma, 1, outputs[0]));
    return (void)pool, convolve(dma, 2, outputs[1]);
}

static int8_t reference(int image, int row, int column, int filter) {
    int32_t sum = 0;
    for (int tap = 0; tap < 9; tap++) {
        const int y = row + tap / 3 - 1, x = column + tap % 3 - 1;
        if (y < 0 || y >= HEIGHT || x < 0 || x >= WIDTH) continue;
        for (int c = 0; c < CHANNELS; c++) {
            sum += (input[image][y][x][c] - ZERO_POINT) * weights[filter][tap / 3][tap % 3][c];
        }
    }
    return saturate(sum / SCALE);
}

static int matches_reference(int stride, const int8_t *output) {
    for (int image = 0; image < IMAGES; image++) {
        for (int row = 0; row < HEIGHT; row += stride) {
            for (int column = 0; column < WIDTH; column += stride) {
                for (int filter = 0; filter < FILTERS; filter++) {
                    if (*output++ != reference(image, row, column, filter)) return 0;
                }
            }
        }
    }
    return 1;
}

int main(void) {
    fill_randomly((int8_t *)input, sizeof input);
    fill_randomly((int8_t *)weights, sizeof weights);
    if (with_vtcm(VTCM_BYTES, run_layers)) return 1;
    const int matches = matches_reference(1, outputs[0]) && matches_reference(2, outputs[1]);
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
