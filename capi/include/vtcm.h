/* vtcm: scratchpad memory for Hexagon DSPs. MIT OR Apache-2.0. The guide is docs/c.md.
 *
 * Generated from capi/src. To update it: VTCM_WRITE_HEADER=1 cargo test --manifest-path capi/Cargo.toml
 *
 * - A call that returns a vtcm_status gives VTCM_OK or an error, and an error changes nothing.
 * - A null, stale or foreign handle is an error. A pool's or a DMA object's storage must stay
 *   readable for that to be noticed.
 * - Other pointers are null, which is an error unless stated, or good for their stated size.
 * - Every call has a small, proven bound on its stack: see "The contract" in docs/architecture.md.
 * - Zero in a field of a struct that you fill asks for the default. Sizes are in bytes.
 */

#ifndef VTCM_H
#define VTCM_H

#include <stddef.h>
#include <stdint.h>

// The bytes of storage that a pool needs for `buffers` live buffers in `blocks` blocks.
// As in `vtcm_pool_config`, 0 blocks means one for each buffer.
#define VTCM_POOL_STORAGE(buffers, blocks) \
    (sizeof(void *) * (VTCM_POOL_WORDS + VTCM_BUFFER_WORDS * (buffers) + \
                       VTCM_BLOCK_WORDS * ((blocks) != 0 ? (blocks) : (buffers))))

// The bytes of storage that a DMA object needs for a ring of `descriptors`, at least 2.
#define VTCM_DMA_STORAGE(descriptors) \
    (sizeof(void *) * (VTCM_DMA_WORDS + VTCM_DESCRIPTOR_WORDS * (descriptors)))

// The bytes of storage that a plan needs for so many stays and homes together, and so many uses.
#define VTCM_PLAN_STORAGE(places, uses) \
    (sizeof(void *) * (VTCM_PLAN_WORDS + VTCM_PLACE_WORDS * (places) + VTCM_USE_WORDS * (uses)))

// The bytes of storage that a compiled model needs. Its header has them as `MODEL_STORAGE`.
#define VTCM_PROGRAM_STORAGE(scratch_words) (sizeof(void *) * (VTCM_PROGRAM_WORDS + (scratch_words)))

// Row `i` of a `const vtcm_band *`, where `i` is below its `extent[0]`.
#define VTCM_BAND_ROW(band, i) ((void *)((char *)(band)->data + (band)->rows[i]))

// For `vtcm_axis`: it follows loop `index`, counted from 0.
#define VTCM_LOOP(index) ((index) + 1)

// A zero stride or pitch, since 0 selects the default. It repeats an element or a row of a source.
#define VTCM_REPEAT ((size_t)-1)

// For `VTCM_POOL_STORAGE`. These numbers may change between releases.
#define VTCM_POOL_WORDS 1536

// For `VTCM_POOL_STORAGE`.
#define VTCM_BUFFER_WORDS 34

// For `VTCM_POOL_STORAGE`.
#define VTCM_BLOCK_WORDS 12

// A flag of `vtcm_pool_config`: bound the time of a flat allocation, which may then miss a hole
// that only just fits.
#define VTCM_POOL_NO_LAST_LOOK 1

#if !defined(VTCM_NO_SIMULATOR)
// A fault of the simulator: a DMA engine stops on an error, in place of finishing a descriptor.
#define VTCM_SIM_FAULT_DMA 0
#endif

#if !defined(VTCM_NO_SIMULATOR)
// An engine hangs in place of finishing a descriptor, until its transfers are cancelled.
#define VTCM_SIM_FAULT_STALL 1
#endif

#if !defined(VTCM_NO_SIMULATOR)
// The provider refuses an acquire.
#define VTCM_SIM_FAULT_ACQUIRE 2
#endif

// The scratchpad that the pool manages.
#define VTCM_SCOPE_VTCM 0

// The pool's heap. Such a buffer starts zeroed, and shares no cache line.
#define VTCM_SCOPE_DDR 1

// A flag of `vtcm_layout`: start with every byte zero.
#define VTCM_ZEROED 1

// An element type: `uint8_t`.
#define VTCM_U8 0

// `int8_t`.
#define VTCM_I8 1

// `int16_t`.
#define VTCM_I16 2

// `int32_t`.
#define VTCM_I32 3

// IEEE 754 half precision.
#define VTCM_F16 4

// `float`.
#define VTCM_F32 5

// `double`.
#define VTCM_F64 6

// `uint16_t`.
#define VTCM_U16 7

// `uint32_t`.
#define VTCM_U32 8

// `int64_t`.
#define VTCM_I64 9

// bfloat16, the top half of a `float`.
#define VTCM_BF16 10

// The size of workspace with which every `_with` function is quickest.
#define VTCM_WORKSPACE_BYTES 36864

// A kind of matrix for HMX: activations `[M][K]` or outputs `[M][N]`. Its tiles go row after row.
#define VTCM_MATRIX_ACTIVATIONS 0

// Weights that are stored `[K][N]`. Their tiles go column after column.
#define VTCM_MATRIX_WEIGHTS 1

// Weights that are stored `[N][K]`, and give the same tiles.
#define VTCM_MATRIX_WEIGHTS_TRANSPOSED 2

// For `VTCM_DMA_STORAGE`. These numbers may change between releases.
#define VTCM_DMA_WORDS 2368

// For `VTCM_DMA_STORAGE`.
#define VTCM_DESCRIPTOR_WORDS 22

// An engine: the CPU, which moves bytes when it is polled. A simulated pool has its own instead.
#define VTCM_ENGINE_SOFTWARE 0

// An engine: this thread's user DMA on v68 and later, and else the software one. Nothing else on
// the thread may use user DMA. A second such object on a thread is refused, and so is a call from
// another thread. This code has run under QEMU against a model of the engine, and never on silicon.
#define VTCM_ENGINE_HARDWARE 1

// A flag of a transfer: go past the cache. The library flushes before, and invalidates after.
#define VTCM_DMA_BYPASS 1

// A flag of a transfer: give `VTCM_ERROR_RING_FULL` rather than wait for room. Trying again is
// enough to make progress.
#define VTCM_DMA_NO_WAIT 2

// A flag of a transfer or of an input: `vtcm_dma_flush` has had the source, and nothing has
// written it since. A bypassing copy then does not flush it again.
#define VTCM_DMA_FLUSHED 4

// A flag of a transfer or a pipeline: as `VTCM_DMA_BYPASS`, but you manage the cache. The DDR of both sides
// is flushed first, and a destination is invalidated before the CPU next uses it. The simulator checks that.
#define VTCM_DMA_NO_MAINTENANCE 512

// What a yield does with the buffers' bytes: keeps them in the DDR heap.
#define VTCM_CONTENTS_SAVED 0

// What a yield does with the buffers' bytes: they give `VTCM_ERROR_LOST` until they are rewritten
// from the start, or revived.
#define VTCM_CONTENTS_LOST 1

// A flag of a run: between steps, yield VTCM with `VTCM_CONTENTS_SAVED` whenever it is wanted. If
// other code is using VTCM then, as other threads may be, the run goes on without yielding. A
// sub-pool refuses this flag and the next.
#define VTCM_RUN_YIELD 32

// A flag of a pipeline: when VTCM is wanted, return `VTCM_ERROR_PAUSED`, with the tiles and `done`
// set. Yield, and run it again. That is refused if its loops, operands or share have changed, or an
// output has lost its contents. This lets several threads stop together.
#define VTCM_RUN_PAUSE 64

// The most loops in a pipeline.
#define VTCM_MAX_LOOPS 7

// The most axes of an operand.
#define VTCM_MAX_AXES 6

// The most operands of a pipeline.
#define VTCM_MAX_OPERANDS 8

// A flag of `vtcm_operand`: the kernel writes it. The loops that it does not follow are
// reductions, and must be the innermost.
#define VTCM_OUTPUT 8

// A flag of an input: its halo may leave the tensor, and holds `border` there.
#define VTCM_PADDED 16

// A flag of `vtcm_operand`: it has no span, and its tile is never loaded or stored. If it follows a
// loop, it lasts as an output's does, and a pause waits for its end. If not, it is a workspace that
// lasts for one step.
#define VTCM_SCRATCH 128

// A flag of `vtcm_operand`: as `VTCM_OUTPUT`, but each tile is loaded first, as for `x += y`. It counts
// twice towards `VTCM_MAX_OPERANDS`.
#define VTCM_UPDATE 256

// For `VTCM_PLAN_STORAGE`. These numbers may change between releases.
#define VTCM_PLAN_WORDS 128

// For `VTCM_PLAN_STORAGE`.
#define VTCM_PLACE_WORDS 14

// For `VTCM_PLAN_STORAGE`.
#define VTCM_USE_WORDS 4

// What a step does with a tensor: its operator reads the stay, which already holds the tensor.
#define VTCM_USE_READ 0

// The tensor is copied from its home to the stay, and the operator reads that.
#define VTCM_USE_FILL 1

// The operator writes the stay.
#define VTCM_USE_WRITE 2

// The operator writes the stay, which is then copied to the tensor's home.
#define VTCM_USE_SPILL 3

