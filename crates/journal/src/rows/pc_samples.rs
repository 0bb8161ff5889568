//! Samples of where waves were, and the code that they point into.

use crate::{Text, field::labels, row::row};

labels! {
    SamplingMethod {
        /// By the hardware, with a stall reason.
        Stochastic = "stochastic",
        /// By interrupting the wave, with no stall reason.
        HostTrap = "host_trap",
    }
}

row! {
    PcSample {
        /// A position in the `instructions` table; missing outside known code.
        instruction_id: Option<u32>,
        /// AMD reports samples one by one; NVIDIA adds up equal ones.
        samples: u32,
        method: SamplingMethod,
        dispatch_id: Option<u32>,
        correlation_id: u64,
        device: Option<u32>,
        timestamp_ns: Option<u64>,
        issued: Option<bool>,
        /// The vendor's word, without its enum's prefix; empty if unknown.
        stall_reason: Text,
        instruction_type: Text,
        execution_mask: Option<u64>,
        wave_count: Option<u32>,
    }
}

row! {
    /// An instruction that has samples. Its id is its position in the table.
    #[derive(Eq, Hash)]
    Instruction {
        code_object_id: Option<u64>,
        /// From the start of `function` if that is set, else of the code object.
        offset: Option<u64>,
        function: Text,
        /// The disassembly; empty if not decoded.
        text: Text,
        /// Empty without line information.
        file: Text,
        line: u32,
    }
}

row! {
    /// A cubin or an AMD code object.
    CodeObject {
        id: u64,
        device: Option<u32>,
        uri: Text,
        load_base: Option<u64>,
        load_bytes: Option<u64>,
        /// The name of its copy in the process's folder; empty if none was kept.
        file: Text,
    }
}
