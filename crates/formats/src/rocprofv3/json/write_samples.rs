//! The JSON's two lists of PC samples. What only AMD's hardware reports is null elsewhere.

use std::io::{self, Write};

use capture::{ARBITER_PIPES, PcSample, SamplingMethod};
use serde_json::{Value, json};

use super::write_records::list;
use crate::rocprofv3::View;
use crate::rocprofv3::sampling::{self, STALL_PREFIX, TYPE_PREFIX};

pub fn lists(output: &mut impl Write, view: &View) -> io::Result<()> {
    for (method, after) in [(SamplingMethod::HostTrap, ","), (SamplingMethod::Stochastic, "")] {
        write!(output, "\"pc_sample_{}\":", method.label())?;
        let samples =
            view.process.tables.pc_samples.iter().filter(|sample| sample.method == method);
        let texts = samples.flat_map(|sample| {
            std::iter::repeat_n(value(view, sample).to_string(), sample.samples as usize)
        });
        list(output, texts, |output, text| output.write_all(text.as_bytes()))?;
        output.write_all(after.as_bytes())?;
    }
    Ok(())
}

fn value(view: &View, sample: &PcSample) -> Value {
    let instruction = sample.instruction_id.map(|id| view.process.tables.instructions[id.index()]);
    let instruction = instruction.unwrap_or_default();
    let workgroup =
        json!({"x": sample.workgroup_x, "y": sample.workgroup_y, "z": sample.workgroup_z});
    let mut record = json!({
        "hw_id": {
            "chiplet": sample.chiplet,
            "wave_id": sample.wave_slot,
            "simd_id": sample.simd,
            "pipe_id": sample.pipe,
            "cu_or_wgp_id": sample.compute_unit,
            "shader_array_id": sample.shader_array,
            "shader_engine_id": sample.shader_engine,
            // rocprofv3's key ends in a space, and its readers look for that.
            "workgroup_id ": sample.workgroup_slot,
            "vm_id": sample.virtual_machine,
            "queue_id": sample.hardware_queue,
            "microengine_id": sample.microengine,
        },
        "pc": {
            "code_object_id": instruction.code_object_id.unwrap_or(0),
            "code_object_offset": instruction.offset.unwrap_or(0),
        },
        "exec_mask": sample.execution_mask,
        "timestamp": sample.timestamp_ns,
        "dispatch_id": sample.dispatch_id.unwrap_or(0),
        "corr_id": {"internal": sample.correlation_id, "external": 0},
        "wrkgrp_id": sample.workgroup_x.map(|_| workgroup),
        "wave_in_grp": sample.wave_in_workgroup,
    });
    if sample.method == SamplingMethod::Stochastic {
        record["flags"] = json!({"has_mem_cnt": 0});
        record["wave_issued"] = sample.issued.map(u8::from).into();
        record["inst_type"] =
            sampling::with_prefix(view.text(sample.instruction_type), TYPE_PREFIX).into();
        record["wave_cnt"] = sample.wave_count.into();
        record["snapshot"] = snapshot(view, sample);
    }
    json!({"record": record, "inst_index": sample.instruction_id.map_or(-1, |id| id.index() as i64)})
}

fn snapshot(view: &View, sample: &PcSample) -> Value {
    let mut snapshot = json!({
        "stall_reason": sampling::with_prefix(view.text(sample.stall_reason), STALL_PREFIX),
        "dual_issue_valu": sample.dual_issue.map(u8::from),
    });
    for (state, bits) in [("issue", sample.arbiter_issued), ("stall", sample.arbiter_stalled)] {
        for (bit, pipe) in ARBITER_PIPES.iter().enumerate() {
            snapshot[format!("arb_state_{state}_{pipe}")] = bits.map(|bits| bits >> bit & 1).into();
        }
    }
    snapshot
}