// The operator reads the tensor's home, through the step's scratch. It has no stay.
#define VTCM_USE_STREAM_IN 4

// The operator writes the tensor's home, through the step's scratch. It has no stay.
#define VTCM_USE_STREAM_OUT 5

// The stay is the step's scratch. It has no tensor.
#define VTCM_USE_SCRATCH 6

// The operator reads and writes state, in a stay that already holds it.
#define VTCM_USE_UPDATE 7

// The same, after the state is copied from its home to the stay.
#define VTCM_USE_FILL_UPDATE 8

// The same as `VTCM_USE_UPDATE`, and the stay is then copied to the state's home.
#define VTCM_USE_UPDATE_SPILL 9

// An update with both copies.
#define VTCM_USE_FILL_UPDATE_SPILL 10

// The operator reads and writes the state's home, through the step's scratch. It has no stay.
#define VTCM_USE_STREAM_UPDATE 11

// For `VTCM_PROGRAM_STORAGE`. This number may change between releases.
#define VTCM_PROGRAM_WORDS 96

// A flag of a program: go on with the run that failed last. You promise that its inputs and outputs, and the
// program's VTCM and DDR, are as it left them. If the spans, the kernel or `context` differ, or what it needs is
// gone, it starts again.
#define VTCM_RUN_RESUME 1024

// What an operator does to the real numbers that its operands stand for. Its attributes are in the
// operator's `windows`, `groups` and `values`, and in the call's `integers`. An axis is an index into
// a tensor's `shape`. If only one side of it is quantised, one that moves or picks elements copies them.
enum vtcm_op
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Anything else. The call's `text` has the file's name for it, and its attributes. A pool
    // or a reduction has the `windows` and integers of the others, and no axes in its `text`.
    VTCM_OP_OTHER,
    // Of an input, weights, an optional bias, and an optional tensor to add. It has `windows` and
    // `groups`. Integer 0 is a `WeightOrder`, or in C a `VTCM_WEIGHTS_`.
    VTCM_OP_CONVOLUTION,
    // A convolution with a group for each input channel.
    VTCM_OP_DEPTHWISE_CONVOLUTION,
    // A convolution whose windows slide over the output.
    VTCM_OP_TRANSPOSED_CONVOLUTION,
    // Of an input that is read as vectors, weights with such a vector for each output channel, and an
    // optional bias.
    VTCM_OP_FULLY_CONNECTED,
    // Of two factors and an optional bias. The integers say whether each factor is transposed, and value
    // 0 scales the product.
    VTCM_OP_MATMUL,
    // It has `windows`. Integer 0 says whether padding counts. The rest are the padding after each
    // axis, which a last window may pass.
    VTCM_OP_AVERAGE_POOL,
    // It has `windows`.
    VTCM_OP_MAX_POOL,
    // A pool over all rows and columns of one image. It has sums, and no attributes.
    VTCM_OP_GLOBAL_AVERAGE_POOL,
    // The same, for the largest.
    VTCM_OP_GLOBAL_MAX_POOL,
    // Over the axes in the integers. If those are just the rows and columns, it has sums.
    VTCM_OP_REDUCE_MEAN,
    // As for the mean.
    VTCM_OP_REDUCE_SUM,
    // As for the mean.
    VTCM_OP_REDUCE_PRODUCT,
    // As for the mean.
    VTCM_OP_REDUCE_MAX,
    // As for the mean.
    VTCM_OP_REDUCE_MIN,
    // Over the axes from integer 0 up to integer 1. Value 0 scales the input.
    VTCM_OP_SOFTMAX,
    // The logarithm of that.
    VTCM_OP_LOG_SOFTMAX,
    // Of an input, a scale and an optional bias, over axes as for a softmax. Value 0 is epsilon.
    VTCM_OP_LAYER_NORM,
    // The same, with the mean left in.
    VTCM_OP_RMS_NORM,
    // Of an input, and a scale, a bias, a mean and a variance for each position of the axis in integer
    // 0. Value 0 is epsilon.
    VTCM_OP_BATCH_NORM,
    // Along the axis in integer 0. An input's `before` says where it goes in the output's band,
    // except across the rows of a batch.
    VTCM_OP_CONCAT,
    // Along the axis in integer 0.
    VTCM_OP_SPLIT,
    // The integers are a first position and a step for each axis.
    VTCM_OP_SLICE,
    // Of a table and indices, along the axis in integer 0.
    VTCM_OP_GATHER,
    // Integer 0 is a `PadMode`, or in C a `VTCM_PAD_`. The rest are what goes before and after on each axis.
    VTCM_OP_PAD,
    // Integer 0 is an `Interpolation` and integer 1 a `Coordinates`, or in C a `VTCM_INTERPOLATION_` and a
    // `VTCM_COORDINATES_`.
    VTCM_OP_RESIZE,
    // The output's band has the elements of the input's, in order.
    VTCM_OP_RESHAPE,
    // The integers are the input's axis for each of the output's.
    VTCM_OP_TRANSPOSE,
    // `a + b`. This and the others up to `Rsqrt` work on single elements, and broadcast their inputs as NumPy does.
    VTCM_OP_ADD,
    // `a - b`
    VTCM_OP_SUBTRACT,
    // `a * b`
    VTCM_OP_MULTIPLY,
    // `a / b`
    VTCM_OP_DIVIDE,
    // The larger of two.
    VTCM_OP_MAXIMUM,
    // The smaller of two.
    VTCM_OP_MINIMUM,
    // `a` to the power of `b`.
    VTCM_OP_POWER,
    // `(a - b) * (a - b)`
    VTCM_OP_SQUARED_DIFFERENCE,
    // The same real number, in the output's type and quantisation.
    VTCM_OP_QUANTISE,
    // The element in the output's type, with no regard to quantisation.
    VTCM_OP_CAST,
    // To between values 0 and 1, as ReLU does.
    VTCM_OP_CLAMP,
    // Value 0 is the slope.
    VTCM_OP_LEAKY_RELU,
    // The second input is the slope.
    VTCM_OP_PRELU,
    // The logistic function.
    VTCM_OP_SIGMOID,
    // `value 0 * x + value 1`, clamped to between 0 and 1.
    VTCM_OP_HARD_SIGMOID,
    // `x * sigmoid(value 0 * x)`
    VTCM_OP_SWISH,
    // `x * clamp(x + 3, 0, 6) / 6`
    VTCM_OP_HARD_SWISH,
    // The hyperbolic tangent.
    VTCM_OP_TANH,
    // Value 0 is 1 for the approximation by tanh.
    VTCM_OP_GELU,
    // The absolute value.
    VTCM_OP_ABS,
    // `-x`
    VTCM_OP_NEGATE,
    // The exponential.
    VTCM_OP_EXP,
    // The natural logarithm.
    VTCM_OP_LOG,
    // The square root.
    VTCM_OP_SQRT,
    // One over the square root.
    VTCM_OP_RSQRT,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum vtcm_op vtcm_op;
#else
typedef uint32_t vtcm_op;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The axes of a convolution's weights: output channels, input channels, height and width.
enum vtcm_weights
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // TFLite's.
    VTCM_WEIGHTS_OHWI,
    // ONNX's.
    VTCM_WEIGHTS_OIHW,
    // TFLite's, for a depthwise convolution.
    VTCM_WEIGHTS_HWO,
    // ONNX's, for a transposed convolution.
    VTCM_WEIGHTS_IOHW,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum vtcm_weights vtcm_weights;
#else
typedef int32_t vtcm_weights;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a pad puts around its input.
enum vtcm_pad
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The real number in value 0.
    VTCM_PAD_CONSTANT,
    // The nearest element.
    VTCM_PAD_EDGE,
    // A mirror image that leaves out the edge.
    VTCM_PAD_REFLECT,
    // A mirror image that repeats the edge.
    VTCM_PAD_SYMMETRIC,
    // The other end.
    VTCM_PAD_WRAP,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum vtcm_pad vtcm_pad;
#else
typedef int32_t vtcm_pad;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a resize takes an element from between those of its input.
enum vtcm_interpolation
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The one before.
    VTCM_INTERPOLATION_FLOOR,
    // The one after.
    VTCM_INTERPOLATION_CEILING,
    // The nearer, or on a tie the one before.
    VTCM_INTERPOLATION_NEAREST_DOWN,
    // The nearer, or on a tie the one after.
    VTCM_INTERPOLATION_NEAREST_UP,
    // A blend of both.
    VTCM_INTERPOLATION_LINEAR,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum vtcm_interpolation vtcm_interpolation;
#else
typedef int32_t vtcm_interpolation;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where position `x` of a resize's output is in its input, for an axis that goes from `n` to `m`.
enum vtcm_coordinates
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // `x * n / m`
    VTCM_COORDINATES_ASYMMETRIC,
    // `(x + 0.5) * n / m - 0.5`
    VTCM_COORDINATES_HALF_PIXEL,
    // `x * (n - 1) / (m - 1)`
    VTCM_COORDINATES_ALIGN_CORNERS,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum vtcm_coordinates vtcm_coordinates;
