// Owners of vtcm.h's handles, which free them on scope exit. C++11, with no exceptions and no heap.
// MIT OR Apache-2.0. The guide is docs/c.md.
//
// An owner converts to its handle, so it goes straight into any call. `out()` goes to the call that
// makes one. Declare a pool first, then its buffers, then its DMA objects: they end in the reverse
// order, so transfers are over before their buffers are freed.
#ifndef VTCM_HPP
#define VTCM_HPP

#include "vtcm.h"

namespace vtcm {
namespace detail {

// `End` is a function object that ends a handle.
template <typename Handle, typename End>
class Owner : private End {
public:
    Owner(const Owner &) = delete;
    Owner &operator=(const Owner &) = delete;
    Owner(Owner &&other) noexcept : End(other), handle_(other.release()) {}
    Owner &operator=(Owner &&other) noexcept {
        if (this != &other) {
            reset();
            End::operator=(other);
            handle_ = other.release();
        }
        return *this;
    }

    operator Handle() const & noexcept { return handle_; }
    // The handle of a temporary would be stale at once.
    operator Handle() const && = delete;

    // Ends what it has, and gives the place for a new handle.
    Handle *out() noexcept {
        reset();
        return &handle_;
    }

    // Gives up the handle without ending it.
    Handle release() noexcept {
        const Handle handle = handle_;
        handle_ = Handle();
        return handle;
    }

    // Ends what it has now, and gives the status, which a destructor cannot. After VTCM_ERROR_BUSY it
    // still has the handle.
    vtcm_status reset() noexcept {
        const vtcm_status status = handle_ ? End::operator()(handle_) : VTCM_OK;
        if (status != VTCM_ERROR_BUSY) handle_ = Handle();
        return status;
    }

protected:
    Owner(End end, Handle handle) noexcept : End(end), handle_(handle) {}
    ~Owner() { reset(); }

private:
    Handle handle_;
};

struct EndPool {
    vtcm_status operator()(vtcm_pool *pool) const noexcept { return vtcm_pool_destroy(pool); }
};

struct EndBuffer {
    vtcm_pool *pool;
    vtcm_status operator()(vtcm_buffer buffer) const noexcept { return vtcm_free(pool, buffer); }
};

struct EndDma {
    vtcm_status operator()(vtcm_dma *dma) const noexcept {
        const vtcm_status status = vtcm_dma_destroy(dma);
        if (status == VTCM_ERROR_TIMEOUT || status == VTCM_ERROR_DMA) {
            vtcm_dma_cancel(dma);
            vtcm_dma_destroy(dma);
        }
        return status;
    }
};

}  // namespace detail

// A pool or a sub-pool.
class Pool : public detail::Owner<vtcm_pool *, detail::EndPool> {
public:
    explicit Pool(vtcm_pool *pool = nullptr) noexcept : Owner(detail::EndPool(), pool) {}
};

// A buffer of `pool`. One that a transfer still has at the end stays allocated until the pool ends.
class Buffer : public detail::Owner<vtcm_buffer, detail::EndBuffer> {
public:
    explicit Buffer(vtcm_pool *pool = nullptr, vtcm_buffer buffer = 0) noexcept
        : Owner(detail::EndBuffer{pool}, buffer) {}

    // Its bytes from `offset` on.
    vtcm_span span(size_t offset = 0) const noexcept { return vtcm_span{*this, nullptr, 0, offset}; }
};

// A DMA object. At the end it waits for its transfers, and cancels them if that fails.
class Dma : public detail::Owner<vtcm_dma *, detail::EndDma> {
public:
    explicit Dma(vtcm_dma *dma = nullptr) noexcept : Owner(detail::EndDma(), dma) {}
};

}  // namespace vtcm

#endif  // VTCM_HPP
