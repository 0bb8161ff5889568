// The kernels of kernels.ptx, for blocks of 256 threads.
#define KERNEL extern "C" __attribute__((global)) void

KERNEL smooth(const float* from, float* to) {
    const unsigned at = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
    to[at] = (from[at] + from[at + 1] + from[at + 2]) / 3;
}

KERNEL residual(float* values, unsigned count) {
    float* first = values + __builtin_amdgcn_workitem_id_x();
    float sum = 0;
    for (unsigned row = 0; row < count; ++row) sum += first[row * 256];
    *first = sum;
}