#else
typedef int32_t vtcm_coordinates;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A DMA engine and its ring, with queues 0 to 15. It belongs to the thread that made it.
typedef struct vtcm_dma vtcm_dma;

// Checked tables, and the memory that they lay out. It owns no memory, and needs no destroying.
typedef struct vtcm_plan vtcm_plan;

// A region of VTCM and its buffers.
typedef struct vtcm_pool vtcm_pool;

// Checked tables, and the memory that they run in. It owns no memory, and needs no destroying.
typedef struct vtcm_program vtcm_program;

// `VTCM_OK`, or a `VTCM_ERROR_` code. Later releases may add codes.
typedef int32_t vtcm_status;

// Says that another client wants VTCM. A pool refuses one that is in VTCM.
typedef struct vtcm_release_flag {
    // Only the library reads or writes this.
    uint8_t opaque;
} vtcm_release_flag;

// Gets VTCM from the system, and gives it back. A pool calls the two in turn.
typedef struct vtcm_provider {
    // Waits for the memory, which is the same each time. Returns 0, or any code of its own.
    int32_t (*acquire)(void *context, void **base, size_t *size);
    // Lets other clients have the memory.
    void (*release)(void *context);
    // What the system's release callback passes to `vtcm_request_release`. It outlives the pool.
    struct vtcm_release_flag *wanted;
    // Passed to both functions.
    void *context;
} vtcm_provider;

// Where DDR buffers come from. Set both functions, or neither for a pool with no DDR.
typedef struct vtcm_heap {
    // Returns `size` bytes at a multiple of `align`, which is a power of two, or null.
    void *(*alloc)(void *context, size_t size, size_t align);
    // Takes back a block, with the size that was asked for.
    void (*free)(void *context, void *block, size_t size);
    // Passed to both.
    void *context;
} vtcm_heap;

// Lets threads share a pool. Set both functions, or neither for a pool of one thread.
//
// It is held only briefly: never twice, and never over a copy or another hook.
typedef struct vtcm_lock {
    // Waits for the lock, and takes it.
    void (*lock)(void *context);
    // Gives it up.
    void (*unlock)(void *context);
    // Passed to both.
    void *context;
} vtcm_lock;

// What a pool manages. Set either `base` and `size`, or `provider`.
typedef struct vtcm_pool_config {
    // The start of a region that the pool has for good.
    void *base;
    // That region's size, under 2 GiB.
    size_t size;
    // What that region's blocks are rounded to: a power of two, by default 128.
    size_t granule;
    // Where to lease VTCM from, if other clients share it.
    struct vtcm_provider provider;
    // The most buffers that are live at once, in both scopes. At least 1.
    uint32_t max_buffers;
    // The most blocks of VTCM in use at once; by default `max_buffers`. A buffer is one block
    // unless its segments had to be scattered.
    uint32_t max_blocks;
    // `VTCM_POOL_` flags.
    uint32_t flags;
    // For DDR buffers, and for saving contents over a yield.
    struct vtcm_heap heap;
    // For threads.
    struct vtcm_lock lock;
} vtcm_pool_config;

// Names a buffer of one pool. 0 names none.
typedef uint64_t vtcm_buffer;

// A pool's counters at one moment. They include padding, and leave out DDR buffers.
typedef struct vtcm_stats {
    // `used + free`.
    size_t capacity;
    // What live buffers take.
    size_t used;
    // The sum of all holes.
    size_t free;
    // The most that `used` has been.
    size_t peak;
    // The size of the largest hole.
    size_t largest_hole;
    // The requests refused so far.
    size_t failures;
    // The live buffers.
    size_t buffers;
} vtcm_stats;

#if !defined(VTCM_NO_SIMULATOR)
// How a simulated device behaves.
typedef struct vtcm_sim_config {
    // Decides all its choices, unless the environment variable `VTCM_SEED` does.
    uint64_t seed;
    // It refuses one allocation in this many, on average; by default none.
    uint32_t failure_odds;
    // It asks for VTCM back in one call in this many, on average; by default never.
    uint32_t preemption_odds;
} vtcm_sim_config;
#endif

// Where some bytes are. Set either `buffer` or `data`.
typedef struct vtcm_span {
    // A buffer of the call's pool.
    vtcm_buffer buffer;
    // Plain memory. It is not written when it is a source. An address inside one of the pool's
    // buffers stands for that buffer, and the bytes used must then be adjacent bytes of it.
    void *data;
    // The bytes at `data`. For a `buffer`, how many of its first bytes may be used; by default all.
    size_t size;
    // How many of those bytes to leave out at the start.
    size_t offset;
} vtcm_span;

#if !defined(VTCM_NO_SIMULATOR)
// What a simulated device's engines and kernels have done so far. No model of time goes into these.
typedef struct vtcm_counts {
    // The bytes that DMA has read from DDR.
    uint64_t ddr_read;
    // The bytes that DMA has written to DDR.
    uint64_t ddr_written;
    // The descriptors that DMA has done.
    uint64_t descriptors;
    // The bytes of the transfers that were waited for, or polled to their end, with no kernel begun
    // on their thread since they were queued. No computing can have hidden those. The seed decides
    // whether a single poll ends a transfer, and so whether that one counts.
    uint64_t waited;
    // The kernels that have begun: a pipeline's steps, a program's calls, a schedule's operators
    // that are not streamed, and each `vtcm_sim_note_kernel`.
    uint64_t kernels;
    // For later releases.
    uint64_t reserved[3];
} vtcm_counts;
#endif

// What to allocate: equal segments that may lie anywhere. Its capacity is their total size.
typedef struct vtcm_layout {
    // How many. A flat buffer has 1; 0 is an error.
    size_t segments;
    // The size of each; 0 is an error.
    size_t segment_size;
    // What each one's address is a multiple of: a power of two, by default 128.
    size_t align;
    // A power of two whose multiples no segment crosses, such as the page size; by default none.
    size_t boundary;
    // A `VTCM_SCOPE_` constant.
    uint32_t scope;
    // `VTCM_ZEROED`, or 0.
    uint32_t flags;
} vtcm_layout;

// What a buffer is.
typedef struct vtcm_info {
    // `segments * segment_size`.
    size_t capacity;
    // How many segments it has.
    size_t segments;
    // The size of each.
    size_t segment_size;
    // A `VTCM_SCOPE_` constant.
    uint32_t scope;
} vtcm_info;

// Elements in a span: element (row, column) is `row * pitch + column * stride` elements into it.
//
// In a source for the CPU, any stride and pitch will do. So it may be a transpose, a broadcast or
// overlapping windows.
typedef struct vtcm_tensor {
    // Where the first element is.
    struct vtcm_span span;
    // The elements' type, such as `VTCM_F32`.
    uint32_t element;
    // A vector has 1; 0 is an error. To queue a request that moves nothing and keeps its place in
    // the order, give 0 `columns`, or call `vtcm_dma_copy` with a size of 0.
    size_t rows;
    // The elements in each row.
    size_t columns;
    // By default 1. To repeat one element, give `VTCM_REPEAT`.
    size_t stride;
    // By default `columns * stride`. To repeat one row, give `VTCM_REPEAT`.
    size_t pitch;
} vtcm_tensor;

// An NHWC tensor that is kept as 2 KiB croutons, in TVM's layouts.
typedef struct vtcm_croutons {
    // An 8-bit or 16-bit type. Elements are moved and never converted.
    uint32_t element;
    // Batch, height, width and channels.
    size_t nhwc[4];
    // What the croutons at an edge are padded with.
    int32_t zero_point;
} vtcm_croutons;

// A copy that `vtcm_transfer_init` has checked. It may be copied, and needs no destroying.
typedef struct vtcm_transfer {
    // Only the library reads or writes this.
    uint64_t seal;
    // Or this.
    size_t opaque[62];
} vtcm_transfer;

// One of a pipeline's nested loops.
typedef struct vtcm_loop {
    // The number of its indices. With 0, a run does nothing. But a last loop that is all zeros is
    // absent, unless an axis of extent 0 follows it.
    size_t extent;
    // The indices in each tile; by default all. If no loop sets this, the library chooses
    // tiles that fit, and cost little in bytes moved, rows, descriptors and steps.
    size_t tile;
    // What a tile that the library chooses is a multiple of; by default 1.
    size_t multiple;
    // Zero.
    size_t reserved[1];
} vtcm_loop;

// One dimension of an operand, counted in elements. For the indices `first` to `last` of its loop,
// a tile covers the positions `first * step - before` to `last * step + after`.
typedef struct vtcm_axis {
    // The number of its positions.
    size_t extent;
    // `VTCM_LOOP(i)` if it follows loop `i`. By default, every tile has all of it.
    size_t along;
    // By default 1.
    size_t step;
    // The halo before each position.
    size_t before;
    // The halo after each. For an output, it must be `step - 1`.
    size_t after;
    // The distance between neighbours in memory; by default, that of a dense array.
    size_t stride;
    // For one axis of an input, with no step or halo: its position for each index of its loop. A run
    // refuses one that is not below `extent`, before anything moves.
    const uint32_t *indices;
    // In a tile, each position starts on a multiple of so many bytes: a power of two up to 128. It is for
    // rows, and not for the last axis.
    size_t align;
} vtcm_axis;

