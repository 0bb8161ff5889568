// Buffers. As in the SDK, their callbacks run on another thread while the flushing one waits.
#include <pthread.h>

#include <deque>
#include <mutex>
#include <thread>

#include "double.h"

namespace {
constexpr uint64_t FIRST_HANDLE = 9000;
struct Header {
    uint32_t category, kind;
    void* payload;
};
struct Record {
    uint32_t category, kind;
    Struct body;
};
struct Buffer {
    uint64_t context;
    size_t watermark;
    void (*callback)(uint64_t, uint64_t, Header**, size_t, void*, uint64_t);
    void* data;
    std::vector<Record> records;
    size_t bytes = 0;
    bool raced = false;
    // Never reset: each callback gets the total so far.
    uint64_t dropped = 0;
};
auto& buffers = *new std::deque<Buffer>;
std::mutex contents, delivery;
thread_local bool in_callback = false;

void flush(uint64_t handle) {
    std::lock_guard delivering(delivery);
    Buffer& buffer = buffers.at(handle - FIRST_HANDLE);
    std::vector<Record> records;
    {
        std::lock_guard lock(contents);
        records.swap(buffer.records);
        buffer.bytes = 0;
        // As if the last record had raced with this flush, and landed in the half that it had emptied.
        buffer.raced = !buffer.raced && !records.empty();
        if (buffer.raced) buffer.records.push_back(records.back()), records.pop_back();
    }
    if (records.empty()) return;
    std::vector<Header> headers;
    for (Record& record : records) headers.push_back({record.category, record.kind, record.body.words.data()});
    std::vector<Header*> pointers;
    for (Header& header : headers) pointers.push_back(&header);
    std::thread([&] {
        in_callback = true;
        buffer.callback(buffer.context, handle, pointers.data(), pointers.size(), buffer.data, buffer.dropped);
    }).join();
}
}  // namespace

bool buffer_belongs_to(uint64_t buffer, uint64_t context) {
    return buffer - FIRST_HANDLE < buffers.size() && buffers[buffer - FIRST_HANDLE].context == context;
}

void emplace(uint64_t handle, uint32_t category, uint32_t kind, const Struct& record) {
    Buffer& buffer = buffers.at(handle - FIRST_HANDLE);
    std::unique_lock lock(contents);
    buffer.records.push_back({category, kind, record});
    const bool full = (buffer.bytes += record.words.size() * 8) >= buffer.watermark;
    lock.unlock();
    if (full) flush(handle);
}

void drop_records(uint64_t count) {
    std::lock_guard delivering(delivery);
    if (!buffers.empty()) buffers.front().dropped += count;
}

// A child keeps the records that its parent had not flushed, as it does in the SDK.
void guard_buffers_across_fork() {
    auto unlock = [] { contents.unlock(), delivery.unlock(); };
    pthread_atfork([] { delivery.lock(), contents.lock(); }, unlock, unlock);
}

extern "C" {
int rocprofiler_create_buffer(uint64_t context, size_t size, size_t watermark, uint32_t policy,
                              decltype(Buffer::callback) callback, void* data, uint64_t* handle) {
    context_to_configure(context, __func__);
    if (*handle - FIRST_HANDLE < buffers.size()) rule_broken("a new buffer's id is that of an existing buffer");
    if (watermark > size || policy != 2) rule_broken("a buffer should be lossless, with its watermark inside it");
    if (size > 1 << 20) rule_broken("a buffer over 1 MiB has over 32 MiB of headers, half of which each flush wipes");
    *handle = FIRST_HANDLE + buffers.size();
    buffers.push_back({context, watermark, callback, data, {}});
    return 0;
}

static uint64_t flushes;
// A whole flush is two calls, one for each half of the buffer.
uint64_t double_flushes() { return (__atomic_load_n(&flushes, __ATOMIC_SEQ_CST) + 1) / 2; }

int rocprofiler_flush_buffer(uint64_t handle) {
    __atomic_add_fetch(&flushes, 1, __ATOMIC_SEQ_CST);
    if (finalized()) rule_broken("a buffer was flushed after finalization");
    if (in_callback) rule_broken("a buffer was flushed from a buffer callback, which deadlocks");
    if (handle - FIRST_HANDLE >= buffers.size()) rule_broken("an unknown buffer was flushed");
    flush(handle);
    return 0;
}
}
