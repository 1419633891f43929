/* Kernels on the host. Device addresses cannot be read there; only on_device can follow one. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#include <functional>
#include <memory>

struct allocation {
    char *address, *storage; /* the second is null once it is freed */
    size_t bytes;
    int device; /* -1 for pinned memory */
};

[[noreturn]] void fault(const char *what);

/* Of the current device, or pinned; anything else is a fault. */
std::shared_ptr<allocation> allocation_of(const void *address);

/* The work is done only when something waits for the stream. */
void enqueue(cudaStream_t stream, std::function<void()> work);

template <typename T> class on_device
{
    std::shared_ptr<allocation> memory;
    ptrdiff_t offset = 0;

  public:
    on_device(T *address)
    {
        if (address && (memory = allocation_of(address)))
            offset = reinterpret_cast<const char *>(address) - memory->address;
        if (offset % alignof(T))
            fault("a misaligned address");
    }
    explicit operator bool() const
    {
        return bool(memory);
    }
    T &operator[](int64_t index) const
    {
        const size_t at = offset + index * sizeof(T);
        if (!memory || !memory->storage || at >= memory->bytes || at + sizeof(T) > memory->bytes)
            fault("an access outside its allocation, or after that was freed");
        return *reinterpret_cast<T *>(memory->storage + at);
    }
};

/* Odd threads go backwards and then even ones forwards, so that no order can be relied on. */
template <typename Body> void start_threads(cudaStream_t stream, unsigned count, Body body)
{
    enqueue(stream, [=] {
        for (int i = int(count / 2 * 2) - 1; i > 0; i -= 2)
            body(i);
        for (unsigned i = 0; i < count; i += 2)
            body(int(i));
    });
}
