//! Real machine code, decoded by the real disassemblers.

use std::path::{Path, PathBuf};
use std::process::Command;

use capture::{CodeObject, Instruction, InstructionId, PcSample};
use tempfile::TempDir;

use crate::fixture::{Fixture, Saved, cells};
use crate::support::{Run, tools};

const PTX: &str = r#"
.version 8.0
.target sm_90
.address_size 64
.visible .entry other() { ret; }
.visible .entry nap() {
    .loc 1 3 0
    bar.sync 0;
    .loc 1 7 0
    nanosleep.u32 1000;
    .loc 1 9 0
    ret;
}
.file 1 "/src/nap.cu"
"#;

pub fn cubin(folder: &Path) -> PathBuf {
    let (source, cubin) = (folder.join("nap.ptx"), folder.join("nap.cubin"));
    std::fs::write(&source, PTX).unwrap();
    let mut ptxas = Command::new(tools().join("cuda-12.9/nvidia/cuda_nvcc/bin/ptxas"));
    ptxas.args(["-arch=sm_90", "-lineinfo", "-o"]).args([&cubin, &source]).run().succeeds();
    cubin
}

pub fn cuda_home() -> PathBuf {
    tools().join("nvdisasm/nvidia/cu13")
}

/// A capture with one undecoded sample at each offset.
fn sampled(code: &Path, function: &str, offsets: impl Iterator<Item = u64>) -> Saved {
    let mut fixture = Fixture::default();
    let process = &mut fixture.process;
    let file = process.strings.intern(code.file_name().unwrap().to_str().unwrap());
    process.tables.code_objects.push(CodeObject { id: 5, file, ..CodeObject::default() });
    process.folder = code.parent().map(Path::to_owned);
    for (offset, id) in offsets.zip(0..) {
        let function = process.strings.intern(function);
        let instruction = Instruction {
            code_object_id: Some(5),
            offset: Some(offset),
            function,
            ..Instruction::default()
        };
        process.tables.instructions.push(instruction);
        process.tables.pc_samples.push(PcSample {
            instruction_id: Some(InstructionId::from_index(id)),
            samples: 1,
            ..PcSample::default()
        });
    }
    fixture.save()
}

#[test]
fn nvidia_instructions_get_their_text_and_line() {
    let folder = TempDir::new().unwrap();
    let saved = sampled(&cubin(folder.path()), "nap", (0..64).step_by(16));
    let mut hotspots = saved.verb("hotspots", &["--view", "instructions"]);
    let rows = cells(hotspots.env("CUDA_HOME", cuda_home()), &["file", "line", "instruction"]);
    assert!(rows.contains(&"/src/nap.cu|7|NANOSLEEP 0x3e8".to_owned()), "{rows:?}");
    assert!(rows.iter().any(|row| row.starts_with("/src/nap.cu|3|BAR.SYNC")), "{rows:?}");
}

#[test]
fn without_a_disassembler_offsets_are_shown_with_the_remedy() {
    let folder = TempDir::new().unwrap();
    let saved = sampled(&cubin(folder.path()), "nap", [0x20].into_iter());
    let outcome = saved.verb("hotspots", &[]).env("PATH", "").env("CUDA_HOME", folder.path()).run();
    outcome.succeeds().prints("nap").prints("0x20").says("pip install nvidia-cuda-nvdisasm");
}

#[test]
fn a_damaged_code_object_is_named() {
    let folder = TempDir::new().unwrap();
    let code = folder.path().join("torn.cubin");
    std::fs::write(&code, b"\x7fELF").unwrap();
    sampled(&code, "nap", [0].into_iter())
        .verb("hotspots", &[])
        .run()
        .succeeds()
        .says("torn.cubin");
}
