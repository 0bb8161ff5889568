//! `sysinfo.csv` and `roofline.csv`: what the GPU is, and the peaks that were measured on it.

use std::collections::BTreeSet;
use std::path::Path;

use capture::frame::Frame;
use capture::{Cause, Device, NoProgress, Process, Severity, Vendor};
use indexmap::IndexMap;

use super::files::Files;
use crate::sheet::Sheet;
use crate::{Error, Result, Source};

/// How the name of a measured roof starts among a device's properties, as in `roof.HBMBw`.
pub const ROOF_PROPERTY: &str = "roof.";

/// The columns of `sysinfo.csv` that formulas use.
#[rustfmt::skip]
pub const NUMERIC_FACTS: [&str; 16] = [
    "cu_per_gpu", "simd_per_cu", "se_per_gpu", "wave_size", "max_waves_per_cu", "max_sclk",
    "max_mclk", "cur_sclk", "cur_mclk", "total_l2_chan", "lds_banks_per_cu", "sqc_per_gpu",
    "pipes_per_gpu", "num_xcd", "num_memory_channels", "num_gl1c",
];

/// Names before version 2, and today's.
#[rustfmt::skip]
const OLD_NAMES: [(&str, &str); 9] = [
    ("gpu_soc", "gpu_arch"), ("numcu", "cu_per_gpu"), ("numse", "se_per_gpu"),
    ("numsimd", "simd_per_cu"), ("wavesize", "wave_size"), ("maxwavespercu", "max_waves_per_cu"),
    ("sclk", "max_sclk"), ("l2banks", "total_l2_chan"), ("numsqc", "sqc_per_gpu"),
];

#[rustfmt::skip]
const ROOFS: [&str; 12] = [
    "HBMBw", "MALLBw", "L2Bw", "L1Bw", "L0Bw", "LDSBw",
    "FP16Flops", "FP32Flops", "FP64Flops", "I8Ops", "I32Ops", "I64Ops",
];

pub struct Machine {
    facts: IndexMap<String, String>,
}

pub fn read(files: &Files, process: &mut Process) -> Result<Machine> {
    let path = files.find("sysinfo.csv").ok_or_else(|| {
        let fix = "Copy it along with the counter files.";
        Error::invalid(&files.folder, "it has no sysinfo.csv, which describes the GPU", fix)
    })?;
    let mut machine = Machine { facts: system_facts(path)? };
    machine.correct_dies(process);
    match files.find("roofline.csv").map(roofs) {
        Some(Ok(roofs)) => machine.facts.extend(roofs),
        Some(Err(error)) => {
            process.add_loss(Cause::UnreadableRoofs, Severity::Doubtful, None, &error.to_string());
        }
        None => {}
    }
    process.info.host = machine.text("hostname").into();
    process.info.command = machine.text("command").split_whitespace().map(String::from).collect();
    Ok(machine)
}

fn system_facts(path: &Path) -> Result<IndexMap<String, String>> {
    let source = Source::open(path)?;
    let open = |architecture| Sheet::open(&source, &[architecture], &NoProgress);
    let mut sheet = open("gpu_arch").or_else(|error| open("gpu_soc").map_err(|_| error))?;
    let header = sheet.header().clone();
    let row = sheet.next_row()?.ok_or_else(|| Error::damaged(path, "it has no complete row"))?;
    let facts = header.columns().filter(|(_, name)| !name.is_empty()).map(|(column, name)| {
        let name = name.to_ascii_lowercase().replace([' ', '-'], "_");
        let name = OLD_NAMES.iter().find(|old| old.0 == name).map_or(&*name, |old| old.1);
        let value = match row.word(column) {
            "None" => String::new(),
            _ if NUMERIC_FACTS.contains(&name) => {
                row.real(column)?.map(|number| number.to_string()).unwrap_or_default()
            }
            word if name == "command" => journal::secrets::mask_text(word),
            word => word.to_owned(),
        };
        Ok((name.to_owned(), value))
    });
    facts.collect()
}

