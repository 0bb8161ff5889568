use std::collections::BTreeMap;

use capture::{Instruction, InstructionId, PcSample};

use crate::fixture::{Fixture, Saved, cells};
use crate::support::{Run, shared_data, warpwave};

const CONTRACT: [&str; 5] = ["kernel", "file", "line", "samples", "top_stall"];

fn sampled(file: &str) -> Saved {
    let mut fixture = Fixture::default();
    let process = &mut fixture.process;
    for (offset, text, line, reason, samples) in [
        (0x10, "LDG R1", 2, "selected", 50),
        (0x20, "IADD R1", 2, "long_scoreboard", 30),
        (0x30, "BAR.SYNC", 4, "barrier", 20),
    ] {
        let [function, text, file, stall_reason] =
            ["_Z4walkPi", text, file, reason].map(|text| process.strings.intern(text));
        let instruction_id = Some(InstructionId::from_index(process.tables.instructions.len()));
        let instruction = Instruction {
            offset: Some(offset),
            function,
            text,
            file,
            line,
            ..Instruction::default()
        };
        process.tables.instructions.push(instruction);
        let issued = Some(reason == "selected");
        process.tables.pc_samples.push(PcSample {
            instruction_id,
            samples,
            issued,
            stall_reason,
            ..PcSample::default()
        });
    }
    fixture.save()
}

#[test]
fn lines_add_up_and_issuing_is_no_stall() {
    let rows = cells(&mut sampled("/no/walk.cu").verb("hotspots", &[]), &CONTRACT);
    assert_eq!(
        rows,
        ["walk(int*)|/no/walk.cu|2|80|long_scoreboard", "walk(int*)|/no/walk.cu|4|20|barrier"]
    );
}

#[test]
fn a_local_file_that_is_no_kernels_source_is_not_shown() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, first_line: &str| {
        std::fs::write(folder.path().join(name), format!("{first_line}\nhunter2\n")).unwrap();
        folder.path().join(name)
    };
    let link = folder.path().join("link.cu");
    std::os::unix::fs::symlink(file("id_rsa", ""), &link).unwrap();
    for (path, is_shown) in [
        (file("keys.toml", "{"), false),
        (file("settings.py", "import os"), false),
        (file("secrets.h", "#pragma once"), false),
        (link, false),
        (file("fused.py", "import triton"), true),
        (file("walk.hpp", "void walk() {"), true),
    ] {
        let saved = sampled(path.to_str().unwrap());
        for view in ["lines", "source"] {
            let shown = saved.verb("hotspots", &["--view", view]).run().succeeds().stdout;
            assert_eq!(shown.contains("hunter2"), is_shown, "{path:?}: {shown}");
        }
    }
}

#[test]
fn the_source_view_puts_instructions_under_their_lines() {
    let source = tempfile::NamedTempFile::with_suffix(".cu").unwrap();
    std::fs::write(&source, "start\nload\nbetween\nwait\nend\n\n\nfar away\n").unwrap();
    let saved = sampled(source.path().to_str().unwrap());
    let outcome = saved.verb("hotspots", &["--view", "source"]).run().succeeds();
    let lines = outcome
        .stdout
        .lines()
        .skip(2)
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let expected = [
        "1 start",
        "80.0% long_scoreboard 2 load",
        "50.0% | 0x0010 LDG R1",
        "30.0% long_scoreboard | 0x0020 IADD R1",
        "3 between",
        "20.0% barrier 4 wait",
        "20.0% barrier | 0x0030 BAR.SYNC",
        "5 end",
        "6",
        "",
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
    saved.verb("hotspots", &["--view", "assembly"]).run().succeeds().prints("0x0030 BAR.SYNC");
    saved.verb("hotspots", &["--view", "source", "--format", "csv"]).run().exits_with(2);
}

#[test]
fn code_without_lines_says_how_to_get_them() {
    let saved = sampled("");
    assert_eq!(
        cells(&mut saved.verb("hotspots", &[]), &CONTRACT),
        ["walk(int*)|||100|long_scoreboard"]
    );
    saved.verb("hotspots", &[]).run().succeeds().prints("BAR.SYNC").says("-lineinfo");
}

#[test]
fn an_input_without_samples_says_how_to_get_them() {
    let mut fixture = Fixture::default();
    fixture.kernel("gemm", 1000, None);
    fixture.save().verb("hotspots", &[]).run().exits_with(1).says("record --pc-sampling");
}

#[test]
fn a_real_amd_recording_names_its_kernel_and_stall() {
    let Some(folder) = shared_data("traces/rocprofv3-pcsampling-gfx942") else { return };
    let rows = cells(warpwave().arg("hotspots").arg(folder), &CONTRACT);
    assert_eq!(rows, ["vecCopy(double*, double*, double*, int, int)|||1|WAITCNT"]);
}

#[test]
fn real_amd_files_give_the_counts_of_their_lines() {
    for name in ["host_trap", "host_trap_debug", "stochastic_debug"] {
        let Some(file) = shared_data(&format!("traces/rocprofv3-docs/pc_sampling_{name}.csv"))
        else {
            return;
        };
        let mut expected = BTreeMap::<String, u64>::new();
        for row in csv::Reader::from_path(&file).unwrap().records() {
            *expected.entry(row.unwrap()[4].to_owned()).or_default() += 1;
        }
        let rows =
            warpwave().arg("hotspots").arg(&file).args(["--format", "csv"]).run().succeeds().csv();
        let found = rows.iter().map(|row| {
            let place = format!("{}:{}", row["file"], row["line"]);
            (place.trim_matches(':').to_owned(), row["samples"].parse().unwrap())
        });
        assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "{name}");
    }
}