// A tensor that a pipeline takes through VTCM. One that is in VTCM already is used where it is, if
// its tiles allow.
typedef struct vtcm_operand {
    // Where its first element is. An output may not overlap another operand, except an input with the
    // same span, element and axes.
    struct vtcm_span span;
    // The elements' type, such as `VTCM_I8`.
    uint32_t element;
    // `VTCM_OUTPUT`, `VTCM_UPDATE` or `VTCM_SCRATCH`; or for an input, `VTCM_PADDED` and `VTCM_DMA_FLUSHED`.
    uint32_t flags;
    // For `VTCM_PADDED`. It is converted as by `vtcm_convert`.
    double border;
    // Outermost first. Leave those that it does not have as zeros.
    struct vtcm_axis axes[VTCM_MAX_AXES];
    // Zero.
    size_t reserved[4];
} vtcm_operand;

// A layer: nested loops, and operands whose axes follow them.
typedef struct vtcm_pipeline {
    // Outermost first. Leave those that it does not have as zeros.
    struct vtcm_loop loops[VTCM_MAX_LOOPS];
    // The kernel gets their tiles in this order.
    const struct vtcm_operand *operands;
    // How many there are.
    size_t operand_count;
    // Adjacent bytes of the pool's VTCM for the tiles, aligned to 8 and to each axis's `align`. Those that
    // another run has are refused.
    // By default, a run allocates its own, in the largest hole.
    struct vtcm_span scratch;
    // `VTCM_DMA_BYPASS` or `VTCM_DMA_NO_MAINTENANCE`, and `VTCM_RUN_YIELD` or `VTCM_RUN_PAUSE`.
    uint32_t flags;
    // How many tiles of each operand are in VTCM at once: 2 to 16, by default 2.
    uint32_t depth;
    // Which share of the steps to run, from 0. Each thread needs its own copy of this struct, with
    // the same tiles, and its own scratch and DMA object.
    uint16_t share;
    // How many shares there are; by default 1.
    uint16_t shares;
    // The steps that a run had done when it paused or failed. Set it to 0 to start at the first.
    size_t done;
    // For a mask: two numbers for each index of the loop `visible_along`, which are the first index of the
    // innermost loop that it needs and the end. Tiles before and after those are skipped, and never
    // fetched. A pass that needs none still has its first.
    const uint32_t *visible;
    // `VTCM_LOOP(i)`, with `visible`.
    size_t visible_along;
    // Zero.
    size_t reserved[1];
    // Set with `done`, so that the next run can tell that it has the same layer.
    size_t seal;
} vtcm_pipeline;

// One operand's tile in VTCM, halo and border included.
typedef struct vtcm_tile {
    // Its first element. It is aligned to 128 if the scratch is, unless it is an input that is
    // read in place.
    void *data;
    // Whether this step is the first to have the tile. An output's elements are then unspecified,
    // and an updated operand's are loaded. Else they are as the last step left them.
    uint16_t is_first;
    // Whether this step is the last to have it. The kernel must by then have written all of an
    // output's.
    uint16_t is_last;
    // Its positions on each axis. A last tile may have fewer.
    size_t extent[VTCM_MAX_AXES];
    // The elements between two neighbours on each axis. The last is 1.
    size_t pitch[VTCM_MAX_AXES];
    // For later releases.
    size_t reserved[2];
} vtcm_tile;

// One tile of each loop. It lasts until the kernel returns.
typedef struct vtcm_step {
    // Each operand's tile. The entries after those hold anything.
    struct vtcm_tile tiles[VTCM_MAX_OPERANDS];
    // The first index that it covers of each loop.
    size_t first[VTCM_MAX_LOOPS];
    // The number of indices that it covers of each.
    size_t count[VTCM_MAX_LOOPS];
    // How many steps come before it in the whole pipeline, those that are skipped included.
    size_t index;
    // For later releases.
    size_t reserved[3];
} vtcm_step;

// Computes one step. Anything but `VTCM_OK` ends the run, which then returns that.
typedef vtcm_status (*vtcm_kernel)(void *context, const struct vtcm_step *step);

// A layer that `vtcm_pipeline_prepare` has checked, for one run at a time. It is outside VTCM, cannot be
// copied, and needs no destroying. Its size may change between releases.
typedef struct vtcm_prepared {
    // Only the library reads or writes this.
    uint64_t seal;
    // Or this.
    size_t opaque[2430];
} vtcm_prepared;

// Some bytes that a tensor has from step `lower` until before step `upper`.
typedef struct vtcm_place {
    // Its first step.
    size_t lower;
    // The step after its last.
    size_t upper;
    // Its bytes.
    size_t size;
    // Where they start.
    size_t offset;
    // What `offset` must be a multiple of; by default 128.
    size_t align;
    // What its size is padded to a multiple of; by default `align`.
    size_t pad;
    // If it takes over the bytes of a place at that one's last step, one more than that place's
    // index.
    size_t replaces;
    // Zero.
    size_t reserved[1];
} vtcm_place;

// What one step of a schedule does with one tensor.
typedef struct vtcm_use {
    // The step.
    size_t step;
    // A `VTCM_USE_` constant.
    uint32_t action;
    // An index into `homes`.
    size_t tensor;
    // An index into `stays`.
    size_t stay;
    // Zero.
    size_t reserved[1];
} vtcm_use;

// A plan has only `stays`, one for each tensor. A schedule also has `homes` and `uses`.
typedef struct vtcm_tables {
    // The places in VTCM.
    const struct vtcm_place *stays;
    // How many there are.
    size_t stay_count;
    // Each tensor's place in DDR, which is empty if it never needs one.
    const struct vtcm_place *homes;
    // How many there are.
    size_t home_count;
    // In order of step.
    const struct vtcm_use *uses;
    // How many there are.
    size_t use_count;
    // Zero.
    size_t reserved[2];
} vtcm_tables;

// Computes one step of a schedule, whose tensors `vtcm_plan_tensor` finds. `scratch` is null
// unless the step is streamed. Anything but `VTCM_OK` ends the run, which then returns that.
typedef vtcm_status (*vtcm_operator)(void *context, size_t step, const struct vtcm_span *scratch);

// A compiled model and its memory.
typedef struct vtcm_program_config {
    // What `vtcm compile --header` wrote. They stay in place and unchanged while the program is used.
    const uint32_t *tables;
    // Their bytes.
    size_t tables_size;
    // The model's file, at any alignment. It too stays in place and unchanged.
    const void *constants;
    // Its bytes.
    size_t constants_size;
    // `MODEL_PEAK` adjacent bytes of the pool's VTCM, aligned to 128. Between runs they may hold anything.
    struct vtcm_span vtcm;
    // `MODEL_DDR_BYTES` adjacent bytes, for spilled tensors.
    struct vtcm_span ddr;
    // Zero.
    size_t reserved[2];
} vtcm_program_config;

// How a kernel moves along one spatial axis.
typedef struct vtcm_window {
    // Its taps.
    uint32_t size;
    // From one window to the next.
    uint32_t stride;
    // From one tap to the next.
    uint32_t dilation;
    // The padding before the whole tensor. A band has its own share in `before`.
    int32_t padding;
} vtcm_window;

// An operator of a compiled model.
typedef struct vtcm_op_info {
    // What it does: in C, a `VTCM_OP_` constant.
    uint32_t kind;
    // The kind of function that is applied to each result before it is quantised. With none, it is a
    // clamp to between the infinities.
    uint32_t activation;
    // That function's values: for a clamp, the least and the most.
    float activation_values[2];
    // The real attributes of its kind.
    float values[2];
    // The parts that a convolution's channels fall into.
    uint32_t groups;
    // For each spatial axis, in order. An image's are those of its rows and its columns.
    struct vtcm_window windows[3];
    // Its inputs, those that are left out included.
    uint32_t input_count;
    // How many of those, at the end, are shapes, bounds or scales that its attributes do not give.
    uint32_t parameter_count;
    // Its outputs.
    uint32_t output_count;
    // The length of the call's `integers`.
    uint32_t integer_count;
    // This and the rest are the library's own.
    uint32_t sums_count;
    uint32_t scratch_count;
    uint32_t first_operand;
    uint32_t integers_place;
    uint32_t text_place;
    uint32_t loops[3];
} vtcm_op_info;

// A tensor of a compiled model. Images are channels-last.
typedef struct vtcm_tensor_info {
    // The type of its elements, as C's `VTCM_I8` and its kin number them. 253 and 254 are unsigned and
    // signed integers that are packed into bytes, and 255 is any other type.
    uint32_t element;
    // The width of an element. Bands count packed ones in bytes.
    uint32_t element_bits;
    // Its rows, columns and channels, in which bands are measured. The channels are its last axis, the
    // columns the one before, and the rows all the others. A convolution's constant weights have their
    // output channels as their columns, or as their channels if they come last.
    uint32_t extent[3];
    // The number of its axes.
    uint32_t rank;
    // Their sizes, outermost first.
    uint32_t shape[6];
    // An element stands for `(element - zero_point) * scale`.
    float scale;
    // See `scale`.
    int32_t zero_point;
    // 0 if it is not quantised. If it is over 1, the call has a scale and a zero point for each position
    // of `scale_axis`.
    uint32_t scale_count;
    // An index into `shape`.
    uint32_t scale_axis;
    // If it is not 0, the scales have the tensor's shape, with one for so many positions of that axis.
    uint32_t scale_block;
    // This and the rest are the library's own.
    uint32_t scales_place;
    uint32_t zero_points_place;
    uint32_t home_place;
} vtcm_tensor_info;

