//! From a row of any file of a set to the rows of a process.

use capture::storage::Overflow;
use capture::{
    Allocation, Cause, Direction, Kernel, Launch, MemoryCopy, Memset, PcSample, Process,
    SamplingMethod, Severity, Text,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::agent_labels::AgentLabels;
use super::columns::Columns;
use super::{Content, formula};
use crate::Result;
use crate::rocprofv3::agent_facts::Facts;
use crate::rocprofv3::import::{self, Import, Span};
use crate::rocprofv3::sampling::{self, STALL_PREFIX, TYPE_PREFIX};
use crate::sheet::{Column, Row};

pub struct SetProcess {
    pub import: Import,
    pub has_untimed_kernels: bool,
    /// `None` if counters or samples will look the kernels up.
    overflow: Option<Overflow>,
    agents: AgentLabels,
    dispatches: FxHashSet<u32>,
    /// When the pass began that each dispatch's last counter is of.
    pass_starts: FxHashMap<u32, u64>,
    has_unnumbered_kernels: bool,
    /// The name and symbol for each spelling in the file.
    names: FxHashMap<Box<[u8]>, (Text, Text)>,
}

impl SetProcess {
    pub fn new(agents: &[Facts], is_trace_only: bool) -> Self {
        let mut import = Import::new("rocprofv3");
        Self {
            agents: AgentLabels::new(agents, &mut import),
            import,
            has_untimed_kernels: false,
            overflow: is_trace_only.then(Overflow::default),
            dispatches: FxHashSet::default(),
            pass_starts: FxHashMap::default(),
            has_unnumbered_kernels: false,
            names: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, content: Content, row: &Row, at: &Columns) -> Result<()> {
        check_is_record(row, at)?;
        self.overflow.iter_mut().for_each(|overflow| overflow.relieve(&mut self.import.process));
        match content {
            Content::Calls => self.add_call(row, at),
            Content::Kernels => self.add_kernel(row, at, span(row, at)?),
            Content::Counters => self.add_counter(row, at),
            Content::Copies => self.add_copy(row, at),
            Content::Memsets => self.add_memset(row, at),
            Content::Allocations | Content::Scratch => self.add_allocation(content, row, at),
            Content::PcSamples => self.add_sample(row, at),
            Content::Losses => self.add_loss(row, at),
            Content::Agents | Content::Statistics | Content::ConsoleText => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Process> {
        self.overflow.map_or(Ok(()), |overflow| overflow.finish(&mut self.import.process))?;
        if self.has_unnumbered_kernels {
            self.import.process.number_dispatches();
        }
        Ok(self.import.finish())
    }

    fn add_call(&mut self, row: &Row, at: &Columns) -> Result<()> {
        let name =
            self.import.process.strings.intern_bytes(formula::unguard(row.bytes(at.function)));
        self.import.add_span(row.word(at.domain), "", name, span(row, at)?);
        Ok(())
    }

    fn add_kernel(&mut self, row: &Row, at: &Columns, span: Span) -> Result<()> {
        let (name, symbol) = self.name(formula::unguard(row.bytes(at.kernel_name)));
        let mut launch = Launch {
            name,
            symbol,
            device: self.gpu(row, at.agent.or(at.gpu))?,
            stream: row.integer(at.stream)?,
            queue: row.integer(at.queue)?,
            thread_id: row.integer(at.thread)?,
            registers: row.integer(at.vgprs)?,
            accumulator_registers: row.integer(at.accumulators)?,
            scalar_registers: row.integer(at.sgprs)?,
            shared_bytes: row.integer(at.lds)?,
            scratch_bytes: row.integer(at.scratch)?,
            kernel_id: row.integer(at.kernel_id)?,
            ..Launch::default()
        };
        // The counter file has only the products, which then stand for x.
        if let Some(x) = row.integer(at.block_x)? {
            let [y, z] = [row.integer(at.block_y)?, row.integer(at.block_z)?];
            launch.set_block([x, y.unwrap_or(1), z.unwrap_or(1)]);
        }
        if let Some(x) = row.integer(at.grid_x)? {
            let [y, z] = [row.integer(at.grid_y)?, row.integer(at.grid_z)?];
            launch.set_grid_threads([x, y.unwrap_or(1), z.unwrap_or(1)]);
        }
        let dispatch_id = row.integer(at.dispatch)?;
        self.has_unnumbered_kernels |= dispatch_id.is_none();
        let Span { start_ns, end_ns, correlation_id, .. } = span;
        let launch_id = self.import.process.intern_launch(launch);
        let dispatch_id = dispatch_id.unwrap_or(0);
        let kernel = Kernel { start_ns, end_ns, correlation_id, dispatch_id, launch_id };
        self.import.process.tables.kernels.push(kernel);
        Ok(())
    }

    /// Every row repeats its kernel, which is added unless the kernel file had it.
    fn add_counter(&mut self, row: &Row, at: &Columns) -> Result<()> {
        if self.dispatches.is_empty() {
            if std::mem::take(&mut self.has_unnumbered_kernels) {
                self.import.process.number_dispatches();
            }
            let kernels = &self.import.process.tables.kernels;
            self.dispatches = kernels.iter().map(|kernel| kernel.dispatch_id).collect();
        }
        let dispatch_id = row.need(at.dispatch, Row::integer)?;
        if self.dispatches.insert(dispatch_id) {
            self.has_untimed_kernels |= at.start.is_none();
            let span = if at.start.is_some() { span(row, at)? } else { untimed(row, at)? };
            self.add_kernel(row, at, span)?;
        }
        if let Some(start) = row.timestamp(at.start)?
            && self.pass_starts.insert(dispatch_id, start).is_some_and(|earlier| earlier != start)
        {
            self.import.replays.begin_another_pass(dispatch_id);
        }
        let name = self.import.process.strings.intern(row.word(at.counter_name));
        match row.real(at.counter_value)?.filter(|value| value.is_finite()) {
            Some(value) => self.import.add_counter(dispatch_id, name, value),
            None => {
                let message = "Some counter values are empty or not finite, and are left out.";
                self.import.process.add_loss(
                    Cause::MissingValues,
                    Severity::Note,
                    Some(1),
                    message,
                );
            }
        }
        Ok(())
    }

    fn add_copy(&mut self, row: &Row, at: &Columns) -> Result<()> {
        let Span { start_ns, end_ns, correlation_id, .. } = span(row, at)?;
        let direction = import::direction(row.word(at.direction));
        let mut end = |column, host: Direction| match direction {
            Direction::Unknown => Ok(self.agents.device(row.word(column), &mut self.import)),
            _ if direction == host || direction == Direction::HostToHost => Ok(None),
            _ => self.gpu(row, column).map(Some),
        };
        let copy = MemoryCopy {
            source_device: end(at.source_agent, Direction::HostToDevice)?,
            destination_device: end(at.destination_agent, Direction::DeviceToHost)?,
            bytes: row.integer(at.bytes)?,
            stream: row.integer(at.stream)?,
            ..MemoryCopy::default()
        };
        self.import.add_copy(MemoryCopy { direction, start_ns, end_ns, correlation_id, ..copy });
        Ok(())
    }

    fn add_memset(&mut self, row: &Row, at: &Columns) -> Result<()> {
        let Span { start_ns, end_ns, correlation_id, .. } = span(row, at)?;
        let memset = Memset {
            bytes: row.integer(at.bytes)?.filter(|&bytes| bytes > 0),
            device: self.agents.device(row.word(at.agent), &mut self.import),
            stream: row.integer(at.stream)?,
            ..Memset::default()
        };
        self.import.process.tables.memsets.push(Memset {
            start_ns,
            end_ns,
            correlation_id,
            ..memset
        });
        Ok(())
    }

    fn add_allocation(&mut self, content: Content, row: &Row, at: &Columns) -> Result<()> {
        let Span { start_ns, end_ns, correlation_id, .. } = span(row, at)?;
        let operation = row.word(at.operation);
        let device = match content {
            Content::Scratch => Some(self.gpu(row, at.agent)?),
            // `rocpd convert` lists scratch memory in both files.
            _ if operation.starts_with("SCRATCH") && at.guid.is_some() => return Ok(()),
            _ => self.agents.device(row.word(at.agent), &mut self.import),
        };
        let allocation = Allocation {
            bytes: row.integer(at.bytes)?,
            address: row.integer(at.address)?,
            queue: row.integer(at.queue)?,
            thread_id: row.integer(at.thread)?,
            flags: row.integer(at.flags)?,
            ..Allocation::default()
        };
        let allocation = Allocation { start_ns, end_ns, correlation_id, device, ..allocation };
        self.import.add_allocation(operation, allocation);
        Ok(())
    }

    fn add_sample(&mut self, row: &Row, at: &Columns) -> Result<()> {
        let strings = &mut self.import.process.strings;
        let instruction =
            sampling::instruction(row.word(at.instruction), row.word(at.comment), strings);
        let sample = PcSample {
            samples: 1,
            method: at.issued.map_or(SamplingMethod::HostTrap, |_| SamplingMethod::Stochastic),
            dispatch_id: row.integer(at.dispatch)?.filter(|&id| id > 0),
            correlation_id: row.integer(at.correlation)?.unwrap_or(0),
            timestamp_ns: row.timestamp(at.timestamp)?.filter(|&time| time > 0),
            issued: row.integer::<u8>(at.issued)?.map(|issued| issued != 0),
            stall_reason: sampling::without_prefix(
                row.word(at.stall_reason),
                STALL_PREFIX,
                strings,
            ),
            instruction_type: sampling::without_prefix(
                row.word(at.instruction_type),
                TYPE_PREFIX,
                strings,
            ),
            execution_mask: row.integer(at.execution_mask)?.filter(|&mask| mask > 0),
            wave_count: row.integer(at.wave_count)?.filter(|&count| count > 0),
            instruction_id: self.import.instruction_id(instruction),
            ..PcSample::default()
        };
        self.import.process.tables.pc_samples.push(sample);
        Ok(())
    }

    fn add_loss(&mut self, row: &Row, at: &Columns) -> Result<()> {
        let severity = Severity::from_label(row.word(at.severity)).unwrap_or_default();
        let (cause, message) = (row.word(at.loss_cause), row.word(at.message));
        self.import.process.add_stored_loss(cause, severity, row.integer(at.count)?, message);
        Ok(())
    }

    fn gpu(&mut self, row: &Row, column: Option<Column>) -> Result<u32> {
        let fix = "Check that the agent column holds values such as `Agent 2`.";
        let device = self.agents.gpu(row.word(column), &mut self.import);
        device.ok_or_else(|| row.error("it names more than 1024 agents", fix))
    }

    /// `rocprofv3 -M` writes symbols in place of names.
    fn name(&mut self, cell: &[u8]) -> (Text, Text) {
        if let Some(&known) = self.names.get(cell) {
            return known;
        }
        let text = String::from_utf8_lossy(cell);
        let symbol = if text.starts_with("_Z") || text.ends_with(".kd") { &text } else { "" };
        let name = self.import.kernel_name(&text, symbol);
        let both = (name, self.import.process.strings.intern(symbol));
        self.names.insert(cell.into(), both);
        both
    }
}

/// A row of totals that a spreadsheet added would else pass for a very long record.
fn check_is_record(row: &Row, at: &Columns) -> Result<()> {
    let is_unnamed_call = at.domain.is_some() && row.bytes(at.function).is_empty();
    let kind = row.word(at.kind.or(at.domain));
    if (at.kind.is_some() || is_unnamed_call) && !kind.contains('_') {
        let cause = format!("{kind:.40?} is not a kind of record");
        return Err(row.error(cause, "Remove rows that were added later, such as totals."));
    }
    Ok(())
}

fn span(row: &Row, at: &Columns) -> Result<Span> {
    let (start_ns, end_ns) =
        (row.need(at.start, Row::timestamp)?, row.need(at.end, Row::timestamp)?);
    Ok(Span { start_ns, end_ns, ..untimed(row, at)? })
}

fn untimed(row: &Row, at: &Columns) -> Result<Span> {
    let thread_id = row.integer(at.thread)?.unwrap_or(0);
    let correlation_id = row.integer(at.correlation)?.unwrap_or(0);
    Ok(Span { start_ns: 0, end_ns: 0, thread_id, correlation_id })
}
