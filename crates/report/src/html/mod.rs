//! The report as one HTML file that needs no network.
//!
//! Everything that comes from a capture travels as compressed data, and the scripts in `page/` put
//! it on the screen as text nodes. So no name can become markup.

mod bars;
mod counters;
mod kernel_ids;
mod ranks;
mod sections;

use std::io::Write;

use analysis::Table;
use analysis::diff::Diff;
use analysis::hotspots::HotKernel;
use analysis::operators::Tree;
use analysis::summary::{KERNELS, Position, RANKS, Section, Summary};
use analysis::tracks::Tracks;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use kernel_ids::KernelIds;

macro_rules! page_files {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../../page/", $name))),+) };
}

const TEMPLATE: &str = page_files!("page.html");
const STYLE: &str = page_files!("page.css");
const SCRIPT: &str = page_files!(
    "elements.js",
    "units.js",
    "selection.js",
    "table.js",
    "overview.js",
    "bars.js",
    "timeline-painter.js",
    "timeline.js",
    "flame.js",
    "memory-chart.js",
    "kernel.js",
    "ranks.js",
    "main.js"
);

pub struct Page<'p, 'a> {
    pub title: &'p str,
    pub summary: &'p Summary<'a>,
    pub tracks: &'p Tracks<'a>,
    pub operators: &'p Tree<'a>,
    pub hot_kernels: &'p [HotKernel<'a>],
    pub comparison: Option<Comparison<'p, 'a>>,
}

/// A diff with the page's capture as B, and the tables made of it.
#[derive(Clone, Copy)]
pub struct Comparison<'p, 'a> {
    pub diff: &'p Diff<'a>,
    pub steps: Option<&'p Table>,
    pub times: &'p Table,
    pub metrics: Option<&'p Table>,
}

impl Page<'_, '_> {
    pub fn html(&self) -> std::io::Result<String> {
        let (summary, ids) = (self.summary, KernelIds::new(self.summary));
        let (timeline, bars) = bars::encode(self.tracks, &ids);
        let has_no_view = |section: &&Section| ![KERNELS, RANKS].contains(&section.key);
        let shown = summary.sections.iter().filter(|one| one.position != Position::Nowhere);
        let others = shown.filter(has_no_view).map(|section| (section.title, &section.table));
        let step_diff = self.comparison.and_then(|one| Some(("Change in a step", one.steps?)));
        let others =
            step_diff.into_iter().chain(others).filter(|(_, table)| !table.rows.is_empty());
        let data = json!({
            "title": self.title,
            "overview": sections::overview(summary, &ids, self.tracks),
            "kernels": sections::kernels(summary, self.hot_kernels),
            "kernelTable": sections::table(&summary.kernel_table(), Some),
            "timeline": timeline,
            "roofline": summary.metrics.as_ref().and_then(|all| counters::roofline(all, &ids)),
            "ranks": summary.job.as_ref().map(|job| ranks::ranks(job, &ids)),
            "flame": sections::flame(self.operators, &ids),
            "diff": self.comparison.map(|one| sections::time_diff(one, &ids)),
            "metricDiff": self.comparison.and_then(|one| sections::metric_diff(one, &ids)),
            "tables": others.map(|(title, table)| json!([title, sections::table(table, |_| None)])).collect::<Vec<_>>(),
        });
        let page = TEMPLATE.replace("{{style}}", STYLE).replace("{{script}}", SCRIPT);
        Ok(page
            .replace("{{data}}", &packed(data.to_string().as_bytes())?)
            .replace("{{bars}}", &packed(&bars)?))
    }
}

fn packed(bytes: &[u8]) -> std::io::Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(bytes)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
