// Each thread does 64 multiply-adds in each round, one after the other, on a value of its own.
extern "C" __attribute__((global)) void known_work(float* values, unsigned rounds) {
    float* place = values + __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
    float value = *place;
    _Pragma("nounroll") for (; rounds > 0; --rounds) {
        _Pragma("unroll") for (int step = 0; step < 64; ++step) value = __builtin_fmaf(value, value, value);
    }
    *place = value;
}
