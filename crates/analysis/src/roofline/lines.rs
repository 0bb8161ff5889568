//! The roofs of one data type, as segments to draw.

use super::{Roof, RoofKind, Roofline};

const LOWEST_INTENSITY: f64 = 0.01;
/// Where the lines end if no kernel is plotted.
const USUAL_END: f64 = 1000.0;
const ROOM_AFTER_LAST_POINT: f64 = 1.2;

/// Intensities and performances, from the left end to the right.
#[derive(Clone, Debug, PartialEq)]
pub struct Line<'a> {
    pub roof: &'a Roof,
    pub x: [f64; 2],
    pub y: [f64; 2],
}

impl Roofline {
    pub fn data_types(&self) -> impl Iterator<Item = &str> {
        let types = self.roofs.iter().map(|roof| roof.data_type.as_str());
        types.filter(|name| !name.is_empty()).collect::<indexmap::IndexSet<_>>().into_iter()
    }

    /// A bandwidth rises to the higher arithmetic roof, and an arithmetic roof starts where the
    /// outermost memory level meets it.
    pub fn lines(&self, data_type: &str) -> Vec<Line<'_>> {
        let flat = self.roofs.iter().filter(|roof| roof.data_type.eq_ignore_ascii_case(data_type));
        let sloped = self.roofs.iter().filter(|roof| roof.kind == RoofKind::Bandwidth);
        let Some(highest) = flat.clone().map(|roof| roof.peak).reduce(f64::max) else {
            return Vec::new();
        };
        let (outermost, end) = (sloped.clone().next(), self.right_end());
        let flat = flat.map(|roof| {
            let start = outermost.map_or(LOWEST_INTENSITY, |memory| roof.peak / memory.peak);
            Line { roof, x: [start.min(end), end], y: [roof.peak; 2] }
        });
        let sloped = sloped.map(|roof| Line {
            roof,
            x: [LOWEST_INTENSITY, highest / roof.peak],
            y: [LOWEST_INTENSITY * roof.peak, highest],
        });
        sloped.chain(flat).collect()
    }

    fn right_end(&self) -> f64 {
        let plotted = self.kernels.iter().filter(|kernel| kernel.is_plotted());
        let intensities =
            plotted.flat_map(|kernel| &kernel.points).filter_map(|point| point.intensity.get());
        intensities.reduce(f64::max).map_or(USUAL_END, |last| ROOM_AFTER_LAST_POINT * last)
    }
}
