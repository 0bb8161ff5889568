//! `rocpd query`: `warpwave query`, over rocpd's views instead of a capture's tables.

use std::fs::File;
use std::path::{Path, PathBuf};

use analysis::Table;
use anyhow::Context;
use cli::rows::answer;
use formats::rocprofv3::rocpd::Views;

use super::tables::Format;
use super::window::Window;
use super::{Files, announce};

const SCRIPT_LIMIT_MIB: u64 = 64;

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    files: Files,
    /// One SQLite query
    #[arg(long, value_name = "SQL")]
    query: String,
    /// A file of statements to run first, on a copy of the input
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// All but console write PREFIX.FORMAT
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    window: Window,
}

impl Query {
    pub fn run(self) -> anyhow::Result<()> {
        let (databases, _converted) = self.files.databases()?;
        let changes_rows = self.window.is_set() || self.script.is_some();
        let views = match &databases[..] {
            [only] if !changes_rows => Views::read_only(only)?,
            _ => Views::of_copies(&databases)?,
        };
        if self.window.is_set() {
            let range = self.window.range(&formats::open_all(&databases, &Default::default())?)?;
            views.crop(range, self.window.keeps_only_whole_records())?;
        }
        if let Some(path) = &self.script {
            run_script(&views, path).with_context(|| format!("cannot run {}", path.display()))?;
        }
        let database = views.into_database();
        let mut query = database.prepare(&self.query).context("the query failed")?;
        let (columns, rows) = answer(&mut query).context("the query failed")?;
        let rows = rows.collect::<Result<_, _>>().context("the query failed")?;
        let table = Table { rows, ..Table::new(columns) };

        let Some(ending) = self.format.ending() else { return self.format.print(&table) };
        let output = self.files.output("out", ending)?;
        self.format.write(&table, output.file(ending)?)?;
        announce(output)
    }
}

fn run_script(views: &Views, path: &Path) -> anyhow::Result<()> {
    let script = capture::read_whole_text(File::open(path)?, SCRIPT_LIMIT_MIB)?;
    Ok(views.execute(&script)?)
}
