//! From the files of a set to its processes.

use std::path::Path;

use capture::{Capture, Cause, NoProgress, Process, Progress, Severity};
use indexmap::IndexMap;

use super::columns::Columns;
use super::tables::SetProcess;
use super::{Content, Csv};
use crate::rocprofv3::agent_facts::Facts;
use crate::sheet::{Row, Sheet};
use crate::{Error, FileFormat, Options, Result, Source};

pub fn set(sources: &[Source], options: &Options) -> Result<Capture> {
    let mut files: Vec<_> =
        sources.iter().filter_map(|source| Some((Content::of(source)?, source))).collect();
    files.sort_by_key(|&(content, _)| content);
    let is_measured =
        |file: &(Content, _)| matches!(file.0, Content::Counters | Content::PcSamples);
    let mut set = Set { is_trace_only: !files.iter().any(is_measured), ..Set::default() };
    if files.first().is_some_and(|&(content, _)| content != Content::Agents)
        && let Some(agents) = agent_file_beside(&sources[0])
    {
        set.read_agents(&agents, &NoProgress)?;
    }
    for &(content, source) in &files {
        match content {
            Content::Agents => set.read_agents(source, options.progress)?,
            Content::Statistics | Content::ConsoleText => {}
            _ => set.read_records(content, source, options.progress)?,
        }
    }
    if set.processes.is_empty() {
        let (content, source) = files.last().copied().unwrap_or((Content::Calls, &sources[0]));
        return Err(no_records(content, source.path()));
    }
    let processes = set.processes.into_values().map(|process| finish(process, &sources[0]));
    Ok(Capture { processes: processes.collect::<Result<_>>()? })
}

fn no_records(content: Content, path: &Path) -> Error {
    let cause = match content {
        Content::Agents => "it only lists agents, and holds no records",
        Content::Statistics => "it holds only statistics, and no records",
        Content::ConsoleText => "it holds only console text, and no records",
        _ => "it has a header but no records",
    };
    Error::no_records(path, cause, "Give a trace of the same run, such as its kernel_trace.csv.")
}

/// A file that is given alone still needs its set's agents.
fn agent_file_beside(source: &Source) -> Option<Source> {
    let path = source.plain_path();
    let prefix = Csv.run_name(source).file_name()?.to_str()?.strip_suffix('*')?.len();
    let prefix = path.file_name()?.to_str()?.get(..prefix)?;
    let names = ["csv", "csv.gz"].map(|ending| format!("{prefix}agent_info.{ending}"));
    let found = names.into_iter().find_map(|name| Source::open(&path.with_file_name(name)).ok());
    found.filter(|source| Content::of(source) == Some(Content::Agents))
}

fn finish(process: SetProcess, source: &Source) -> Result<Process> {
    let mut process = process.finish()?;
    // The kernel file has no process id, but the default prefix is one, and so is the main thread's.
    let name = source.path().file_name().unwrap_or_default().to_string_lossy();
    let prefix = name.split('_').next().and_then(|prefix| prefix.parse().ok());
    let mut threads = process.tables.launches.iter().filter_map(|launch| launch.thread_id);
    if process.info.pid == 0 {
        process.info.pid = threads.find(|&thread| Some(thread) == prefix).unwrap_or(0);
    }
    Ok(process)
}

/// Most sets are of one process. Those from `rocpd convert` tell theirs apart by a guid, and files
/// that were joined by the process id.
#[derive(Default)]
struct Set {
    is_trace_only: bool,
    agents: Vec<Facts>,
    processes: IndexMap<Box<str>, SetProcess>,
}

impl Set {
    fn read_agents(&mut self, source: &Source, progress: &dyn Progress) -> Result<()> {
        let mut sheet = Sheet::open(source, Content::Agents.required(), progress)?;
        let header = sheet.header().clone();
        while let Some(row) = sheet.next_row()? {
            let fact =
                |(column, name): (_, &str)| (name.to_ascii_lowercase(), row.word(column).into());
            let facts = header.columns().map(fact).collect();
            if !self.agents.contains(&facts) {
                self.agents.push(facts);
            }
        }
        Ok(())
    }

    fn read_records(
        &mut self,
        content: Content,
        source: &Source,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut sheet = Sheet::open_with_text(
            source,
            content.required(),
            &["Function", "Kernel_Name"],
            progress,
        )?;
        let columns = Columns::of(sheet.header());
        let mut cut = false;
        while let Some(row) = sheet.next_row()? {
            // A cut inside the last timestamp leaves a row that has all its cells.
            cut = row.is_last() && row.word(columns.end).len() < row.word(columns.start).len();
            if !cut {
                self.process_of(&row, &columns)?.add(content, &row, &columns)?;
            }
        }
        if let Some((_, first)) = self.processes.first_mut() {
            let process = &mut first.import.process;
            sheet.note_losses(process);
            if cut {
                source.note_cut(process);
            }
            if content == Content::Counters && columns.start.is_none() && first.has_untimed_kernels
            {
                let message = "This version's counter file has no timestamps, so its kernels show \
                               no time. Record with --kernel-trace too, and give the folder.";
                process.add_loss(Cause::NoTimestamps, Severity::Doubtful, None, message);
            }
        }
        Ok(())
    }

    fn process_of(&mut self, row: &Row, columns: &Columns) -> Result<&mut SetProcess> {
        let guid = row.word(columns.guid);
        let key = row.word(columns.guid.or(columns.process));
        let only_unnamed = self.processes.len() == 1 && self.processes.contains_key("");
        let at = match self.processes.get_index_of(key) {
            Some(at) => at,
            None if key.is_empty() && !self.processes.is_empty() => 0,
            None if only_unnamed => {
                let unnamed = self.processes.pop().map(|(_, process)| (key.into(), process));
                self.processes.extend(unnamed);
                0
            }
            None => {
                let own = |facts: &&Facts| facts.get("guid").is_none_or(|own| own == guid);
                let agents: Vec<Facts> = self.agents.iter().filter(own).cloned().collect();
                self.processes
                    .insert_full(key.into(), SetProcess::new(&agents, self.is_trace_only))
                    .0
            }
        };
        let process = &mut self.processes[at];
        if process.import.process.info.pid == 0 {
            process.import.process.info.pid = row.integer(columns.process)?.unwrap_or(0);
        }
        Ok(process)
    }
}
