//! Where a file has each column that any of the set's files may have.

use crate::sheet::{Column, Header};

macro_rules! columns {
    ($($field:ident: $($name:literal)|+,)+) => {
        pub struct Columns { $(pub $field: Option<Column>,)+ }

        impl Columns {
            pub fn of(header: &Header) -> Self {
                Self { $($field: header.first_of(&[$($name),+]),)+ }
            }
        }
    };
}

// Later spellings are those of older versions, and of the files that rocprof-compute derives.
columns! {
    guid: "Guid",
    process: "Process_Id" | "PID",
    thread: "Thread_Id" | "TID",
    start: "Start_Timestamp",
    end: "End_Timestamp",
    correlation: "Correlation_Id",
    kind: "Kind",
    domain: "Domain",
    function: "Function",
    agent: "Agent_Id",
    gpu: "GPU_ID",
    queue: "Queue_Id",
    stream: "Stream_Id",
    dispatch: "Dispatch_Id",
    kernel_id: "Kernel_Id",
    kernel_name: "Kernel_Name",
    lds: "LDS_Block_Size" | "Group_Segment_Size" | "LDS_Per_Workgroup",
    scratch: "Scratch_Size" | "Private_Segment_Size" | "Scratch_Per_Workitem",
    vgprs: "VGPR_Count" | "Arch_VGPR",
    accumulators: "Accum_VGPR_Count" | "Accum_VGPR",
    sgprs: "SGPR_Count" | "SGPR",
    block_x: "Workgroup_Size_X" | "Workgroup_Size",
    block_y: "Workgroup_Size_Y",
    block_z: "Workgroup_Size_Z",
    grid_x: "Grid_Size_X" | "Grid_Size",
    grid_y: "Grid_Size_Y",
    grid_z: "Grid_Size_Z",
    counter_name: "Counter_Name",
    counter_value: "Counter_Value",
    direction: "Direction",
    source_agent: "Source_Agent_Id",
    destination_agent: "Destination_Agent_Id",
    operation: "Operation",
    bytes: "Allocation_Size" | "Set_Size" | "Bytes",
    address: "Address",
    flags: "Alloc_Flags",
    timestamp: "Sample_Timestamp",
    execution_mask: "Exec_Mask",
    instruction: "Instruction",
    comment: "Instruction_Comment",
    issued: "Wave_Issued_Instruction",
    instruction_type: "Instruction_Type",
    stall_reason: "Stall_Reason",
    wave_count: "Wave_Count",
    loss_cause: "Loss_Cause",
    severity: "Severity",
    count: "Count",
    message: "Message",
}