// The part of one tensor that a call has, in VTCM. Each array counts rows, columns and channels.
//
// Element `(i, j, k)` of the band is element `j * pitch + k` of its row `i`. That is so whether the tensor
// is whole, in a ring or in tiles. An input may have no elements, if the call needs none.
typedef struct vtcm_band {
    // Row `i` starts `rows[i]` bytes after this. Do not write an input.
    void *data;
    // An entry for each row. Rows need not be in order, or adjacent.
    const uint32_t *rows;
    // The whole tensor. It is null for an operand that is left out.
    const struct vtcm_tensor_info *tensor;
    // The elements from one column to the next.
    size_t pitch;
    // Where its first element is in the tensor.
    size_t start[3];
    // Its size, with any halo.
    size_t extent[3];
    // The padding: how far the windows of the output's band reach before the tensor's start. It is 0 for
    // the rows of a batch, which are those of whole images: their padding is in the operator.
    size_t before[3];
    // How far they reach past its end.
    size_t after[3];
} vtcm_band;

// One call of a program's kernel, which is to write all of each output's band. It lasts until the kernel
// returns.
typedef struct vtcm_call {
    // What to compute.
    const struct vtcm_op_info *op;
    // That operator's index in the program.
    size_t index;
    // `op->input_count` bands.
    const struct vtcm_band *inputs;
    // `op->output_count` bands. None shares a byte with another operand.
    const struct vtcm_band *outputs;
    // Null, unless the operator reduces all rows and columns. Then it has one row with four bytes for each
    // channel, or eight for wider elements, which last from call to call. The output is written in the last.
    const struct vtcm_band *sums;
    // With sums: whether this call is the first for its channels.
    uint32_t is_first;
    // With sums: whether it is the last.
    uint32_t is_last;
    // The VTCM that `vtcm compile --scratch` kept for this kind, on a vector, or else null. It holds
    // anything.
    void *scratch;
    // Its bytes.
    size_t scratch_size;
    // `op->integer_count` attributes, whose meaning the operator's kind gives.
    const int32_t *integers;
    // The file's name for the operator. Attributes that its kind leaves unsaid follow, as ` name=1,2`.
    const char *text;
    // This and the rest are the library's own.
    const void *tables;
    uint32_t taken;
    uint32_t is_hardware;
} vtcm_call;

// Computes one call of a compiled model. Anything but `VTCM_OK` ends the run, which then returns that.
// `vtcm_last_error` names the operator. For one that it cannot compute, return `VTCM_ERROR_UNSUPPORTED`.
typedef vtcm_status (*vtcm_program_kernel)(void *context, const struct vtcm_call *call);

// Success.
#define VTCM_OK 0

// A null pointer, an unknown constant, or a size, alignment or shape that makes no sense.
#define VTCM_ERROR_ARGUMENT 1

// A pool, buffer or DMA handle is null, was freed, or belongs elsewhere. Or an address is in the
// pool's VTCM, and in no buffer.
#define VTCM_ERROR_HANDLE 2

// Another call or an unfinished transfer is using it.
#define VTCM_ERROR_BUSY 3

// The bytes asked for go past the end of a buffer, an array or a table.
#define VTCM_ERROR_BOUNDS 4

// The source and the destination share bytes.
#define VTCM_ERROR_OVERLAP 5

// Too little VTCM is free.
#define VTCM_ERROR_EXHAUSTED 6

// Enough VTCM is free, but not in holes of the right size and alignment.
#define VTCM_ERROR_FRAGMENTED 7

// The storage is too small, or holds as many buffers or blocks as it can.
#define VTCM_ERROR_STORAGE 8

// The pool has no DDR heap, or the heap refused.
#define VTCM_ERROR_HEAP 9

// Something has overwritten the pool's storage.
#define VTCM_ERROR_CORRUPT 10

// The contents were lost in a yield or overwritten by a run, and have not been rewritten.
#define VTCM_ERROR_LOST 11

// VTCM is yielded to another client.
#define VTCM_ERROR_YIELDED 12

// The provider gave no VTCM, or gave it at another address.
#define VTCM_ERROR_PROVIDER 13

// The DMA ring is full. Try again.
#define VTCM_ERROR_RING_FULL 14

// DMA made no progress. Its transfers are still queued.
#define VTCM_ERROR_TIMEOUT 15

// The DMA engine failed. The next poll or wait tries again.
#define VTCM_ERROR_DMA 16

// The simulator found a mistake.
#define VTCM_ERROR_MISTAKE 17

// A run with `VTCM_RUN_PAUSE` has stopped, because another client wants VTCM. Run it again.
#define VTCM_ERROR_PAUSED 18

// For a kernel to return: it cannot compute this operator. The library itself never gives it.
#define VTCM_ERROR_UNSUPPORTED 19



#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A fixed text for any status. `vtcm_last_error` gives one with the numbers in it.
const char *vtcm_status_text(vtcm_status status);

// Makes a pool in `storage`, which holds `VTCM_POOL_STORAGE(max_buffers, max_blocks)` bytes at
// any alignment, is outside VTCM, and stays in place until `vtcm_pool_destroy`.
//
// `VTCM_ERROR_ARGUMENT` means that `max_buffers` is 0, a hook is half set, the storage or the
// provider's flag is in VTCM, or `config` has no usable region or provider, or has both.
vtcm_status vtcm_pool_init(void *storage,
                           size_t storage_size,
                           const struct vtcm_pool_config *config,
                           struct vtcm_pool **pool);

// As `vtcm_pool_init`, over the adjacent bytes of one of `parent`'s buffers. Give each thread its
// own, and they allocate with no lock.
//
// It has the granule and the heap of `parent`, so `config` gives only the counts, flags and lock.
// Until the sub-pool is destroyed, `buffer` is in use, so `parent` cannot yield VTCM. Its transfers
// and runs may name the parent's other buffers by address, which are then in use too.
vtcm_status vtcm_sub_pool_init(struct vtcm_pool *parent,
                               vtcm_buffer buffer,
                               void *storage,
                               size_t storage_size,
                               const struct vtcm_pool_config *config,
                               struct vtcm_pool **pool);

// Frees the pool's buffers and ends its lease. Destroy its DMA objects and sub-pools first, and
// let no other thread be using it. A simulated pool then prints any mistakes, buffers left unfreed
// among them, and gives `VTCM_ERROR_MISTAKE`; it is destroyed all the same.
vtcm_status vtcm_pool_destroy(struct vtcm_pool *pool);

// Reads the pool's counters.
vtcm_status vtcm_pool_stats(const struct vtcm_pool *pool, struct vtcm_stats *stats);

// Checks that the record of the region's blocks agrees with itself.
vtcm_status vtcm_pool_check(const struct vtcm_pool *pool);

// Writes the pool's latest error, from any thread, with its numbers. The text is cut to fit
// `size` bytes, terminator included; 200 are enough.
vtcm_status vtcm_last_error(const struct vtcm_pool *pool, char *text, size_t size);

#if !defined(VTCM_NO_SIMULATOR)
// As `vtcm_pool_init`, on the host only, leasing `config->size` bytes from a simulated device.
// The device has its own provider, heap and DMA engine, so those fields are ignored, as are
// `base` and `granule`. With a `max_blocks` of 0 it never runs out of blocks, though a device
// would at `max_buffers`. If `VTCM_SEED`, `VTCM_TIMELINE` or `VTCM_TIMING` cannot be used, it prints
// why and gives `VTCM_ERROR_ARGUMENT`. `vtcm_pool_destroy` prints the mistakes that
// `vtcm_sim_check` has not taken, and gives `VTCM_ERROR_MISTAKE`. Those of a pool that is never
// destroyed are printed at exit, with no change to the exit status.
vtcm_status vtcm_sim_pool_init(void *storage,
                               size_t storage_size,
                               const struct vtcm_pool_config *config,
                               const struct vtcm_sim_config *sim,
                               struct vtcm_pool **pool);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Gives `VTCM_ERROR_MISTAKE` if the simulator has found any since the last call, and writes a
// line for each to `text`, cut to fit `size` bytes with a terminator.
vtcm_status vtcm_sim_check(struct vtcm_pool *pool, char *text, size_t size);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Has the simulated device ask for its VTCM back, as a client of higher priority would.
vtcm_status vtcm_sim_request_release(struct vtcm_pool *pool);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Tells the simulator that the system has written the first `size` bytes of `span` back from the cache and
// dropped their lines, as FastRPC does for a call's buffers. It is for `VTCM_DMA_NO_MAINTENANCE`.
vtcm_status vtcm_sim_flush(struct vtcm_pool *pool,
                           const struct vtcm_span *span,
                           size_t size);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Makes a `VTCM_SIM_FAULT_` happen once, `after` so many more descriptors or acquires have succeeded.
