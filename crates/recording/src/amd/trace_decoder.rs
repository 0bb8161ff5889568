//! AMD's decoder of thread traces, in the terms of the analysis.

use analysis::hotspots::traced::{Address, Decoder, Listener, Step};
use vendor::trace_decoder::{self as amd, category};

/// From the first of `folders` that has it, else as the environment says, else from ROCm.
pub fn open_trace_decoder(folders: &[String]) -> anyhow::Result<impl Decoder + use<>> {
    Ok(Library(amd::Decoder::open(folders)?))
}

struct Library(amd::Decoder);

impl Decoder for Library {
    fn decode(&self, trace: &[u8], listener: &mut dyn Listener) -> Result<Vec<String>, String> {
        self.0.decode(trace, &mut Translating(listener)).map_err(|error| error.to_string())
    }
}

struct Translating<'a>(&'a mut dyn Listener);

impl amd::Listener for Translating<'_> {
    fn instruction(&mut self, at: amd::Address) -> Option<(&str, u64)> {
        self.0.instruction(address(at))
    }

    fn wave(&mut self, generation: u32, begin: i64, steps: &[amd::Step]) {
        self.0.wave(generation, begin, &mut steps.iter().map(step));
    }
}

fn address(amd::Address { code_object, offset }: amd::Address) -> Address {
    Address { code_object, offset }
}

fn step(step: &amd::Step) -> Step {
    let busy_unit = match step.category() {
        category::VALU => "vector_alu_busy",
        category::SALU => "scalar_alu_busy",
        category::SMEM => "scalar_memory_busy",
        category::VMEM | category::FLAT => "vector_memory_busy",
        category::LDS => "lds_busy",
        _ => "other",
    };
    let (time, duration) = (step.time, step.duration);
    Step { address: address(step.address), time, duration, stall: step.stall(), busy_unit }
}
