//! A workload's operator trace: `ml_api_trace_PASS_marker_api_trace.csv` names each call, and
//! `ml_api_trace_PASS_counter_collection.csv` ties dispatches to calls.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use capture::{
    Attribution, NoProgress, Operator, OperatorCall, OperatorId, OperatorKind, Process, Text,
};
use rustc_hash::FxHashMap;

use super::files::{Files, plain_name};
use super::flat_markers;
use crate::sheet::{Row, Sheet};
use crate::{Error, Result, Source};

pub(super) const PREFIX: &str = "ml_api_trace_";
const PREFIXES: [&str; 2] = [PREFIX, "torch_trace_"];
pub(super) const MARKERS: &str = "_marker_api_trace.csv";
pub(super) const DISPATCHES: &str = "_counter_collection.csv";

/// The recording's GUID, and the correlation id.
pub(super) type MarkerId = (Box<str>, u64);

/// Attributes the kernels of `process`. Every pass repeats the program, so the first stands for all.
/// Ids change when passes are joined, so a dispatch is known as the nth launch of its kernel.
pub(super) fn read(files: &Files, process: &mut Process) -> Result<()> {
    let mut launches = FxHashMap::<Text, VecDeque<u32>>::default();
    let pairs = first_pass(files)?;
    for kernel in process.tables.kernels.iter().filter(|_| !pairs.is_empty()) {
        launches.entry(process.launch(kernel).name).or_default().push_back(kernel.dispatch_id);
    }
    let mut paths = Paths::default();
    for (markers, dispatches) in &pairs {
        let markers = read_markers(&Source::open(markers)?, &mut paths, process)?;
        for (kernel, marker) in read_dispatches(&Source::open(dispatches)?, process)? {
            let dispatch_id = launches.get_mut(&kernel).and_then(VecDeque::pop_front);
            let marker = marker.and_then(|id| markers.get(&id)).filter(|_| dispatch_id.is_some());
            let attribution = marker.map(|&marker| Attribution { dispatch_id, ..marker });
            process.tables.attributions.extend(attribution);
        }
    }
    match pairs.first() {
        Some((markers, _)) if process.tables.attributions.is_empty() => {
            let cause = "no marker has the correlation id and GUID of a dispatch";
            Err(Error::invalid(markers, cause, "Use the files of one profile."))
        }
        _ => Ok(()),
    }
}

/// The CSV backend makes a folder for each pass, with a pair of files for each process.
fn first_pass(files: &Files) -> Result<Vec<(PathBuf, PathBuf)>> {
    if let Some(markers) = marker_files(files).first() {
        return Ok(vec![pair(files, markers)?]);
    }
    for folder in files.named(|_| true).into_iter().filter(|path| path.is_dir()) {
        let files = Files::of(folder)?;
        let markers = marker_files(&files);
        if !markers.is_empty() {
            return markers.into_iter().map(|markers| pair(&files, markers)).collect();
        }
    }
    Ok(Vec::new())
}

fn marker_files(files: &Files) -> Vec<&Path> {
    files.named(|name| name.ends_with(MARKERS) && PREFIXES.iter().any(|at| name.starts_with(at)))
}

fn pair(files: &Files, markers: &Path) -> Result<(PathBuf, PathBuf)> {
    let name = plain_name(markers).unwrap_or_default().replace(MARKERS, DISPATCHES);
    let missing = || Error::invalid(markers, format!("{name} is not beside it"), "Copy that too.");
    Ok((markers.into(), files.find(&name).ok_or_else(missing)?.into()))
}

/// The kernel and the marker of each dispatch, in order.
fn read_dispatches(
    source: &Source,
    process: &mut Process,
) -> Result<impl Iterator<Item = (Text, Option<MarkerId>)> + use<>> {
    let required = ["Correlation_Id", "Dispatch_ID", "Kernel_Name"];
    let mut sheet = Sheet::open(source, &required, &NoProgress)?;
    let [correlation, dispatch, kernel] = required.map(|name| sheet.header().column(name));
    let guid = sheet.header().column("GUID");
    let mut dispatches = BTreeMap::new();
    while let Some(row) = sheet.next_row()? {
        let correlation_id = row.integer(correlation)?;
        // A dispatch has a row for each counter.
        dispatches.entry(row.need(dispatch, Row::integer::<u64>)?).or_insert_with(|| {
            let marker = correlation_id.map(|id| (row.word(guid).into(), id));
            (process.strings.intern_bytes(row.bytes(kernel)), marker)
        });
    }
    sheet.note_losses(process);
    Ok(dispatches.into_values())
}

