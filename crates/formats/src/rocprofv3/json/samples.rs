//! PC samples as the JSON has them.

use std::collections::BTreeMap;

use capture::{ARBITER_PIPES, Instruction, PcSample, SamplingMethod};
use serde::Deserialize;
use serde_json::Value;

use super::records::{Correlation, Dimensions, Lossy, StringTables, records};
use crate::rocprofv3::import::Import;
use crate::rocprofv3::sampling::{self, STALL_PREFIX, TYPE_PREFIX};

records! {
    Sample { record: Record, inst_index: i64, }
    Record {
        hw_id: HardwareId,
        pc: ProgramCounter,
        exec_mask: Option<u64>,
        timestamp: Option<u64>,
        dispatch_id: u32,
        corr_id: Correlation,
        wrkgrp_id: Option<Dimensions>,
        wave_in_grp: Option<u8>,
        wave_issued: Option<u8>,
        inst_type: String,
        wave_cnt: Option<u32>,
        snapshot: Option<Snapshot>,
    }
    ProgramCounter { code_object_id: u64, code_object_offset: u64, }
    HardwareId {
        chiplet: Option<u8>,
        wave_id: Option<u8>,
        simd_id: Option<u8>,
        pipe_id: Option<u8>,
        cu_or_wgp_id: Option<u8>,
        shader_array_id: Option<u8>,
        shader_engine_id: Option<u8>,
        #[serde(alias = "workgroup_id ")]
        workgroup_id: Option<u8>,
        vm_id: Option<u8>,
        queue_id: Option<u8>,
        microengine_id: Option<u8>,
    }
}

/// Its two dozen keys are folded as they are read, since a run has millions of samples.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, Value>")]
pub struct Snapshot {
    stall_reason: String,
    dual_issue: Option<bool>,
    issued: Option<u16>,
    stalled: Option<u16>,
}

impl From<BTreeMap<String, Value>> for Snapshot {
    fn from(fields: BTreeMap<String, Value>) -> Self {
        let bits = |prefix: &str| {
            let pipes = fields.iter().filter_map(|(key, value)| {
                let name = key.strip_prefix(prefix)?;
                Some(
                    u16::from(value.as_u64()? != 0)
                        << ARBITER_PIPES.iter().position(|pipe| *pipe == name)?,
                )
            });
            pipes.reduce(|a, b| a | b)
        };
        Self {
            stall_reason: fields.get("stall_reason").and_then(Value::as_str).unwrap_or("").into(),
            dual_issue: fields.get("dual_issue_valu").and_then(Value::as_u64).map(|bit| bit != 0),
            issued: bits("arb_state_issue_"),
            stalled: bits("arb_state_stall_"),
        }
    }
}

impl Sample {
    pub fn add_to(self, import: &mut Import, method: SamplingMethod, tables: &StringTables) {
        let Record { hw_id, pc, snapshot, wrkgrp_id: group, .. } = &self.record;
        let (record, snapshot, group) = (&self.record, snapshot.as_ref(), group.as_ref());
        let strings = &mut import.process.strings;
        let text = entry(&tables.pc_sample_instructions, self.inst_index);
        let comment = entry(&tables.pc_sample_comments, self.inst_index);
        let in_code = pc.code_object_id != 0;
        let instruction = Instruction {
            code_object_id: in_code.then_some(pc.code_object_id),
            offset: in_code.then_some(pc.code_object_offset),
            ..sampling::instruction(text, comment, strings)
        };
        let stall_reason = snapshot.map_or("", |snapshot| &snapshot.stall_reason);
        let sample = PcSample {
            samples: 1,
            method,
            dispatch_id: Some(record.dispatch_id).filter(|&id| id > 0),
            correlation_id: record.corr_id.internal,
            timestamp_ns: record.timestamp.filter(|&time| time > 0),
            issued: record.wave_issued.map(|issued| issued != 0),
            stall_reason: sampling::without_prefix(stall_reason, STALL_PREFIX, strings),
            instruction_type: sampling::without_prefix(&record.inst_type, TYPE_PREFIX, strings),
            execution_mask: record.exec_mask.filter(|&mask| mask > 0),
            wave_count: record.wave_cnt.filter(|&count| count > 0),
            workgroup_x: group.map(|group| group.x),
            workgroup_y: group.map(|group| group.y),
            workgroup_z: group.map(|group| group.z),
            wave_in_workgroup: record.wave_in_grp,
            chiplet: hw_id.chiplet,
            wave_slot: hw_id.wave_id,
            simd: hw_id.simd_id,
            pipe: hw_id.pipe_id,
            compute_unit: hw_id.cu_or_wgp_id,
            shader_array: hw_id.shader_array_id,
            shader_engine: hw_id.shader_engine_id,
            workgroup_slot: hw_id.workgroup_id,
            virtual_machine: hw_id.vm_id,
            hardware_queue: hw_id.queue_id,
            microengine: hw_id.microengine_id,
            dual_issue: snapshot.and_then(|snapshot| snapshot.dual_issue),
            arbiter_issued: snapshot.and_then(|snapshot| snapshot.issued),
            arbiter_stalled: snapshot.and_then(|snapshot| snapshot.stalled),
            instruction_id: import.instruction_id(instruction),
            ..PcSample::default()
        };
        import.process.tables.pc_samples.push(sample);
    }
}

fn entry(list: &[Lossy], index: i64) -> &str {
    usize::try_from(index).ok().and_then(|index| list.get(index)).map_or("", |entry| &entry.0)
}
