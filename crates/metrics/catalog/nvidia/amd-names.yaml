# AMD's counters that mean the same on NVIDIA, in the format of rocprofv3's --extra-counters.
rocprofiler-sdk:
  counters:
    - name: SQ_WAVES
      description: Waves (warps) that were launched.
      architectures: &all [sm_80, sm_86, sm_89, sm_90, sm_100, sm_103, sm_120]
      expression: smsp__warps_launched.sum
    - name: SQ_WAVES_sum
      description: Waves (warps) that were launched.
      architectures: *all
      expression: smsp__warps_launched.sum
    - name: SQ_INSTS
      description: Instructions that waves issued.
      architectures: *all
      expression: smsp__inst_issued.sum
    - name: GRBM_COUNT
      description: Cycles of the GPU that went by.
      architectures: *all
      expression: gr__cycles_elapsed.max
    - name: GRBM_GUI_ACTIVE
      description: Cycles in which the GPU had work.
      architectures: *all
      expression: gr__cycles_active.max
    - name: GPU_UTIL
      description: Percent of the cycles in which the GPU had work.
      architectures: *all
      expression: 100 * GRBM_GUI_ACTIVE / GRBM_COUNT
    - name: FETCH_SIZE
      description: Kibibytes read from DRAM.
      definitions:
        - architectures: [sm_80, sm_86, sm_89, sm_90, sm_100, sm_103]
          expression: dram__sectors_read.sum / 32
        - architectures: [sm_120]
          expression: dram__sectors_op_read.sum / 32
    - name: WRITE_SIZE
      description: Kibibytes written to DRAM.
      definitions:
        - architectures: [sm_80, sm_86, sm_89, sm_90, sm_100, sm_103]
          expression: dram__sectors_write.sum / 32
        - architectures: [sm_120]
          expression: dram__sectors_op_write.sum / 32
