#include "core/memory.h"

#include <string.h>
#include <unistd.h>

#define BATCH 1024     /* IOV_MAX */
#define FINE_BYTES 512 /* For shorter blocks, a system call's work on each outweighs the copy. */
#define SPAN_BYTES (64 * LG_KIB)

void *lg_memory_map(const struct lg_memory *memory, uint64_t address, uint64_t bytes)
{
    uint64_t offset = address - memory->heap_address, size = memory->heap->lines * LG_LINE;

    if (memory->way == LG_WAY_SELF)
        return (void *)address;
    return offset < size && bytes <= size - offset ? (char *)memory->heap + offset : nullptr;
}

static const struct lg_layout *layout_of(const struct lg_memory *memory,
                                         const struct lg_buffer *buffer)
{
    return buffer->layout ? lg_at(memory->heap, buffer->layout) : nullptr;
}

/* Gives the buffer's address in this process, if it has one. */
static bool localize(const struct lg_memory *memory, const struct lg_buffer *buffer,
                     uint64_t *address)
{
    int64_t low = 0, high = (int64_t)buffer->bytes;
    void *mapped;

    *address = buffer->address;
    if (memory->way == LG_WAY_SELF)
        return true;
    if (buffer->layout && !lg_layout_bounds(layout_of(memory, buffer), buffer->bytes, &low, &high))
        return false;
    mapped = lg_memory_map(memory, buffer->address + (uint64_t)low, (uint64_t)(high - low));
    *address = (uintptr_t)mapped - (uint64_t)low;
    return mapped;
}

static bool is_fine(const struct lg_layout *layout)
{
    return layout && layout->size < layout->blocks * FINE_BYTES;
}

bool lg_memory_is_slow(const struct lg_memory *memory, const struct lg_buffer *buffer)
{
    uint64_t address;

    return is_fine(layout_of(memory, buffer)) && !localize(memory, buffer, &address);
}

/* Copies between `bytes` of ours and the rank's blocks, which are as long together. */
static int cross(const struct lg_memory *memory, bool write, char *ours, size_t bytes,
                 const struct iovec *theirs, size_t count)
{
    if (memory->way == LG_WAY_SYSCALL) {
        struct iovec local = {ours, bytes};
        ssize_t moved = (write ? process_vm_writev : process_vm_readv)(memory->pid, &local, 1,
                                                                       theirs, count, 0);

        return moved == (ssize_t)bytes ? 0 : moved < 0 && errno == ESRCH ? -ESRCH : -EFAULT;
    }
    for (const struct iovec *block = theirs; block < theirs + count; ours += block++->iov_len) {
        off_t at = (off_t)(uintptr_t)block->iov_base;
        ssize_t moved = write ? pwrite(memory->fd, ours, block->iov_len, at)
                              : pread(memory->fd, ours, block->iov_len, at);

        if (moved != (ssize_t)block->iov_len)
            return moved ? -EFAULT : -ESRCH;
    }
    return 0;
}

/* Reads short blocks that lie close together as one span, gaps and all. A gap shorter than a page
 * is mapped if its neighbours are. Returns how many blocks that was, 0 if too few, or an error. */
static ssize_t read_span(const struct lg_memory *memory, char *out, const struct iovec *blocks,
                         size_t count)
{
    char copy[SPAN_BYTES];
    uintptr_t start = (uintptr_t)blocks->iov_base, end = start;
    size_t taken = 0;
    int rc;

    for (; taken < count; taken++) {
        uintptr_t at = (uintptr_t)blocks[taken].iov_base;

        if (at - end > FINE_BYTES || at + blocks[taken].iov_len - start > sizeof(copy))
            break;
        end = at + blocks[taken].iov_len;
    }
    if (taken < 8)
        return 0;
    rc = cross(memory, false, copy, end - start, &(struct iovec){(void *)start, end - start}, 1);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < taken; out += blocks[i++].iov_len)
        memcpy(out, copy + ((uintptr_t)blocks[i].iov_base - start), blocks[i].iov_len);
    return (ssize_t)taken;
}

static int cross_blocks(const struct lg_memory *memory, bool write, char *ours, size_t bytes,
                        const struct iovec *blocks, size_t count)
{
    while (!write && count) {
        ssize_t taken = read_span(memory, ours, blocks, count);

        if (taken < 0)
            return (int)taken;
        if (!taken)
            break;
        for (; taken; taken--, blocks++, count--) {
            ours += blocks->iov_len;
            bytes -= blocks->iov_len;
        }
    }
    return count ? cross(memory, write, ours, bytes, blocks, count) : 0;
}

__attribute__((noinline)) static int cross_buffer(const struct lg_memory *memory, bool write,
                                                  const struct lg_buffer *buffer, uint64_t offset,
                                                  char *ours, size_t bytes)
{
    struct iovec blocks[BATCH];

    while (bytes) {
        size_t count = 1, covered = lg_min(bytes, LG_GIB); /* A call moves less than 2 GiB. */
        int rc;

        if (buffer->layout) {
            count = BATCH;
            covered = lg_layout_list(layout_of(memory, buffer), buffer->address, offset, covered,
                                     blocks, &count);
        } else {
            blocks[0] = (struct iovec){(void *)(buffer->address + offset), covered};
        }
        if ((rc = cross_blocks(memory, write, ours, covered, blocks, count)) < 0)
            return rc;
        ours += covered;
        offset += covered;
        bytes -= covered;
    }
    return 0;
}

int lg_memory_read(const struct lg_memory *memory, const struct lg_buffer *buffer, uint64_t offset,
                   void *out, size_t bytes)
{
    uint64_t address;

    if (!bytes)
        return 0;
    if (!localize(memory, buffer, &address))
        return cross_buffer(memory, false, buffer, offset, out, bytes);
    if (buffer->layout)
        lg_layout_pack(layout_of(memory, buffer), address, offset, out, bytes);
    else
        memcpy(out, (const void *)(address + offset), bytes);
    return 0;
}

int lg_memory_write(const struct lg_memory *memory, const struct lg_buffer *buffer, uint64_t offset,
                    const void *in, size_t bytes)
{
    uint64_t address;

    if (!bytes)
        return 0;
    if (!localize(memory, buffer, &address))
        return cross_buffer(memory, true, buffer, offset, (char *)in, bytes);
    if (buffer->layout)
        lg_layout_unpack(layout_of(memory, buffer), address, offset, in, bytes);
    else
        memcpy((void *)(address + offset), in, bytes);
    return 0;
}
