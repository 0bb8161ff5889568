//! PC sampling: choosing among what each GPU offers, and the samples' rows.

use journal::rows::{Cause, Instruction, InstructionId, PcSample, SamplingMethod, Severity};
use journal::{Batch, PcSampling, SamplingInterval};
use rustc_hash::FxHashMap;
use vendor::rocprofiler::{
    Agent, Agents, Buffer, Context, Sample, SamplingOffer, Sdk, sampling_method, sampling_unit,
};

use crate::recorder::Recorder;

/// Both are about 2,000 samples a second from each compute unit.
const DEFAULT_CYCLES: u64 = 1 << 20;
const DEFAULT_MICROSECONDS: u64 = 512;

/// Why a GPU is not sampled.
pub struct Refusal(pub String);

impl Refusal {
    pub fn beside_counters() -> Self {
        Self("beside counters, since together they can hang an AMD GPU. Record each in a run of its own.".into())
    }

    pub fn after_fork() -> Self {
        Self("in a child that was forked after HIP was loaded. Spawn it instead.".into())
    }

    pub fn record(&self, recorder: &Recorder) {
        let message = format!("PC sampling unavailable {}", self.0);
        recorder.loss(Cause::PcSamplingUnavailable, Severity::Lost, None, &message);
    }
}

pub fn configure(
    sdk: &Sdk,
    context: Context,
    buffer: Buffer,
    agents: &Agents,
    request: &PcSampling,
) -> Vec<Refusal> {
    let configure = |gpu: &Agent| {
        let explain = |error| super::explain(sdk, &error);
        let offers = sdk.sampling_offers(gpu.id).map_err(explain)?;
        let (offer, interval) = choose(&offers, request).ok_or_else(|| no_such_offer(&offers))?;
        sdk.sample(context, gpu.id, offer, interval, buffer).map_err(explain)
    };
    let refusal = |(device, gpu): (usize, &Agent)| {
        let cause: String = configure(gpu).err()?;
        Some(Refusal(format!("on GPU {device} ({}): {cause}", gpu.name)))
    };
    agents.gpus.iter().enumerate().filter_map(refusal).collect()
}

/// Stochastic samples have stall reasons, so they are preferred.
fn choose<'a>(
    offers: &'a [SamplingOffer],
    request: &PcSampling,
) -> Option<(&'a SamplingOffer, u64)> {
    let wanted_method = request.method.map(|method| match method {
        SamplingMethod::Stochastic => sampling_method::STOCHASTIC,
        SamplingMethod::HostTrap => sampling_method::HOST_TRAP,
    });
    let interval_for = |offer: &SamplingOffer| match (request.interval, offer.unit) {
        (Some(SamplingInterval::Cycles(interval)), sampling_unit::CYCLES)
        | (Some(SamplingInterval::Microseconds(interval)), sampling_unit::TIME)
        | (Some(SamplingInterval::Instructions(interval)), sampling_unit::INSTRUCTIONS) => {
            Some(interval)
        }
        (Some(_), _) => None,
        (None, sampling_unit::TIME) => {
            Some(DEFAULT_MICROSECONDS.max(offer.shortest).min(offer.longest))
        }
        (None, _) => Some(DEFAULT_CYCLES.max(offer.shortest).min(offer.longest)),
    };
    (offers.iter().filter(|offer| wanted_method.is_none_or(|method| method == offer.method)))
        .filter_map(|offer| {
            Some((offer, interval_for(offer).filter(|&interval| offer.allows(interval))?))
        })
        .min_by_key(|(offer, _)| offer.method != sampling_method::STOCHASTIC)
}

fn no_such_offer(offers: &[SamplingOffer]) -> String {
    let offers: Vec<String> = offers.iter().map(ToString::to_string).collect();
    match offers.is_empty() {
        true => "it offers no method. Sampling needs an MI200 or later.".to_owned(),
        false => format!("it offers only {}.", offers.join(", and ")),
    }
}

#[derive(Default)]
pub struct Samples {
    /// By code object and offset.
    instructions: FxHashMap<(u64, u64), InstructionId>,
}

impl Samples {
    pub fn add(&mut self, sample: &Sample, device: Option<u32>, batch: &mut Batch) {
        let [workgroup_x, workgroup_y, workgroup_z] = sample.workgroup.map(Some);
        #[rustfmt::skip]
        let [
            chiplet, wave_slot, simd, pipe, compute_unit, shader_array, shader_engine,
            workgroup_slot, virtual_machine, hardware_queue, microengine,
        ] = sample.place.map(Some);
        #[rustfmt::skip]
        let mut row = PcSample {
            instruction_id: (sample.code_object != 0).then(|| self.instruction_id(sample, batch)),
            samples: 1,
            method: SamplingMethod::HostTrap,
            dispatch_id: Some(sample.dispatch as u32).filter(|&id| id != 0),
            correlation_id: sample.correlation,
            timestamp_ns: Some(sample.time_ns),
            execution_mask: Some(sample.execution_mask),
            wave_in_workgroup: Some(sample.wave_in_workgroup),
            device, workgroup_x, workgroup_y, workgroup_z, chiplet, wave_slot, simd, pipe, compute_unit,
            shader_array, shader_engine, workgroup_slot, virtual_machine, hardware_queue, microengine,
            ..PcSample::default()
        };
        if let Some(snapshot) = sample.snapshot {
            row = PcSample {
                method: SamplingMethod::Stochastic,
                issued: Some(snapshot.issued),
                stall_reason: batch.text(snapshot.stall_reason),
                instruction_type: batch.text(snapshot.instruction_type),
                wave_count: Some(snapshot.wave_count),
                dual_issue: Some(snapshot.dual_issue),
                arbiter_issued: Some(snapshot.arbiter_issued),
                arbiter_stalled: Some(snapshot.arbiter_stalled),
                ..row
            };
        }
        batch.push(&row);
    }

    fn instruction_id(&mut self, sample: &Sample, batch: &mut Batch) -> InstructionId {
        let next_id = InstructionId::from_index(self.instructions.len());
        *self.instructions.entry((sample.code_object, sample.offset)).or_insert_with(|| {
            let (code_object_id, offset) = (Some(sample.code_object), Some(sample.offset));
            batch.push(&Instruction { code_object_id, offset, ..Instruction::default() });
            next_id
        })
    }
}