// To try a recovery at every point of a program, count up until it runs with no error.
vtcm_status vtcm_sim_inject(struct vtcm_pool *pool,
                            uint32_t fault,
                            uint32_t after);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Gives the counts of the pool's simulated device.
vtcm_status vtcm_sim_counts(struct vtcm_pool *pool, struct vtcm_counts *counts);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// Says that this thread is about to run a kernel of its own, on operands of `size` bytes,
// between transfers that it queues itself. The kernels of pipelines, schedules and programs are
// known without it.
vtcm_status vtcm_sim_note_kernel(struct vtcm_pool *pool, size_t size);
#endif

#if !defined(VTCM_NO_SIMULATOR)
// From now on, puts the segments of each new VTCM buffer out of order, as the seed chooses. Code
// that takes them to be adjacent then fails, as it would in a fragmented pool. A buffer takes up
// to eight of `max_blocks`, and no more bytes.
vtcm_status vtcm_sim_scatter_segments(struct vtcm_pool *pool);
#endif

// Reads TVM's name of a scope: "global.vtcm", or for DDR "global", "global.ddr", "" or null.
vtcm_status vtcm_parse_scope(const char *name, uint32_t *scope);

// Allocates a buffer. A segmented one is scattered if no single hole holds it.
vtcm_status vtcm_alloc(struct vtcm_pool *pool,
                       const struct vtcm_layout *layout,
                       vtcm_buffer *buffer);

// Frees a buffer, unless a transfer or another call is using it.
vtcm_status vtcm_free(struct vtcm_pool *pool, vtcm_buffer buffer);

// Describes a buffer.
vtcm_status vtcm_buffer_info(const struct vtcm_pool *pool,
                             vtcm_buffer buffer,
                             struct vtcm_info *info);

// Gives the address of segment `index`. That of segment 0 is a flat buffer's `T*`.
//
// It stays good until the segment is freed or moved, but must not be used while VTCM is yielded.
vtcm_status vtcm_segment(struct vtcm_pool *pool, vtcm_buffer buffer, size_t index, void **address);

// Writes every segment's address to the start of `table`: TVM's `T**`. See `vtcm_segment`.
vtcm_status vtcm_pointer_table(struct vtcm_pool *pool,
                               vtcm_buffer buffer,
                               void **table,
                               size_t entries);

// Adds `segments` at the end, placed and zeroed as its layout asked. In this call and the next
// four, VTCM segments keep their addresses, and a DDR buffer may move.
vtcm_status vtcm_grow(struct vtcm_pool *pool, vtcm_buffer buffer, size_t segments);

// Gives back the segments after those that hold the first `size` bytes. One always stays.
vtcm_status vtcm_shrink(struct vtcm_pool *pool, vtcm_buffer buffer, size_t size);

// Gives back the first `segments`, as a window that slides. At least one must stay.
vtcm_status vtcm_release_front(struct vtcm_pool *pool, vtcm_buffer buffer, size_t segments);

// Makes the segments from `index` on a new buffer, `back`. Each part must get at least one.
vtcm_status vtcm_split(struct vtcm_pool *pool, vtcm_buffer buffer, size_t index, vtcm_buffer *back);

// Puts the segments of `back` after those of `buffer`, and ends the handle `back`. Both must have
// one scope, segment size, alignment and boundary.
vtcm_status vtcm_join(struct vtcm_pool *pool, vtcm_buffer buffer, vtcm_buffer back);

// Makes a flat buffer `size` bytes long. It may move, unless it shrinks in VTCM.
vtcm_status vtcm_resize(struct vtcm_pool *pool, vtcm_buffer buffer, size_t size);

// Moves a buffer to `scope`, a `VTCM_SCOPE_` constant. The CPU copies its contents.
vtcm_status vtcm_move(struct vtcm_pool *pool, vtcm_buffer buffer, uint32_t scope);

// Gives the buffer, in either scope, that has the byte at `address`, and that byte's offset in it.
// An address in no buffer gives `VTCM_ERROR_HANDLE`.
vtcm_status vtcm_locate(const struct vtcm_pool *pool,
                        const void *address,
                        vtcm_buffer *buffer,
                        size_t *offset);

// As `vtcm_free`, for the buffer whose first byte is at `address`.
vtcm_status vtcm_free_address(struct vtcm_pool *pool, const void *address);

// Gives 1 if all `size` bytes at `address` are in the pool's VTCM, allocated or not, else 0. For a
// sub-pool, that is the VTCM of the outermost pool.
vtcm_status vtcm_is_vtcm(const struct vtcm_pool *pool,
                         const void *address,
                         size_t size,
                         uint32_t *is_vtcm);

// Copies `size` bytes into a buffer, from its byte `offset` on. They need not fill it.
vtcm_status vtcm_write(struct vtcm_pool *pool,
                       vtcm_buffer buffer,
                       size_t offset,
                       const void *data,
                       size_t size);

// Copies `size` bytes out of a buffer, from its byte `offset` on.
vtcm_status vtcm_read(struct vtcm_pool *pool,
                      vtcm_buffer buffer,
                      size_t offset,
                      void *data,
                      size_t size);

// Copies `size` bytes between two buffers of any layouts and scopes, or within one.
vtcm_status vtcm_copy(struct vtcm_pool *pool,
                      vtcm_buffer dst,
                      size_t dst_offset,
                      vtcm_buffer src,
                      size_t src_offset,
                      size_t size);

// Sets `size` bytes of a buffer to `byte`, from its byte `offset` on.
vtcm_status vtcm_fill(struct vtcm_pool *pool,
                      vtcm_buffer buffer,
                      size_t offset,
                      uint8_t byte,
                      size_t size);

// Copies all of `src` to the leading elements of `dst`, converting them if the types differ.
//
// Values round to nearest even. One that is too large saturates in an integer type, and becomes
// infinity in a float type. NaN becomes the integer 0.
vtcm_status vtcm_convert(struct vtcm_pool *pool,
                         const struct vtcm_tensor *dst,
                         const struct vtcm_tensor *src);

// As `vtcm_convert`, with `size` bytes at `workspace` to overwrite, at any alignment and best in VTCM.
// Transposes, and transfers of several steps, are quicker with up to `VTCM_WORKSPACE_BYTES`. The result
// is the same with any size, and with 0 `workspace` may be null. It may not overlap either side, and as any
// address, it stands for the buffer that it is in.
vtcm_status vtcm_convert_with(struct vtcm_pool *pool,
                              const struct vtcm_tensor *dst,
                              const struct vtcm_tensor *src,
                              void *workspace,
                              size_t size);

// As `vtcm_convert`, with the axes reordered. `src` is an array of four `dims`, and axis `i` of
// the result is its axis `order[i]`: NCHW to NHWC is {0, 2, 3, 1}. Neither tensor may have gaps.
vtcm_status vtcm_permute(struct vtcm_pool *pool,
                         const struct vtcm_tensor *dst,
                         const struct vtcm_tensor *src,
                         const size_t *dims,
                         const size_t *order);

// As `vtcm_permute`, with a workspace as for `vtcm_convert_with`.
vtcm_status vtcm_permute_with(struct vtcm_pool *pool,
                              const struct vtcm_tensor *dst,
                              const struct vtcm_tensor *src,
                              const size_t *dims,
                              const size_t *order,
                              void *workspace,
                              size_t size);

// Sets every element to `value`, converted as by `vtcm_convert`.
vtcm_status vtcm_fill_tensor(struct vtcm_pool *pool, const struct vtcm_tensor *dst, double value);

// Sets row `i` of `dst` to row `indices[i]` of `src`, for `count` rows, converting as
// `vtcm_convert` does. If any index is too large, nothing is written.
vtcm_status vtcm_gather(struct vtcm_pool *pool,
                        const struct vtcm_tensor *dst,
                        const struct vtcm_tensor *src,
                        const uint32_t *indices,
                        size_t count);

// As `vtcm_gather`, with a workspace as for `vtcm_convert_with`.
vtcm_status vtcm_gather_with(struct vtcm_pool *pool,
                             const struct vtcm_tensor *dst,
                             const struct vtcm_tensor *src,
                             const uint32_t *indices,
                             size_t count,
                             void *workspace,
                             size_t size);

// As `vtcm_gather`, but sets row `indices[i]` to row `i`. Of equal indices, the last wins.
vtcm_status vtcm_scatter(struct vtcm_pool *pool,
                         const struct vtcm_tensor *dst,
                         const struct vtcm_tensor *src,
                         const uint32_t *indices,
                         size_t count);

// As `vtcm_scatter`, with a workspace as for `vtcm_convert_with`.
vtcm_status vtcm_scatter_with(struct vtcm_pool *pool,
                              const struct vtcm_tensor *dst,
                              const struct vtcm_tensor *src,
                              const uint32_t *indices,
                              size_t count,
                              void *workspace,
                              size_t size);

