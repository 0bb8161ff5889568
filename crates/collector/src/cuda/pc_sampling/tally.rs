//! Adds up samples between writes, and saves the cubins that they point into.

use std::collections::hash_map::Entry;

use journal::clock::now_ns;
use journal::rows::{CodeObject, Instruction, InstructionId, PcSample, SamplingMethod};
use rustc_hash::FxHashMap;
use vendor::cupti::pc_sampling::Samples;

use crate::recorder::Recorder;

/// Every write repeats the same instructions, so the wait for the next is this part of the time so
/// far. A kill then loses at most that part of the samples, and a long run's journal stays small.
const WAIT_DIVISOR: u64 = 16;
const MOST_PENDING: usize = 1 << 18;
const ISSUED: &str = "selected";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    instruction_id: InstructionId,
    device: Option<u32>,
    correlation_id: u32,
    reason: &'static str,
}

struct Cubin {
    /// From 1 in the order of loading, as AMD numbers its code objects.
    id: u64,
    /// `None` once saved.
    bytes: Option<Vec<u8>>,
}

pub struct Tally {
    recorder: &'static Recorder,
    method: SamplingMethod,
    /// By checksum.
    cubins: FxHashMap<u64, Cubin>,
    function_ids: FxHashMap<Box<[u8]>, usize>,
    /// By cubin, function and offset.
    instruction_ids: FxHashMap<(u64, usize, u64), InstructionId>,
    pending: FxHashMap<Key, u64>,
    start_ns: u64,
    due_ns: u64,
}

impl Tally {
    pub fn new(recorder: &'static Recorder, method: SamplingMethod) -> Self {
        Self {
            recorder,
            method,
            cubins: FxHashMap::default(),
            function_ids: FxHashMap::default(),
            instruction_ids: FxHashMap::default(),
            pending: FxHashMap::default(),
            start_ns: now_ns(),
            due_ns: 0,
        }
    }

    pub fn add_cubin(&mut self, checksum: u64, cubin: &[u8]) {
        self.cubin(checksum, Some(cubin));
    }

    fn cubin(&mut self, checksum: u64, bytes: Option<&[u8]>) -> &mut Cubin {
        let id = self.cubins.len() as u64 + 1;
        self.cubins.entry(checksum).or_insert_with(|| Cubin { id, bytes: bytes.map(Vec::from) })
    }

    pub fn add(&mut self, device: Option<u32>, samples: Samples) {
        let Samples { correlation_id, reason, count, .. } = samples;
        let key =
            Key { instruction_id: self.instruction_id(&samples), device, correlation_id, reason };
        *self.pending.entry(key).or_default() += u64::from(count);
        if self.pending.len() >= MOST_PENDING {
            self.write();
        }
    }

    fn instruction_id(
        &mut self,
        &Samples { checksum, function, offset, .. }: &Samples,
    ) -> InstructionId {
        let function_id = self.function_ids.get(function).copied().unwrap_or_else(|| {
            self.function_ids.insert(function.into(), self.function_ids.len());
            self.function_ids.len() - 1
        });
        let next_id = InstructionId::from_index(self.instruction_ids.len());
        match self.instruction_ids.entry((checksum, function_id, offset)) {
            Entry::Occupied(known) => return *known.get(),
            Entry::Vacant(place) => place.insert(next_id),
        };
        let cubin = self.cubin(checksum, None);
        let id = cubin.id;
        if let Some(bytes) = cubin.bytes.take() {
            self.save_cubin(id, bytes);
        }
        self.recorder.write(|batch| {
            let (code_object_id, offset, function) = (Some(id), Some(offset), batch.text(function));
            batch.push(&Instruction { code_object_id, offset, function, ..Instruction::default() });
        });
        next_id
    }

    fn save_cubin(&self, id: u64, cubin: Vec<u8>) {
        let name = format!("{id}.cubin");
        self.recorder.disk.add_code_file(&name, cubin);
        self.recorder.write(|batch| {
            let file = batch.text(name);
            batch.push(&CodeObject { id, file, ..CodeObject::default() });
        });
    }

    pub fn write_if_due(&mut self) {
        if now_ns() >= self.due_ns {
            self.write();
        }
    }

    pub fn write(&mut self) {
        self.due_ns = now_ns() + (now_ns() - self.start_ns) / WAIT_DIVISOR;
        self.recorder.write(|batch| {
            for (key, mut count) in self.pending.drain() {
                let sample = PcSample {
                    instruction_id: Some(key.instruction_id),
                    method: self.method,
                    correlation_id: key.correlation_id.into(),
                    device: key.device,
                    issued: Some(key.reason == ISSUED),
                    stall_reason: batch.text(key.reason),
                    ..PcSample::default()
                };
                while count > 0 {
                    let samples = u32::try_from(count).unwrap_or(u32::MAX);
                    batch.push(&PcSample { samples, ..sample });
                    count -= u64::from(samples);
                }
            }
        });
    }
}
