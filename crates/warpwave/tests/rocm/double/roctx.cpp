// ROCTx.
#include <atomic>

#include "double.h"
#include "runtime.h"

namespace {
void call(uint32_t kind, int32_t operation, uint64_t first, uint64_t second = 0, uint64_t result = 0) {
    start_runtime();
    const uint64_t correlation = next_correlation();
    Struct payload = Struct().u64(0).u64(first).u64(second).u64(0xbad).with_size();
    call_back(kind, operation, 1, correlation, payload);
    payload.words[3] = result;
    call_back(kind, operation, 2, correlation, payload);
}

uint64_t word(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
}  // namespace

extern "C" {
void roctxMarkA(const char* message) { call(MARKER_CALLBACKS, 0, word(message)); }
int roctxRangePushA(const char* message) { return call(MARKER_CALLBACKS, 1, word(message)), 0; }
int roctxRangePop() { return call(MARKER_CALLBACKS, 2, 0xbad), 0; }

uint64_t roctxRangeStartA(const char* message) {
    static std::atomic<uint64_t> last{0};
    const uint64_t id = ++last;
    return call(MARKER_CALLBACKS, 3, word(message), 0, id), id;
}

void roctxRangeStop(uint64_t id) { call(MARKER_CALLBACKS, 4, id); }
int roctxProfilerPause(uint64_t thread) { return call(CONTROL_CALLBACKS, 0, thread), 0; }
int roctxProfilerResume(uint64_t thread) { return call(CONTROL_CALLBACKS, 1, thread), 0; }
int roctxNameOsThread(const char* name) { return call(NAME_CALLBACKS, 0, word(name)), 0; }
int roctxNameHipStream(const char* name, Stream stream) { return call(NAME_CALLBACKS, 3, word(name), word(stream)), 0; }
}