// Gives the layout of a VTCM buffer with one aligned segment for each crouton.
vtcm_status vtcm_crouton_layout(const struct vtcm_croutons *form, struct vtcm_layout *layout);

// Packs an NHWC tensor into croutons, padding included.
vtcm_status vtcm_pack(struct vtcm_pool *pool,
                      const struct vtcm_croutons *form,
                      const struct vtcm_span *croutons,
                      const struct vtcm_span *nhwc);

// Undoes `vtcm_pack`.
vtcm_status vtcm_unpack(struct vtcm_pool *pool,
                        const struct vtcm_croutons *form,
                        const struct vtcm_span *nhwc,
                        const struct vtcm_span *croutons);

// As `vtcm_pack`, for a window in a larger tensor of four `dims`. The window has the dimensions of
// `form`, and starts at the four indices `origin`.
vtcm_status vtcm_pack_window(struct vtcm_pool *pool,
                             const struct vtcm_croutons *form,
                             const struct vtcm_span *croutons,
                             const struct vtcm_span *nhwc,
                             const size_t *dims,
                             const size_t *origin);

// Undoes `vtcm_pack_window`, and changes only the window.
vtcm_status vtcm_unpack_window(struct vtcm_pool *pool,
                               const struct vtcm_croutons *form,
                               const struct vtcm_span *nhwc,
                               const struct vtcm_span *croutons,
                               const size_t *dims,
                               const size_t *origin);

// As `vtcm_pack_window`, with a workspace as for `vtcm_convert_with`. With null `dims` and `origin`,
// it is as `vtcm_pack`.
vtcm_status vtcm_pack_with(struct vtcm_pool *pool,
                           const struct vtcm_croutons *form,
                           const struct vtcm_span *croutons,
                           const struct vtcm_span *nhwc,
                           const size_t *dims,
                           const size_t *origin,
                           void *workspace,
                           size_t size);

// As `vtcm_unpack_window`, with a workspace as for `vtcm_convert_with`. With null `dims` and `origin`,
// it is as `vtcm_unpack`.
vtcm_status vtcm_unpack_with(struct vtcm_pool *pool,
                             const struct vtcm_croutons *form,
                             const struct vtcm_span *nhwc,
                             const struct vtcm_span *croutons,
                             const size_t *dims,
                             const size_t *origin,
                             void *workspace,
                             size_t size);

// Gives the layout of a VTCM buffer with one aligned segment for each 32 x 32 tile of a matrix.
vtcm_status vtcm_matrix_layout(size_t rows, size_t columns, struct vtcm_layout *layout);

// Packs a matrix of a `VTCM_MATRIX_` kind into tiles of `VTCM_F16`, with zeros past its edges. It
// may have any type and pitch, and is converted as by `vtcm_convert`.
vtcm_status vtcm_pack_matrix(struct vtcm_pool *pool,
                             uint32_t kind,
                             const struct vtcm_span *tiles,
                             const struct vtcm_tensor *matrix);

// As `vtcm_pack_matrix`, with a workspace as for `vtcm_convert_with`.
vtcm_status vtcm_pack_matrix_with(struct vtcm_pool *pool,
                                  uint32_t kind,
                                  const struct vtcm_span *tiles,
                                  const struct vtcm_tensor *matrix,
                                  void *workspace,
                                  size_t size);

// Undoes `vtcm_pack_matrix`.
vtcm_status vtcm_unpack_matrix(struct vtcm_pool *pool,
                               uint32_t kind,
                               const struct vtcm_tensor *matrix,
                               const struct vtcm_span *tiles);

// As `vtcm_unpack_matrix`, with a workspace as for `vtcm_convert_with`.
vtcm_status vtcm_unpack_matrix_with(struct vtcm_pool *pool,
                                    uint32_t kind,
                                    const struct vtcm_tensor *matrix,
                                    const struct vtcm_span *tiles,
                                    void *workspace,
                                    size_t size);

// Makes a DMA object for a pool's buffers, with a `VTCM_ENGINE_` and a ring of `descriptors`.
//
// `storage` holds `VTCM_DMA_STORAGE(descriptors)` bytes at any alignment, is outside VTCM, and stays in
// place until `vtcm_dma_destroy`.
vtcm_status vtcm_dma_init(struct vtcm_pool *pool,
                          uint32_t engine,
                          size_t descriptors,
                          void *storage,
                          size_t storage_size,
                          struct vtcm_dma **dma);

// Waits for every transfer, and destroys the object. If the wait fails, cancel and call it again.
vtcm_status vtcm_dma_destroy(struct vtcm_dma *dma);

// Queues a copy of `size` bytes, with `VTCM_DMA_` flags. It is one request, however many
// descriptors it takes, and even if `size` is 0. A copy sees what earlier ones on any queue wrote,
// and requests end in order.
//
// Until a poll or wait shows it to have ended, leave its bytes alone, and keep plain memory in
// place. Freeing, shrinking or yielding its buffers gives `VTCM_ERROR_BUSY`.
vtcm_status vtcm_dma_copy(struct vtcm_dma *dma,
                          uint32_t queue,
                          const struct vtcm_span *dst,
                          const struct vtcm_span *src,
                          size_t size,
                          uint32_t flags);

// As `vtcm_dma_copy`, from all of one tensor to the leading elements of another of the same type.
vtcm_status vtcm_dma_copy_tensor(struct vtcm_dma *dma,
                                 uint32_t queue,
                                 const struct vtcm_tensor *dst,
                                 const struct vtcm_tensor *src,
                                 uint32_t flags);

// Writes the first `size` bytes of `span` back from the cache, for `VTCM_DMA_FLUSHED` or
// `VTCM_DMA_NO_MAINTENANCE`. That then holds on every thread's DMA object.
vtcm_status vtcm_dma_flush(struct vtcm_dma *dma, const struct vtcm_span *span, size_t size);

// Drops the cache's lines of the first `size` bytes of `span`, after a `VTCM_DMA_NO_MAINTENANCE` transfer has
// written them. The CPU must not have written them since their flush.
vtcm_status vtcm_dma_invalidate(struct vtcm_dma *dma,
                                const struct vtcm_span *span,
                                size_t size);

// Gives the number of a queue's requests that have not ended, without waiting.
//
// A hardware engine stands still after a TLB miss until its thread polls or waits, so call this
// now and then in a long kernel. While a pipeline or a plan has the engine, it gives 0.
vtcm_status vtcm_dma_poll(struct vtcm_dma *dma, uint32_t queue, size_t *in_flight);

// Waits until at most `remaining` of a queue's requests have not ended. With 0, it waits for
// those of an open group too.
vtcm_status vtcm_dma_wait(struct vtcm_dma *dma, uint32_t queue, size_t remaining);

// Makes a queue's copies from here to `vtcm_dma_end_group` count as one request.
vtcm_status vtcm_dma_begin_group(struct vtcm_dma *dma, uint32_t queue);

// Ends a queue's group, if it has one.
vtcm_status vtcm_dma_end_group(struct vtcm_dma *dma, uint32_t queue);

// Stops the engine, and gives up every queue's requests. Their destinations may be partly written.
vtcm_status vtcm_dma_cancel(struct vtcm_dma *dma);

// Makes a wait give up after `polls` in a row find no progress. The default is 100 million.
vtcm_status vtcm_dma_set_timeout(struct vtcm_dma *dma, uint32_t polls);

// Checks the arguments of a `vtcm_dma_copy_tensor`, and keeps them for `vtcm_dma_repeat`. Each
// span covers all the memory that the repeats will reach. Bytes of a buffer that are named by
// address give `VTCM_ERROR_HANDLE` once they have another address or offset.
vtcm_status vtcm_transfer_init(struct vtcm_dma *dma,
                               uint32_t queue,
                               const struct vtcm_tensor *dst,
                               const struct vtcm_tensor *src,
                               uint32_t flags,
                               struct vtcm_transfer *transfer);

// Queues a transfer of this DMA object, with each side moved on by so many bytes.
//
// It is quickest for repeats that go through the destination in order, as round a ring of slots, and for
// transfers whose spans are apart. It takes no lock while an earlier repeat of this transfer is in flight,
// if the transfer is one descriptor, and those in flight are among eight that were described in a row.
vtcm_status vtcm_dma_repeat(struct vtcm_dma *dma,
                            const struct vtcm_transfer *transfer,
                            size_t dst_offset,
                            size_t src_offset);

// All that a release callback should do. Any thread or interrupt handler may call it.
void vtcm_request_release(struct vtcm_release_flag *flag);

// Gives 1 if another client is waiting for the pool's VTCM, else 0. It is always 0 for a pool with
// no provider.
vtcm_status vtcm_lease_wanted(const struct vtcm_pool *pool, uint32_t *wanted);

// Waits for the transfers of `dma`, unless that is null, and yields VTCM. `contents` is a
// `VTCM_CONTENTS_` constant.
//
// Buffers keep their places. Until `vtcm_lease_regain`, using them or allocating VTCM gives
// `VTCM_ERROR_YIELDED`. If any VTCM buffer is in use, this gives `VTCM_ERROR_BUSY`; so do
// other threads' calls while it runs.
vtcm_status vtcm_lease_release(struct vtcm_pool *pool, struct vtcm_dma *dma, uint32_t contents);

