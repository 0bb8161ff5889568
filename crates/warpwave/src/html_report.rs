//! The `--html` argument of `report` and `diff`.

use std::io::Write;
use std::path::PathBuf;

use analysis::hotspots;
use analysis::operators::{OperatorFilter, Tree};
use analysis::summary::Summary;
use analysis::tracks::Tracks;
use capture::{Attribution, Capture};
use formats::{At, OutputFile, Outputs};

use crate::output::say;

#[derive(clap::Args)]
pub struct HtmlReport {
    /// Also write an interactive report, as one file that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace an earlier page of that name
    #[arg(long, requires = "html")]
    force: bool,
}

pub struct PageFile(OutputFile);

impl HtmlReport {
    /// Comes before the reading, so that a bad path is refused at once.
    pub fn create(&self, inputs: &[PathBuf]) -> anyhow::Result<Option<PageFile>> {
        let outputs = Outputs::apart_from(inputs).forced_by("--force", self.force);
        let file = self.html.as_ref().map(|path| outputs.view(path));
        Ok(file.transpose()?.map(PageFile))
    }
}

impl PageFile {
    /// Annotated source needs the instructions of PC samples decoded.
    pub fn prepare(&self, capture: &mut Capture) {
        crate::output::print_notes(&hotspots::decode_instructions(&mut capture.processes));
    }

    pub fn write(
        self,
        title: &str,
        capture: &Capture,
        summary: &Summary,
        comparison: Option<report::Comparison>,
    ) -> anyhow::Result<()> {
        let (mut file, tracks) = (self.0, Tracks::new(capture, summary.job.as_ref())?);
        let has_operators =
            capture.processes.iter().any(|process| process.count::<Attribution>() > 0);
        let operators = if has_operators {
            Tree::new(capture, &OperatorFilter::default())?
        } else {
            Tree::default()
        };
        let hot_kernels = hotspots::hot_kernels(capture);
        let page = report::Page {
            title,
            summary,
            tracks: &tracks,
            operators: &operators,
            hot_kernels: &hot_kernels,
            comparison,
        };
        let path = file.path().to_owned();
        file.write_all(page.html()?.as_bytes()).at(&path)?;
        file.finish()?;
        say(&format!("wrote {}", path.display()));
        Ok(())
    }
}
