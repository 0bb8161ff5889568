//! What it takes to turn a trace into the instructions of each wave.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub code_object: u64,
    pub offset: u64,
}

/// One run of an instruction. Times are in cycles.
#[derive(Clone, Copy)]
pub struct Step {
    pub address: Address,
    pub time: i64,
    /// With the stall.
    pub duration: i32,
    pub stall: u32,
    /// The cause of the stall, unless the instruction waits for memory or at a barrier.
    pub busy_unit: &'static str,
}

/// Its methods must not unwind.
pub trait Listener {
    /// The text and size of an instruction. A branch ends in its distance, as a decimal number.
    fn instruction(&mut self, address: Address) -> Option<(&str, u64)>;

    /// `generation` is 9 for gfx9.
    fn wave(&mut self, generation: u32, begin: i64, steps: &mut dyn Iterator<Item = Step>);
}

pub trait Decoder {
    /// Returns its warnings, or why it failed.
    fn decode(&self, trace: &[u8], listener: &mut dyn Listener) -> Result<Vec<String>, String>;
}
