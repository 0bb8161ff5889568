//! Every table of a recording. Times are nanoseconds on the recording host's clock.

mod counters;
mod device_work;
mod host_work;
mod losses;
mod machine;
mod operators;
mod pc_samples;

pub use counters::*;
pub use device_work::*;
pub use host_work::*;
pub use losses::*;
pub use machine::*;
pub use operators::*;
pub use pc_samples::*;

use crate::{Row, Table};

/// In a journal, the `end_ns` of a marker range or a window that has not ended yet.
pub const OPEN_END: u64 = 0;

/// A row type that has a table in [`Tables`].
pub trait Record: Row {
    /// Identifies the table in a journal. Tags are never reused.
    const TAG: u8;
}

macro_rules! tables {
    ($($tag:literal => $table:ident: $row:ty,)+) => {
        /// The tables of one process.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Tables { $(pub $table: Vec<$row>,)+ }

        $(impl Record for $row { const TAG: u8 = $tag; })+

        impl Tables {
            /// Each table with its name.
            pub fn all(&self) -> Vec<(&'static str, &dyn Table)> {
                vec![$((stringify!($table), &self.$table),)+]
            }

            pub fn all_mut(&mut self) -> Vec<(&'static str, &mut dyn Table)> {
                vec![$((stringify!($table), &mut self.$table),)+]
            }

            /// Returns false if the tag is unknown or the bytes are not such a row.
            #[deny(unreachable_patterns)]
            pub(crate) fn push_encoded(&mut self, tag: u8, bytes: &[u8]) -> bool {
                match tag {
                    $($tag => crate::encoding::decode_row(bytes).map(|row| self.$table.push(row)).is_some(),)+
                    _ => false,
                }
            }
        }
    };
}

tables! {
    10 => devices: Device,
    11 => properties: Property,
    12 => threads: Thread,
    13 => losses: Loss,
    14 => windows: Window,

    20 => launches: Launch,
    21 => kernels: Kernel,
    22 => copies: MemoryCopy,
    23 => memsets: Memset,
    24 => allocations: Allocation,
    25 => streams: Stream,
    30 => collectives: Collective,

    40 => api_calls: ApiCall,
    41 => markers: Marker,
    42 => waits: Wait,

    60 => counters: CounterValue,
    61 => counter_samples: CounterSample,
    62 => counter_passes: CounterPass,

    80 => operators: Operator,
    81 => operator_calls: OperatorCall,
    82 => attributions: Attribution,

    100 => pc_samples: PcSample,
    101 => instructions: Instruction,
    102 => code_objects: CodeObject,
}
