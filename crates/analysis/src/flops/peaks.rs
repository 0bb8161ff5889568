//! The roofs of a GPU: the measured ones, else those that its vendor publishes.

use capture::{Device, Process};
use metrics::ROOF_PROPERTY;

use super::{Element, Unit};
use crate::roofline::Roof;

/// A GPU's name, its compute units, and its memory in GB where that tells models apart. Then its
/// peaks in TB/s and TFLOP/s, without sparsity and accumulating in FP32; an MI250's are of one die.
/// A name comes before those that are a part of it.
const PUBLISHED: &str = include_str!("peaks.csv");
const FIRST_PEAK: usize = 3;
const MEMORY: &str = "HBMBw";

#[derive(Clone, Debug, Default)]
pub struct Peaks {
    /// The bandwidth of the GPU's memory first, if known.
    pub roofs: Vec<Roof>,
}

impl Peaks {
    pub fn of(process: &Process, device: u32) -> Self {
        let mut lines = PUBLISHED.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let keys = lines.next().unwrap_or_default();
        let model = process.device(device).and_then(|device| {
            let name = &process.strings[device.name];
            lines.find(|row| is_model(row, name, device))
        });
        let roof = |(column, key): (usize, &&str)| {
            let property = format!("{ROOF_PROPERTY}{key}");
            let measured = process.property(None, &property);
            let measured = measured.or(process.property(Some(device), &property));
            let positive =
                |text: &str| text.parse().ok().filter(|&peak: &f64| peak.is_finite() && peak > 0.0);
            let (peak, published_for) = match measured.and_then(positive) {
                Some(peak) => (peak, None),
                None => model.as_ref().and_then(|row| {
                    Some(((1000.0 * positive(row[column])?).round(), Some(row[0])))
                })?,
            };
            let roof = Roof::arithmetic(key, peak).unwrap_or(Roof::bandwidth("HBM", peak));
            Some(Roof { published_for, ..roof })
        };
        Self { roofs: keys.iter().enumerate().skip(FIRST_PEAK).filter_map(roof).collect() }
    }

    pub fn memory(&self) -> Option<&Roof> {
        self.roof(MEMORY)
    }

    /// For products of `element`s. A 32-bit one is measured against the unit that it ran on, since
    /// the matrix unit would change its result; a narrower one always against the matrix unit.
    pub fn for_product(&self, element: Element, unit: Option<Unit>) -> Option<&Roof> {
        let keys: &[_] = match (element, unit) {
            (Element::Float8, _) => &["MFMAF8Flops"],
            (Element::Float16, _) => &["MFMAF16Flops"],
            (Element::BFloat16, _) => &["MFMABF16Flops"],
            (Element::Float32, Some(Unit::Vector)) => &["FP32Flops"],
            (Element::Float32, _) => &["MFMAF32Flops", "MFMATF32Flops", "FP32Flops"],
            (Element::Float64, _) => &["MFMAF64Flops", "FP64Flops"],
            (Element::Integer(1), _) => &["MFMAI8Ops"],
            (Element::Integer(_), _) => &[],
        };
        keys.iter().find_map(|key| self.roof(key))
    }

    /// Narrower types are widened to 32 bits for it.
    pub fn for_elementwise(&self, element: Element) -> Option<&Roof> {
        self.roof(if element == Element::Float64 { "FP64Flops" } else { "FP32Flops" })
    }

    pub fn roof(&self, key: &str) -> Option<&Roof> {
        self.roofs.iter().find(|roof| roof.key == key)
    }
}

/// A partition of a GPU has fewer units, and so no published peak. AMD's often have no name.
fn is_model(row: &[&str], name: &str, device: &Device) -> bool {
    let words = || name.split(|letter: char| !letter.is_alphanumeric());
    let is_named = row[0].split(' ').all(|word| words().any(|own| own.eq_ignore_ascii_case(word)));
    let is_nameless = ["", "AMD Radeon Graphics"].contains(&name) && row[0].starts_with("MI");
    let has_units = device.compute_units.map(|units| row[1].parse() == Ok(units));
    let has_memory = device.memory_bytes.zip(row[2].parse::<f64>().ok());
    let has_memory =
        has_memory.map(|(bytes, listed)| (bytes as f64 / 1e9 / listed - 1.0).abs() < 0.1);
    let fits = [has_units, has_memory];
    is_named && !name.contains("MIG") && !fits.contains(&Some(false))
        || is_nameless && fits == [Some(true); 2]
}