/// Those of the first device.
fn roofs(path: &Path) -> Result<Vec<(String, String)>> {
    let source = Source::open(path)?;
    let mut sheet = Sheet::open(&source, &["device"], &NoProgress)?;
    let header = sheet.header().clone();
    let inconsistent = |row: usize| {
        let width = header.names().len();
        let cause = format!("Inconsistent row length: row {row} does not have {width} cells");
        Error::invalid(path, cause, "Measure the roofs again.")
    };
    let (mut roofs, mut next) = (Vec::new(), 2);
    while let Some(row) = sheet.next_row()? {
        if row.cell_count() < header.names().len() || row.has_extra_cells() {
            return Err(inconsistent(next));
        }
        for (column, name) in header.columns().filter(|_| next == 2) {
            if let Some(name) = roof_name(name) {
                let peak = row.real(column)?.map(|peak| peak.to_string());
                roofs.extend(peak.map(|peak| (format!("{ROOF_PROPERTY}{name}"), peak)));
            }
        }
        next += 1;
    }
    match next {
        _ if sheet.was_cut() => Err(inconsistent(next)),
        2 => Err(Error::no_records(path, "it has only a header", "Measure the roofs again.")),
        _ => Ok(roofs),
    }
}

/// As formulas spell it; `None` for anything else, such as the bounds that follow each roof.
pub fn roof_name(caption: &str) -> Option<String> {
    let capitals = caption.to_ascii_uppercase();
    let is_matrix = capitals.starts_with("MFMA") || capitals.starts_with("WMMA");
    let matrix = ["Flops", "Ops"].into_iter().filter(|_| is_matrix).find_map(|ending| {
        Some(format!("{}{ending}", capitals.strip_suffix(&ending.to_ascii_uppercase())?))
    });
    matrix.or(ROOFS.into_iter().find(|roof| roof.eq_ignore_ascii_case(caption)).map(String::from))
}

impl Machine {
    fn text(&self, name: &str) -> &str {
        self.facts.get(name).map_or("", String::as_str)
    }

    fn count(&self, name: &str) -> Option<u32> {
        self.text(name).parse().ok().filter(|&count| count > 0)
    }

    /// Some releases wrote 1 die for a model that they did not know. An XCD has four shader engines
    /// and at most 40 compute units.
    fn correct_dies(&mut self, process: &mut Process) -> Option<()> {
        let has_dies =
            ["gfx94", "gfx950"].iter().any(|start| self.text("gpu_arch").starts_with(start));
        self.count("num_xcd").filter(|&stated| has_dies && stated == 1)?;
        let units = self.count("cu_per_gpu")?;
        let dies = self.count("se_per_gpu")? / 4;
        if !(2..=dies).contains(&units.div_ceil(40)) {
            return None;
        }
        let channels =
            self.channels_per_die().checked_mul(dies).filter(|_| self.channels_per_die() == 16);
        self.facts
            .extend(channels.map(|channels| ("total_l2_chan".to_owned(), channels.to_string())));
        self.facts.insert("num_xcd".into(), dies.to_string());
        let message = format!(
            "sysinfo.csv says num_xcd 1, which cannot hold its {units} compute units. Its shader \
             engines make {dies}, and that is used."
        );
        process.add_loss(Cause::CorrectedSpecs, Severity::Note, None, &message);
        Some(())
    }

    pub fn channels_per_die(&self) -> u32 {
        self.count("total_l2_chan").unwrap_or(0) / self.count("num_xcd").unwrap_or(1)
    }

    /// A workload has one description for all its GPUs.
    pub fn describe_gpus(&self, frame: &Frame, process: &mut Process) {
        let architecture = self.text("gpu_arch").to_ascii_lowercase();
        let device = Device {
            vendor: if architecture.starts_with("sm_") { Vendor::Nvidia } else { Vendor::Amd },
            name: process.strings.intern(self.text("gpu_model")),
            architecture: process.strings.intern(&architecture),
            compute_units: self.count("cu_per_gpu"),
            wave_size: self.count("wave_size"),
            max_waves_per_unit: self.count("max_waves_per_cu"),
            clock_khz: self.count("max_sclk").and_then(|megahertz| megahertz.checked_mul(1000)),
            ..Device::default()
        };
        let mut ids: BTreeSet<u32> = BTreeSet::new();
        ids.extend(frame.dispatches.iter().map(|dispatch| dispatch.shape.gpu));
        for id in ids {
            process.tables.devices.push(Device { id, ..device });
            self.facts.iter().for_each(|(name, value)| process.add_property(Some(id), name, value));
        }
    }
}