fn read_markers(
    source: &Source,
    paths: &mut Paths,
    process: &mut Process,
) -> Result<FxHashMap<MarkerId, Attribution>> {
    let mut sheet = Sheet::open(source, &["Function", "Correlation_Id"], &NoProgress)?;
    let column = |name| sheet.header().column(name);
    let [function, guid, correlation, backend] =
        ["Function", "GUID", "Correlation_Id", "Backend"].map(column);
    let [thread, start, end] = ["Thread_Id", "Start_Timestamp", "End_Timestamp"].map(column);
    let (mut markers, mut flat) = (FxHashMap::default(), Vec::new());
    while let Some(row) = sheet.next_row()? {
        let call = OperatorCall {
            thread_id: row.integer(thread)?.unwrap_or_default(),
            start_ns: row.timestamp(start)?.unwrap_or_default(),
            end_ns: row.timestamp(end)?.unwrap_or_default(),
            ..OperatorCall::default()
        };
        let is_triton = row.word(backend).eq_ignore_ascii_case("triton");
        let kind = if is_triton { OperatorKind::Triton } else { OperatorKind::Operator };
        let id: MarkerId = (row.word(guid).into(), row.need(correlation, Row::integer)?);
        match row.word(function) {
            function
                if !flat_markers::has_fields(function)
                    && (is_triton || function.contains(":#")) =>
            {
                markers.insert(id, paths.add(process, function, kind, call));
            }
            function => flat.push((id, function.to_owned(), call)),
        }
    }
    if flat.iter().any(|(_, function, _)| flat_markers::has_fields(function)) {
        markers.extend(flat_markers::nest(flat, &mut paths.operators, process));
    } else {
        for (id, function, call) in flat {
            markers.insert(id, paths.add(process, &function, OperatorKind::Operator, call));
        }
    }
    sheet.note_losses(process);
    Ok(markers)
}

#[derive(Default)]
pub(super) struct Operators(FxHashMap<Operator, OperatorId>);

impl Operators {
    pub fn id(&mut self, operator: Operator, process: &mut Process) -> OperatorId {
        *self.0.entry(operator).or_insert_with(|| {
            process.tables.operators.push(operator);
            OperatorId::from_index(process.tables.operators.len() - 1)
        })
    }
}

pub(super) fn unescape(name: &str) -> String {
    name.replace("%2F", "/").replace("%25", "%")
}

#[derive(Default)]
struct Paths {
    operators: Operators,
    /// By the enclosing call, the operator and the context entry.
    calls: FxHashMap<(Option<u64>, Text, String), u64>,
}

impl Paths {
    /// `function` is `op1/op2:#n@file:line/#n@file:line`, with one context entry for each level.
    /// `kind` is that of the last level.
    fn add(
        &mut self,
        process: &mut Process,
        function: &str,
        kind: OperatorKind,
        call: OperatorCall,
    ) -> Attribution {
        let (path, context) = function.split_once(":#").unwrap_or((function, ""));
        let mut entries = context.split("/#").filter(|entry| !entry.is_empty());
        let (mut parent_id, mut parent_call_id) = (None, None);
        let mut names = path.split('/').peekable();
        while let Some(name) = names.next() {
            let name = process.strings.intern(&unescape(name));
            let kind = if names.peek().is_none() { kind } else { OperatorKind::Operator };
            let entry = entries.next();
            // Inner entries are often placeholders, such as `aten.nested:0`.
            let place = entry.filter(|_| parent_id.is_none()).and_then(location);
            let (file, line) = place.unwrap_or_default();
            let file = process.strings.intern(file);
            let operator = Operator { parent_id, name, kind, file, line, ..Operator::default() };
            let operator_id = self.operators.id(operator, process);
            parent_id = Some(operator_id);
            // Without a number, the level was not running.
            if let Some(entry) = entry.filter(|entry| !entry.starts_with('@')) {
                let calls = &mut process.tables.operator_calls;
                let key = (parent_call_id, name, entry.to_owned());
                parent_call_id = Some(*self.calls.entry(key).or_insert_with(|| {
                    let id = calls.len() as u64;
                    calls.push(OperatorCall { operator_id, id, parent_call_id, ..call });
                    id
                }));
            }
        }
        let operator_id = parent_id.unwrap_or_default();
        Attribution { operator_id, call_id: parent_call_id, ..Attribution::default() }
    }
}

/// Of an entry such as `10@main.py:60`.
fn location(entry: &str) -> Option<(&str, u32)> {
    let (file, line) = entry.split_once('@')?.1.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}
