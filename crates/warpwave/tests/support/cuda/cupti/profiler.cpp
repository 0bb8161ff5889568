// Sessions that count single kernels, and sampling over time.
#include <cupti_pmsampling.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "../counting.h"
#include "../cupti.h"

using cupti::CounterData, cupti::misuse, cupti::Range;

namespace {

struct Session {
    CounterData* data;
    bool replays_kernels, is_in_pass, is_measuring;
    const cupti::Configuration* configuration;
    std::vector<Range> pending;
    int lock;
    bool is_newer;
} & session = *new Session{};

struct Sampler {
    const cupti::Configuration* configuration;
    uint64_t interval_ns, next_ns;
    bool is_running;
    std::mutex mutex;
    std::vector<Range> kernels;
} & sampler = *new Sampler{};

std::atomic<bool> replaying;

void observe(const gpu::Kernel& kernel, uint32_t) {
    const uint64_t warps = kernel.blocks * ((kernel.threads + 31) / 32);
    if (std::lock_guard lock(sampler.mutex); sampler.is_running) sampler.kernels.push_back({{}, gpu::kernel_start, kernel.duration_ns, warps});
    if (!session.is_measuring) return;
    if (kernel.graph) misuse("a graph was launched while counters were on");
    if (gpu::waits_on_peer) misuse("a kernel was serialised with a collective, which hangs");
    if (cupti::is_traced(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        misuse("the usual tracing falsifies a kernel's counters, and never completes the record of a replayed one");
    session.pending.push_back({session.configuration, 0, kernel.duration_ns, warps});
    if (!session.replays_kernels) return;
    if (cupti::flushes_by_itself()) misuse("a buffer may fill during a kernel replay, which then hangs");
    replaying = true;
    usleep(session.configuration->passes * kernel.duration_ns / 1000);
    replaying = false;
}
const bool is_observing = (cupti::kernel_observers().push_back(observe), true);

void read_out() {
    if (gpu::is_capturing) misuse("waiting for the GPU ruins a stream capture");
    CounterData& data = *session.data;
    if (data.count + session.pending.size() > data.capacity) misuse("a pass has more ranges than its data has room for");
    for (const Range& range : session.pending) data.ranges[data.count++] = range;
    session.pending.clear();
}

void take_time_to_begin() {
    if (cupti::flushes_by_itself()) misuse("a buffer may fill while a session begins, which then hangs");
    replaying = true;
    usleep(gpu::planted_status("slow-session") * 1000);
    replaying = false;
}

}  // namespace

bool cupti::is_replaying() { return replaying; }
bool cupti::is_set_to_replay() { return session.replays_kernels && session.is_measuring; }

#define DEFINE(function, Parameters, ...) \
    CUptiResult function(Parameters* p) { MAY_FAIL; __VA_ARGS__; return CUPTI_SUCCESS; }
#define PROFILER(name, ...) DEFINE(cuptiProfiler##name, CUpti_Profiler_##name##_Params, __VA_ARGS__)
#define RANGES(name, ...) DEFINE(cuptiRangeProfiler##name, CUpti_RangeProfiler_##name##_Params, __VA_ARGS__)
#define SAMPLING(name, ...) DEFINE(cuptiPmSampling##name, CUpti_PmSampling_##name##_Params, __VA_ARGS__)

RANGES(Enable)
RANGES(Disable, if (session.is_newer) session = {})
RANGES(SetConfig,
       if (session.configuration) misuse("the range profiler ignores every configuration after its first");
       session = {&CounterData::at(p->pCounterDataImage), p->replayMode == CUPTI_KernelReplay};
       session.configuration = cupti::configuration_of(p->pConfig, p->configSize);
       session.is_newer = true)
RANGES(Start, session.is_measuring = true)
RANGES(Stop, session.is_measuring = false)
RANGES(DecodeData, read_out())
RANGES(GetCounterDataSize, p->counterDataSize = CounterData::bytes(p->maxNumOfRanges))
RANGES(GetCounterDataInfo, p->numTotalRanges = CounterData::at(p->pCounterDataImage).count)
DEFINE(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
       CounterData::initialise(p->pCounterData, p->counterDataSize))
DEFINE(cuptiProfilerCounterDataImageCalculateScratchBufferSize, CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params)
DEFINE(cuptiProfilerCounterDataImageInitializeScratchBuffer, CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params)

// The processes of a test share a folder, which stands for the GPU's one set of counters.
PROFILER(BeginSession, take_time_to_begin();
         session = {&CounterData::at(p->pCounterDataImage), p->replayMode == CUPTI_KernelReplay};
         session.lock = open(".", O_RDONLY | O_CLOEXEC);
         if (flock(session.lock, LOCK_EX | LOCK_NB) != 0) return CUPTI_ERROR_HARDWARE_BUSY)
PROFILER(EndSession,
         if (gpu::waits_on_peer) misuse("the end of a session waited for a collective, which hangs");
         if (gpu::is_capturing) misuse("the end of a session ruins a stream capture");
         flock(session.lock, LOCK_UN); close(session.lock); session = {})
PROFILER(SetConfig,
         if (session.configuration) misuse("one configuration was set over another");
         session.configuration = cupti::configuration_of(p->pConfig, p->configSize);
         if (session.configuration->passes > 1 && !session.replays_kernels) misuse("one launch takes one pass"))
PROFILER(UnsetConfig, if (session.replays_kernels) read_out(); session.configuration = nullptr)
PROFILER(BeginPass, session.is_in_pass = true)
PROFILER(EndPass, session.is_in_pass = false)
PROFILER(FlushCounterData, read_out())
PROFILER(EnableProfiling,
         if (!session.is_in_pass && !session.replays_kernels) misuse("counters were switched on outside a pass");
         session.is_measuring = true)
PROFILER(DisableProfiling, session.is_measuring = false)

PROFILER(DeviceSupported,
         p->isSupported = p->confidentialCompute =
             gpu::planted_status("confidential") ? CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED : CUPTI_PROFILER_CONFIGURATION_SUPPORTED)

SAMPLING(Enable)
SAMPLING(Disable)
SAMPLING(SetConfig, sampler.configuration = cupti::configuration_of(p->pConfig, p->configSize); sampler.interval_ns = p->samplingInterval)
SAMPLING(GetCounterDataSize, p->counterDataSize = CounterData::bytes(p->maxSamples))
SAMPLING(GetCounterDataInfo, p->numCompletedSamples = CounterData::at(p->pCounterDataImage).count)
SAMPLING(Start, std::lock_guard lock(sampler.mutex); sampler.is_running = true; sampler.next_ns = gpu::now())
SAMPLING(Stop, std::lock_guard lock(sampler.mutex); sampler.is_running = false)
DEFINE(cuptiPmSamplingCounterDataImageInitialize, CUpti_PmSampling_CounterDataImage_Initialize_Params,
       CounterData::initialise(p->pCounterData, p->counterDataSize))
DEFINE(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo_Params,
       const Range& sample = CounterData::at(p->pCounterDataImage).ranges[p->sampleIndex];
       p->startTimestamp = sample.start_ns;
       p->endTimestamp = sample.start_ns + sample.duration_ns)

// A sample's value is the warps of the kernel that is running at its start.
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* p) {
    std::lock_guard lock(sampler.mutex);
    CounterData& data = CounterData::at(p->pCounterDataImage);
    for (uint64_t& start = sampler.next_ns; start && start + sampler.interval_ns <= gpu::now() && data.count < data.capacity; start += sampler.interval_ns) {
        Range& sample = data.ranges[data.count++] = {sampler.configuration, start, sampler.interval_ns, 0};
        for (const Range& kernel : sampler.kernels)
            if (start - kernel.start_ns < kernel.duration_ns) sample.warps = kernel.warps;
    }
    if (!sampler.is_running) sampler.next_ns = 0;
    return CUPTI_SUCCESS;
}
