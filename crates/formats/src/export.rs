//! The one way to each writer, for `export` and the front ends alike.

use std::ffi::OsStr;
use std::io::Write;

use capture::{Process, Progress};
use serde_json::{Map, Value};

use crate::rocprofv3::{Style, View, csv, json, rocpd, statistics};
use crate::{At, OutputFile, OutputFolder, Result, otf2, perfetto};

/// Its methods take [`prepare`](crate::rocprofv3::prepare)d processes.
pub struct Export<'a> {
    pub style: Style,
    /// In Perfetto, a track for each hardware queue instead of each stream.
    pub group_by_queue: bool,
    /// Add rocprofv3's statistics to CSV and JSON.
    pub statistics: bool,
    /// The options of the run, for the JSON.
    pub config: Map<String, Value>,
    pub progress: &'a dyn Progress,
}

impl<'a> Export<'a> {
    pub fn new(progress: &'a dyn Progress) -> Self {
        let (style, config) = Default::default();
        Self { style, group_by_queue: false, statistics: false, config, progress }
    }

    /// A set of files for each process, whose names start with its prefix.
    pub fn csv(&self, sets: &[(String, &Process)], output: &OutputFolder) -> Result<()> {
        let folder = output.path();
        self.progress.begin("Writing CSV", sets.len() as u64);
        for (prefix, process) in sets {
            let view = View::new(process, self.style)?;
            csv::write(&view, output.staged_path(), prefix).at(folder)?;
            if self.statistics {
                let domains = statistics::of(std::slice::from_ref(&view));
                csv::write_statistics(&domains, output.staged_path(), prefix).at(folder)?;
            }
            view.finish()?;
            self.progress.advance(1);
        }
        Ok(())
    }

    /// One set for all processes, in the layout of `rocpd convert`.
    pub fn joined_csv(
        &self,
        processes: &[Process],
        output: &OutputFolder,
        prefix: &str,
    ) -> Result<()> {
        self.with_views(processes, |views| {
            csv::write_converted(views, output.staged_path(), prefix).at(output.path())
        })
    }

    pub fn json(&self, processes: &[Process], mut output: OutputFile) -> Result<()> {
        let extras = json::Extras { config: &self.config, statistics: self.statistics };
        self.with_views(processes, |views| {
            json::write(views, &extras, &mut output).at(output.path())
        })?;
        output.finish()
    }

    pub fn rocpd(&self, processes: &[Process], output: OutputFile) -> Result<()> {
        self.with_views(processes, |views| {
            rocpd::write(views, output.staged_path()).at(output.path())
        })?;
        output.finish()
    }

    /// `processes` need only have their launches prepared.
    pub fn perfetto(&self, processes: &mut [Process], mut output: OutputFile) -> Result<()> {
        let layout = perfetto::Layout {
            agent_index: self.style.agent_index,
            group_by_queue: self.group_by_queue,
        };
        let write = |processes: &[Process]| {
            perfetto::write(processes, &mut output, &layout, self.progress)?;
            output.flush()
        };
        match self.with_shown_names(processes, write).map_err(|error| error.downcast()) {
            Ok(()) => output.finish(),
            Err(Ok::<capture::Error, _>(of_input)) => Err(of_input.into()),
            Err(Err(of_output)) => Err(of_output).at(output.path()),
        }
    }

    /// `anchor` ends in `.otf2`. A `.def` file and a folder of the same name go beside it.
    pub fn otf2(
        &self,
        processes: &mut [Process],
        output: &OutputFolder,
        anchor: &OsStr,
    ) -> Result<()> {
        let staged = output.staged_path().join(anchor);
        let write = |processes: &[Process]| otf2::write(processes, &staged, self.style.agent_index);
        self.with_shown_names(processes, write)
    }

    fn with_views(
        &self,
        processes: &[Process],
        write: impl FnOnce(&[View]) -> Result<()>,
    ) -> Result<()> {
        let views = processes.iter().map(|process| Ok(View::new(process, self.style)?));
        let views = views.collect::<Result<Vec<_>>>()?;
        write(&views)?;
        Ok(views.into_iter().try_for_each(View::finish)?)
    }

    /// Timelines have one name for a kernel, so the style's name stands in while they are written.
    fn with_shown_names<T>(
        &self,
        processes: &mut [Process],
        write: impl FnOnce(&[Process]) -> T,
    ) -> T {
        let originals: Vec<_> =
            processes.iter().map(|process| process.tables.launches.clone()).collect();
        for (process, launches) in processes.iter_mut().zip(&originals) {
            for (position, launch) in launches.iter().enumerate() {
                let name = self.style.kernel_name(process, launch).to_owned();
                process.tables.launches[position].name = process.strings.intern(&name);
            }
        }
        let outcome = write(processes);
        for (process, launches) in processes.iter_mut().zip(originals) {
            process.tables.launches = launches;
        }
        outcome
    }
}
