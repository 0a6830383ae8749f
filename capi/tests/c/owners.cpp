// The C++ owners.
#include "vtcm.hpp"
extern "C" {
#include "check.h"
}

namespace {

template <typename T>
T &&move(T &value) { return static_cast<T &&>(value); }

static_assert(!__is_constructible(vtcm::Buffer, const vtcm::Buffer &), "an owner cannot be copied");
static_assert(!__is_constructible(vtcm_buffer, vtcm::Buffer), "a temporary gives no handle");
static_assert(sizeof(vtcm::Pool) == sizeof(vtcm_pool *), "an owner adds nothing to its handle");

size_t live(vtcm_pool *pool) {
    vtcm_stats stats;
    OK(vtcm_pool_stats(pool, &stats));
    return stats.buffers;
}

vtcm::Buffer make(vtcm_pool *pool) { return vtcm::Buffer(pool, test_buffer(pool, 1, 256, VTCM_SCOPE_VTCM)); }

void buffers_are_freed_once() {
    vtcm::Pool pool(test_pool(0));
    {
        vtcm::Buffer first = make(pool), second = make(pool), empty;
        const vtcm_buffer kept = second;
        first = move(second);
        CHECK(live(pool) == 1 && first == kept && !second);
        first = move(first);
        empty = move(first);
        CHECK(live(pool) == 1 && empty == kept);
    }
    CHECK(live(pool) == 0);
    vtcm::Buffer reused = make(pool);
    const vtcm_layout layout = {1, 128, 0, 0, 0, 0};
    OK(vtcm_alloc(pool, &layout, reused.out()));
    CHECK(live(pool) == 1);
    OK(vtcm_free(pool, reused.release()));
    OK(reused.reset());
}

void transfers_end_before_their_buffers() {
    static uint8_t storage[VTCM_DMA_STORAGE(4)], bytes[256];
    vtcm::Pool pool(test_pool(0));
    for (uint32_t timeout = 0; timeout <= 1000; timeout += 1000) {
        {
            vtcm::Buffer tile = make(pool);
            vtcm::Dma dma;
            const vtcm_span from = {0, bytes, sizeof bytes, 0}, to = tile.span();
            OK(vtcm_dma_init(pool, VTCM_ENGINE_SOFTWARE, 4, storage, sizeof storage, dma.out()));
            OK(vtcm_dma_set_timeout(dma, timeout));
            OK(vtcm_dma_copy(dma, 0, &to, &from, sizeof bytes, 0));
            FAILS(BUSY, tile.reset());
            FAILS(BUSY, pool.reset());
            CHECK(tile && pool);
        }
        CHECK(live(pool) == 0);
    }
    vtcm_pool *const handle = pool;
    OK(pool.reset());
    FAILS(HANDLE, vtcm_pool_check(handle));
}

}  // namespace

void test_owners(void) {
    buffers_are_freed_once();
    transfers_end_before_their_buffers();
}
