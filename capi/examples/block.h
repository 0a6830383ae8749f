/* The kernels of examples/model/block.tflite, a residual block in floats, and a check of its output. */
#ifndef BLOCK_H
#define BLOCK_H

#include "vtcm.h"

enum { SIZE = 32, CHANNELS = 4 };

/* The model's file. Firmware might map it instead. */
__asm__(".pushsection .rodata\nblock_file: .incbin \"examples/model/block.tflite\"\n.popsection");
extern const uint8_t block_file[];

/* Null in the padding, where a position has wrapped below 0 or passed the band's end. */
static float *pixel(const vtcm_band *band, size_t row, size_t column) {
    return row < band->extent[0] && column < band->extent[1] ? (float *)VTCM_BAND_ROW(band, row) + column * band->pitch : NULL;
}

/* The input's pixel under a tap of the window for output pixel (i, j). */
static const float *tap(const vtcm_call *call, size_t i, size_t j, size_t index) {
    const vtcm_window *window = call->op->windows;
    size_t down = 0;
    for (; index >= window[1].size; index -= window[1].size) down++;
    return pixel(call->inputs, i * window[0].stride + down * window[0].dilation - call->inputs->before[0],
                 j * window[1].stride + index * window[1].dilation - call->inputs->before[1]);
}

/* Channel k of the output's pixel (i, j), before the activation. */
static float element(const vtcm_call *call, size_t i, size_t j, size_t k) {
    const vtcm_band *x = &call->inputs[0], *other = &call->inputs[1];
    if (call->op->kind == VTCM_OP_ADD) return pixel(x, i, j)[k] + pixel(other, i, j)[k];
    float result = call->op->kind == VTCM_OP_MAX_POOL ? -__builtin_inff() : 0;
    for (size_t t = 0; t < call->op->windows[0].size * call->op->windows[1].size; t++) {
        const float *under = tap(call, i, j, t);
        if (under && call->op->kind == VTCM_OP_MAX_POOL) result = under[k] > result ? under[k] : result;
        if (!under || call->op->kind == VTCM_OP_MAX_POOL) continue;
        /* Each column of the weights is one output channel's filter. */
        for (size_t c = 0; c < x->extent[2]; c++) result += under[c] * pixel(other, 0, k)[t * x->extent[2] + c];
    }
    return result;
}

static vtcm_status block_kernel(void *context, const vtcm_call *call) {
    const vtcm_band *y = call->outputs;
    const uint32_t kind = call->op->kind;
    if (kind != VTCM_OP_CONVOLUTION && kind != VTCM_OP_ADD && kind != VTCM_OP_MAX_POOL) return VTCM_ERROR_UNSUPPORTED;
    for (size_t i = 0; i < y->extent[0]; i++) {
        for (size_t j = 0; j < y->extent[1]; j++) {
            for (size_t k = 0; k < y->extent[2]; k++) {
                const float result = element(call, i, j, k), least = call->op->activation_values[0];
                pixel(y, i, j)[k] = result < least ? least : result;
            }
        }
    }
    return (void)context, VTCM_OK;
}

typedef float image[SIZE][SIZE][CHANNELS];
typedef float pooled[SIZE / 2][SIZE / 2][CHANNELS];

static void fill_image(image x, uint32_t state) {
    for (int i = 0; i < SIZE * SIZE * CHANNELS; i++) {
        state = state * 1664525u + 1013904223u;
        x[i / CHANNELS / SIZE][i / CHANNELS % SIZE][i % CHANNELS] = (float)(state >> 28);
    }
}

static void convolve_whole(image y, image x, float least) {
    for (int i = 0; i < SIZE * SIZE * CHANNELS; i++) {
        float sum = 0;
        for (int t = 0; t < 9 * CHANNELS; t++) {
            const int row = i / CHANNELS / SIZE + t / CHANNELS / 3 - 1, column = i / CHANNELS % SIZE + t / CHANNELS % 3 - 1;
            const float weight = (float)((i % CHANNELS * 9 * CHANNELS + t) * 7 % 5 - 2) * 0.125f;
            if (row >= 0 && row < SIZE && column >= 0 && column < SIZE) sum += x[row][column][t % CHANNELS] * weight;
        }
        y[i / CHANNELS / SIZE][i / CHANNELS % SIZE][i % CHANNELS] = sum < least ? least : sum;
    }
}

/* The same model in plain loops, with an array for each tensor. */
static int is_block_of(pooled y, image x) {
    static image hidden, branch;
    convolve_whole(hidden, x, 0);
    convolve_whole(branch, hidden, -__builtin_inff());
    for (int i = 0; i < SIZE * SIZE / 4 * CHANNELS; i++) {
        const int row = i / CHANNELS / (SIZE / 2), column = i / CHANNELS % (SIZE / 2), k = i % CHANNELS;
        float most = -__builtin_inff();
        for (int t = 0; t < 4; t++) {
            const float sum = x[2 * row + t / 2][2 * column + t % 2][k] + branch[2 * row + t / 2][2 * column + t % 2][k];
            most = sum > most ? sum : most;
        }
        if (y[row][column][k] != most) return 0;
    }
    return 1;
}

#endif