// Waits for VTCM, and puts back what was saved. It does nothing if VTCM is not yielded.
vtcm_status vtcm_lease_regain(struct vtcm_pool *pool);

// Calls `vtcm_lease_release` and `vtcm_lease_regain`, if another client wants VTCM. After an
// error, call it again.
vtcm_status vtcm_lease_yield_if_wanted(struct vtcm_pool *pool,
                                       struct vtcm_dma *dma,
                                       uint32_t contents);

// Gives up a buffer's contents, so that a yield does not save them. They count as lost.
vtcm_status vtcm_discard(struct vtcm_pool *pool, vtcm_buffer buffer);

// Makes a buffer whose contents were lost usable again, with unspecified bytes.
vtcm_status vtcm_revive(struct vtcm_pool *pool, vtcm_buffer buffer);

// Sets the tile of each loop, unless one is set already, so that all fit in `budget` bytes of
// VTCM. Gives the `size` of scratch that they need.
//
// Choosing is a search. Do it once for a layer that runs often, and before sharing one among
// threads.
vtcm_status vtcm_pipeline_fit(struct vtcm_pool *pool,
                              struct vtcm_pipeline *pipeline,
                              size_t budget,
                              size_t *size);

// Finds an order of the loops whose best tiles in `budget` bytes cost less, and writes each loop's place in
// it to `places`, which has `VTCM_MAX_LOOPS` entries. Describe the layer again with loop `i` as number
// `places[i]`. Reductions stay last, and so does a loop under a mask. Any tiles that are set do not count.
vtcm_status vtcm_pipeline_best_order(struct vtcm_pool *pool,
                                     const struct vtcm_pipeline *pipeline,
                                     size_t budget,
                                     size_t *places);

// Calls `kernel` for each step of a layer, while DMA fetches the next tiles and stores the last.
// It first waits for all of the DMA object's transfers, and returns when every output has arrived.
//
// The kernel may make any call but those on `dma`, of which only `vtcm_dma_poll` works.
//
// If it or the engine fails, the outputs may be partly written. The tiles and `done` are then set, and
// the next run goes on from the first output tile that is not known to have arrived. It starts at the
// first step instead if the layer, the kernel, the pointer `context` or a byte of an operand has changed,
// or may have: in VTCM that was left yielded, or in an output that has several shares. If you change what
// `context` points at, set `done` to 0.
//
// No element is updated twice. Where that could happen, the next run gives `VTCM_ERROR_LOST`: write all
// of the operand again, set `done` to 0 in every share, and run them all.
vtcm_status vtcm_pipeline_run(struct vtcm_dma *dma,
                              struct vtcm_pipeline *pipeline,
                              vtcm_kernel kernel,
                              void *context);

// Checks a layer's loops, operands and flags, and keeps the work in `prepared` for `vtcm_pipeline_repeat`,
// which checks the scratch, the share and the tables. Give each loop the most indices that it will have. If
// no tile is set, it sets those that a run would choose.
vtcm_status vtcm_pipeline_prepare(struct vtcm_pool *pool,
                                  struct vtcm_pipeline *pipeline,
                                  struct vtcm_prepared *prepared);

// As `vtcm_pipeline_run`, for a layer that was prepared. It may have other spans, scratch, tables of
// `indices` and `visible`, and another share. Its loops may be shorter, as for a cache that is not full,
// while the axes keep their extents and each span covers them, even if a loop is empty. Any other change
// gives `VTCM_ERROR_ARGUMENT`. A loop that is now shorter than the tiles in flight, or memory that changes
// which operands are used in place, can need more scratch.
vtcm_status vtcm_pipeline_repeat(struct vtcm_dma *dma,
                                 struct vtcm_prepared *prepared,
                                 struct vtcm_pipeline *pipeline,
                                 vtcm_kernel kernel,
                                 void *context);

// Checks that no two tensors that are alive together share a byte, and that every read of a
// schedule finds its tensor. The tables are copied, and may then go.
//
// The stays lie in `vtcm`, and the homes in `ddr`, which may be null if there are none. `storage`
// holds `VTCM_PLAN_STORAGE(stay_count + home_count, use_count)` bytes at any alignment, and stays
// in place while the plan is used.
vtcm_status vtcm_plan_init(struct vtcm_pool *pool,
                           const struct vtcm_tables *tables,
                           const struct vtcm_span *vtcm,
                           const struct vtcm_span *ddr,
                           void *storage,
                           size_t storage_size,
                           struct vtcm_plan **plan);

// Gives the `data` and `size` of a tensor during `step`, at which a plan must have it alive and a
// schedule must use it. It is in VTCM, unless that step streams it. While a schedule runs, any step
// but the operator's own is refused. An output that is made in place of an input has that input's address.
vtcm_status vtcm_plan_tensor(struct vtcm_pool *pool,
                             const struct vtcm_plan *plan,
                             size_t step,
                             size_t tensor,
                             struct vtcm_span *span);

// Says that a plain plan's own loop has come to `step`. The simulator then poisons the tensors that
// have died since the last such call. On a device it changes nothing.
//
// Under AddressSanitizer or Valgrind, the tensors that are not alive at `step` may not be touched.
// To use the memory for something else, first end the run with a step past the last, such as
// `SIZE_MAX`. Every tensor has died by then, so read the outputs before.
vtcm_status vtcm_plan_at(struct vtcm_pool *pool, const struct vtcm_plan *plan, size_t step);

// Gives the `data` and `size` of a tensor's home: to write an input or a weight before a run of a
// schedule, or to read an output after one. After a failed run, it makes the next start at the first step.
vtcm_status vtcm_plan_home(struct vtcm_pool *pool,
                           const struct vtcm_plan *plan,
                           size_t tensor,
                           struct vtcm_span *span);

// Runs a schedule: at each step its fills, `operation`, and its spills. `flags` is
// `VTCM_RUN_YIELD` or 0. It first waits for all of the DMA object's transfers. Its own go through
// the cache.
//
// At a streamed step, `operation` may use `dma`, as for a pipeline with the step's scratch, which
// may yield with `VTCM_RUN_YIELD`. At any other, fills run in the background, and of the calls on
// `dma` only `vtcm_dma_poll` works.
//
// After an error, the next run goes on with the step that failed, and does not repeat an operator that
// had succeeded. It starts at the first step instead if a tensor that it needs is gone, if VTCM was
// left yielded, or if the operator, the pointer `context` or a byte of the plan's memory has changed. If you
// change what `context` points at, call `vtcm_plan_home` to start again.
//
// If the tables reuse an input's home, a later run gives `VTCM_ERROR_LOST` until that input has
// been written again. So it does for state that a failed run has changed. Taking a home with
// `vtcm_plan_home`, or changing its bytes, counts as writing it.
vtcm_status vtcm_plan_run(struct vtcm_dma *dma,
                          const struct vtcm_plan *plan,
                          uint32_t flags,
                          vtcm_operator operation,
                          void *context);

// Checks the tables of a compiled model, by playing every load, store and call. It refuses tables that could
// touch a wrong byte, and a file that differs from the one compiled in more than the constants that it uses in place.
// It cannot know whether an edited operator's attributes, or its number of operands, suit your kernel.
//
// `storage` holds `MODEL_STORAGE` bytes outside VTCM, at any alignment, and stays in place while the program is used.
vtcm_status vtcm_program_init(struct vtcm_pool *pool,
                              const struct vtcm_program_config *config,
                              void *storage,
                              size_t storage_size,
                              struct vtcm_program **program);

// For a kernel: the scale of `tensor` at `position` of its `scale_axis`, or its only one. The CPU reads it from the
// constants. It is NaN past the last, or for a null pointer.
float vtcm_call_scale(const struct vtcm_call *call,
                      const struct vtcm_tensor_info *tensor,
                      size_t position);

// As `vtcm_call_scale`, for the zero point. It is 0 where that is NaN.
int32_t vtcm_call_zero_point(const struct vtcm_call *call,
                             const struct vtcm_tensor_info *tensor,
                             size_t position);

// Runs one inference: it calls `kernel` for every band, with loads and stores running behind it, and returns when
// the outputs have arrived. It first waits for all of the DMA object's transfers.
//
// `inputs` and `outputs` have a span of adjacent bytes for each of the model's, in its order and layout. Of a longer
// span, the leading bytes are used. The inputs are only read. `flags` takes `VTCM_DMA_BYPASS`, `VTCM_RUN_YIELD` and
// `VTCM_RUN_RESUME`. The constants are flushed only for the first run that bypasses the cache.
//
// The kernel may make any call but those on `dma`, of which only `vtcm_dma_poll` works. After an error, the outputs
// may be partly written.
vtcm_status vtcm_program_run(struct vtcm_dma *dma,
                             const struct vtcm_program *program,
                             const struct vtcm_span *inputs,
                             size_t input_count,
                             const struct vtcm_span *outputs,
                             size_t output_count,
                             uint32_t flags,
                             vtcm_program_kernel kernel,
                             void *context);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VTCM_H */


