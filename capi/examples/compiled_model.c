/* A residual block whose tensors take 16 KiB each, in 8 KiB of VTCM. Make its header with:
 *
 *     vtcm compile examples/model/block.tflite --capacity 8KiB --header compiled.h
 */
#include "block.h"
#include "compiled.h"
#include "platform.h"

static image input;
static pooled output;

static vtcm_status run_model(vtcm_pool *pool, vtcm_dma *dma) {
    static uint8_t storage[MODEL_STORAGE], ddr[MODEL_DDR_BYTES];
    vtcm_program_config config = {
        .tables = model_tables, .tables_size = sizeof model_tables,
        .constants = block_file, .constants_size = MODEL_CONSTANT_BYTES,
        .ddr = {.data = ddr, .size = sizeof ddr},
    };
    vtcm_program *program;
    TRY(vtcm_alloc(pool, &(vtcm_layout){.segments = 1, .segment_size = MODEL_PEAK}, &config.vtcm.buffer));
    TRY(vtcm_program_init(pool, &config, storage, sizeof storage, &program));

    /* Repeat this for each inference. */
    const vtcm_span x = {.data = input, .size = sizeof input}, y = {.data = output, .size = sizeof output};
    TRY(vtcm_program_run(dma, program, &x, 1, &y, 1, VTCM_DMA_BYPASS | VTCM_RUN_YIELD, block_kernel, NULL));
    return vtcm_free(pool, config.vtcm.buffer);
}

int main(void) {
    fill_image(input, 1);
    if (with_vtcm(8 * 1024, run_model)) return 1;
    const int matches = is_block_of(output, input);
    print_line(matches ? "every output matches" : "an output is wrong");
    return !matches;
}
