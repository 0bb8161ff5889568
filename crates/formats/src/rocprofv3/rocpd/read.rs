//! From one set of tables to its processes. The tables are read, not the views, whose inner joins
//! drop any record with a missing part.

use std::borrow::Cow;

use capture::{
    Allocation, Api, CodeObject, CounterSample, Kernel, Launch, MemoryCopy, Memset, Process, Text,
    Thread,
};
use rusqlite::types::ValueRef;
use rusqlite::{Result, Row};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::rocprofv3::agent_facts;
use crate::rocprofv3::import::{self, Import, Span};
use crate::rocprofv3::provenance::Provenance;
use crate::{At, Database, Source};

/// The first four columns of every query for records, which [`Reader::span`] takes.
const SPAN: &str = "r.start, r.end, r.tid, e.stack_id";
const OF_PROCESS: &str = "r LEFT JOIN rocpd_event@ e ON e.id = r.event_id WHERE r.pid = ?1";

pub fn processes(
    database: &Database,
    suffix: &str,
    source: &Source,
) -> crate::Result<Vec<Process>> {
    let mut ids = Vec::new();
    let all = Tables { database, suffix, process: 0 };
    let listed =
        all.each("SELECT id FROM rocpd_info_process@", |row| row.get(0).map(|id| ids.push(id)));
    listed.at(source.path())?;
    let read = |process| {
        let mut reader = Reader::new(Tables { process, ..all });
        for step in Reader::STEPS {
            // Of a file that is cut off, each table gives the rows before its first missing page.
            step(&mut reader)
                .or_else(|error| if database.was_cut() { Ok(()) } else { Err(error) })?;
        }
        if database.was_cut() {
            source.note_cut(&mut reader.import.process);
        }
        Ok(reader.import.finish())
    };
    ids.into_iter().map(read).collect::<Result<_>>().at(source.path())
}

#[derive(Clone, Copy)]
struct Tables<'a> {
    database: &'a Database,
    suffix: &'a str,
    process: i64,
}

impl Tables<'_> {
    /// In `sql`, `@` stands for the tables' ending and `?1` for the process.
    fn each(self, sql: &str, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.database.prepare(&sql.replace('@', self.suffix))?;
        let parameters = std::iter::repeat_n(self.process, statement.parameter_count());
        let mut rows = statement.query(rusqlite::params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }
}

/// SQLite's integers are signed, so the upper half of the unsigned ones are stored as negative.
fn number<T: TryFrom<u64>>(row: &Row, column: usize) -> Option<T> {
    (row.get_ref(column).ok()?.as_i64().ok()? as u64).try_into().ok()
}

fn text<'a>(row: &'a Row, column: usize) -> Cow<'a, str> {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => String::from_utf8_lossy(bytes),
        _ => Cow::Borrowed(""),
    }
}

fn json(row: &Row, column: usize) -> Value {
    serde_json::from_str(&text(row, column)).unwrap_or_default()
}

fn look_up<T: Copy>(map: &FxHashMap<u64, T>, row: &Row, column: usize) -> Option<T> {
    map.get(&number(row, column)?).copied()
}

struct Reader<'a> {
    tables: Tables<'a>,
    import: Import,
    strings: FxHashMap<u64, String>,
    threads: FxHashMap<u64, u32>,
    devices: FxHashMap<u64, u32>,
    symbols: FxHashMap<u64, Launch>,
    dispatch_of_event: FxHashMap<u64, u32>,
    /// The time of each event that is a sample and has counter values.
    counter_times: FxHashMap<u64, u64>,
}

impl<'a> Reader<'a> {
    const STEPS: [fn(&mut Self) -> Result<()>; 13] = [
        Self::process,
        Self::strings,
        Self::threads,
        Self::agents,
        Self::code_objects,
        Self::symbols,
        Self::kernels,
        Self::regions,
        Self::samples,
        Self::counters,
        Self::copies,
        Self::memsets,
        Self::allocations,
    ];

    fn new(tables: Tables<'a>) -> Self {
        let (strings, threads, devices, symbols, dispatch_of_event, counter_times) =
            Default::default();
        let import = Import::new("rocpd");
        Self {
            tables,
            import,
            strings,
            threads,
            devices,
            symbols,
            dispatch_of_event,
            counter_times,
        }
    }

    fn span(&self, row: &Row) -> Result<Span> {
        Ok(Span {
            start_ns: row.get::<_, i64>(0)? as u64,
            end_ns: row.get::<_, i64>(1)? as u64,
            thread_id: look_up(&self.threads, row, 2).or(number(row, 2)).unwrap_or(0),
            correlation_id: number(row, 3).unwrap_or(0),
        })
    }

    fn string<'s>(strings: &'s FxHashMap<u64, String>, row: &Row, column: usize) -> &'s str {
        number(row, column).and_then(|id| strings.get(&id)).map_or("", String::as_str)
    }

    fn process(&mut self) -> Result<()> {
        let sql = "SELECT p.pid, p.ppid, p.init, p.fini, p.command, n.hostname, p.extdata, p.guid
            FROM rocpd_info_process@ p LEFT JOIN rocpd_info_node@ n ON n.id = p.nid WHERE p.id = ?1";
        self.tables.each(sql, |row| {
            let info = &mut self.import.process.info;
            (info.pid, info.parent_pid) = (number(row, 0).unwrap_or(0), number(row, 1));
            [info.start_ns, info.end_ns] =
                [2, 3].map(|at| number(row, at).filter(|&time| time > 0));
            info.command = text(row, 4).split_whitespace().map(String::from).collect();
            info.host = text(row, 5).into_owned();
            self.import.process.add_property(None, "rocpd_guid", &text(row, 7));
            if let Some(ours) = json(row, 6).get("warpwave")
                && let Ok(provenance) = serde_json::from_value::<Provenance>(ours.clone())
            {
                provenance.restore(&mut self.import.process);
            }
            Ok(())
        })
    }

    fn strings(&mut self) -> Result<()> {
        self.tables.each("SELECT id, string FROM rocpd_string@", |row| {
            self.strings.extend(number(row, 0).map(|id| (id, text(row, 1).into_owned())));
            Ok(())
        })
    }

    fn threads(&mut self) -> Result<()> {
        self.tables.each("SELECT id, tid, name FROM rocpd_info_thread@ WHERE pid = ?1", |row| {
            let id = number(row, 1).unwrap_or(0);
            self.threads.extend(number(row, 0).map(|key| (key, id)));
            let name = self.import.process.strings.intern(&text(row, 2));
            self.import
                .process
                .tables
                .threads
                .extend((!name.is_empty()).then_some(Thread { id, name }));
            Ok(())
        })
    }

    fn agents(&mut self) -> Result<()> {
        const KEYS: [&str; 7] = [
            "agent_type",
            "node_id",
            "logical_node_id",
            "name",
            "model_name",
            "vendor_name",
            "product_name",
        ];
        let sql = "SELECT type, absolute_index || '', logical_index || '', name, model_name,
            vendor_name, product_name, extdata, id FROM rocpd_info_agent@
            WHERE pid = ?1 AND type IN ('CPU', 'GPU')";
        let (mut ids, mut agents) = (Vec::new(), Vec::new());
        self.tables.each(sql, |row| {
            let mut facts = agent_facts::from_json(&json(row, 7));
            facts.extend(KEYS.iter().zip(0..).map(|(&key, at)| (key.into(), text(row, at).into())));
            agents.push(facts);
            ids.push(number(row, 8));
            Ok(())
        })?;
        let devices = ids.into_iter().zip(self.import.add_agents(&agents));
        self.devices = devices.filter_map(|(id, device)| id.zip(device)).collect();
        Ok(())
    }

    fn code_objects(&mut self) -> Result<()> {
        let sql = "SELECT id, agent_id, uri, load_base, load_size FROM rocpd_info_code_object@
            WHERE pid = ?1 AND id > 0";
        self.tables.each(sql, |row| {
            let object = CodeObject {
                id: number(row, 0).unwrap_or(0),
                device: look_up(&self.devices, row, 1),
                uri: self.import.process.strings.intern(&text(row, 2)),
                load_base: number(row, 3),
                load_bytes: number(row, 4),
                ..CodeObject::default()
            };
            self.import.process.tables.code_objects.push(object);
            Ok(())
        })
    }

    fn symbols(&mut self) -> Result<()> {
        let sql = "SELECT id, kernel_name, display_name, code_object_id, group_segment_size,
            arch_vgpr_count, accum_vgpr_count, sgpr_count, extdata
            FROM rocpd_info_kernel_symbol@ WHERE pid = ?1";
        self.tables.each(sql, |row| {
            let (extra, shown) = (json(row, 8), text(row, 2));
            let demangled = extra["demangled_kernel_name"].as_str().unwrap_or(&shown);
            let launch = Launch {
                name: self.import.kernel_name(demangled, &text(row, 1)),
                symbol: self.import.process.strings.intern(&text(row, 1)),
                code_object_id: number(row, 3).filter(|&id| id > 0),
                static_shared_bytes: number(row, 4),
                registers: number(row, 5),
                accumulator_registers: number(row, 6),
                scalar_registers: number(row, 7),
                ..Launch::default()
            };
            self.symbols.extend(number(row, 0).map(|id| (id, launch)));
            Ok(())
        })
    }

    fn kernels(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, agent_id, kernel_id, dispatch_id, queue_id, stream_id,
            private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y,
            workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id
            FROM rocpd_kernel_dispatch@ {OF_PROCESS}"
        );
        self.tables.each(&sql, |row| {
            let Span { start_ns, end_ns, thread_id, correlation_id } = self.span(row)?;
            let (agent, kernel_id) = (number(row, 4).unwrap_or(0), number(row, 5).unwrap_or(0));
            let device =
                *self.devices.entry(agent).or_insert_with(|| self.import.add_unlisted_gpu(None));
            let process = &mut self.import.process;
            let symbol = *self.symbols.entry(kernel_id).or_insert_with(|| Launch {
                name: process.strings.intern(&format!("kernel {kernel_id}")),
                ..Launch::default()
            });
            // rocprofiler-systems repeats the kernel's name as its region.
            let range = Some(Self::string(&self.strings, row, 17))
                .filter(|range| !range.ends_with(" [clone .kd]"));
            let mut launch = Launch {
                device,
                kernel_id: Some(kernel_id),
                thread_id: Some(thread_id),
                queue: number(row, 7),
                stream: number(row, 8),
                scratch_bytes: number(row, 9),
                shared_bytes: number(row, 10),
                range: range.map_or(Text::EMPTY, |range| process.strings.intern(range)),
                ..symbol
            };
            launch.set_block([11, 12, 13].map(|at| number(row, at).unwrap_or(0)));
            launch.set_grid_threads([14, 15, 16].map(|at| number(row, at).unwrap_or(0)));
            let (dispatch_id, launch_id) =
                (number(row, 6).unwrap_or(0), process.intern_launch(launch));
            process.tables.kernels.push(Kernel {
                start_ns,
                end_ns,
                correlation_id,
                dispatch_id,
                launch_id,
            });
            self.dispatch_of_event.extend(number(row, 18).map(|event| (event, dispatch_id)));
            Ok(())
        })
    }

    fn regions(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, category_id, name_id, e.extdata FROM rocpd_region@ {OF_PROCESS}"
        );
        self.tables.each(&sql, |row| self.add_span(row))
    }

    /// Marks and calls that took no time, and the times of device counters.
    fn samples(&mut self) -> Result<()> {
        let sql = "SELECT s.timestamp, s.timestamp, t.tid, e.stack_id, category_id, t.name_id,
            e.extdata, s.event_id, s.event_id IN (SELECT event_id FROM rocpd_pmc_event@)
            FROM rocpd_sample@ s JOIN rocpd_track@ t ON t.id = s.track_id
            LEFT JOIN rocpd_event@ e ON e.id = s.event_id WHERE t.pid = ?1";
        let mut others = 0;
        self.tables.each(sql, |row| {
            let kind = Self::string(&self.strings, row, 4);
            if number(row, 8) == Some(1) {
                self.counter_times.extend(number::<u64>(row, 7).zip(number::<u64>(row, 0)));
            } else if import::is_marker(kind)
                || import::api(kind, "") != Api::Other
                || kind.ends_with("_API")
            {
                self.add_span(row)?;
            } else {
                others += 1;
            }
            Ok(())
        })?;
        self.import.note_unread("host sample", others);
        Ok(())
    }

    fn add_span(&mut self, row: &Row) -> Result<()> {
        let span = self.span(row)?;
        let [kind, operation] = [4, 5].map(|column| Self::string(&self.strings, row, column));
        let extra = if import::is_marker(kind) { json(row, 6) } else { Value::Null };
        let name =
            self.import.process.strings.intern(extra["message"].as_str().unwrap_or(operation));
        self.import.add_span(kind, operation, name, span);
        Ok(())
    }

    fn counters(&mut self) -> Result<()> {
        let sql = "SELECT v.event_id, c.name, v.value, c.agent_id
            FROM rocpd_pmc_event@ v JOIN rocpd_info_pmc@ c ON c.id = v.pmc_id
            WHERE c.pid = ?1 AND v.value IS NOT NULL ORDER BY v.id";
        let mut of_host = 0;
        self.tables.each(sql, |row| {
            let (name, value) = (self.import.process.strings.intern(&text(row, 1)), row.get(2)?);
            let sampled = look_up(&self.counter_times, row, 0).zip(look_up(&self.devices, row, 3));
            if let Some(dispatch_id) = look_up(&self.dispatch_of_event, row, 0) {
                self.import.add_counter(dispatch_id, name, value);
            } else if let Some((time, device)) = sampled {
                let sample = CounterSample { name, value, start_ns: time, end_ns: time, device };
                self.import.process.tables.counter_samples.push(sample);
            } else {
                of_host += 1;
            }
            Ok(())
        })?;
        self.import.note_unread("host counter", of_host);
        Ok(())
    }

    fn copies(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, name_id, size, stream_id, src_agent_id, dst_agent_id
            FROM rocpd_memory_copy@ {OF_PROCESS}"
        );
        self.tables.each(&sql, |row| {
            let Span { start_ns, end_ns, thread_id, correlation_id } = self.span(row)?;
            let copy = MemoryCopy {
                direction: import::direction(Self::string(&self.strings, row, 4)),
                bytes: number(row, 5),
                stream: number(row, 6),
                source_device: look_up(&self.devices, row, 7),
                destination_device: look_up(&self.devices, row, 8),
                thread_id: Some(thread_id),
                ..MemoryCopy::default()
            };
            self.import.add_copy(MemoryCopy { start_ns, end_ns, correlation_id, ..copy });
            Ok(())
        })
    }

    fn memsets(&mut self) -> Result<()> {
        if !self.tables.database.has_table(&format!("rocpd_memory_set{}", self.tables.suffix)) {
            return Ok(());
        }
        let sql =
            format!("SELECT {SPAN}, size, stream_id, agent_id FROM rocpd_memory_set@ {OF_PROCESS}");
        self.tables.each(&sql, |row| {
            let Span { start_ns, end_ns, correlation_id, .. } = self.span(row)?;
            let (bytes, stream, device) =
                (number(row, 4), number(row, 5), look_up(&self.devices, row, 6));
            let memset = Memset { bytes, stream, device, ..Memset::default() };
            self.import.process.tables.memsets.push(Memset {
                start_ns,
                end_ns,
                correlation_id,
                ..memset
            });
            Ok(())
        })
    }

    fn allocations(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, level || '_' || type, size, address, agent_id, stream_id, queue_id,
            r.extdata FROM rocpd_memory_allocate@ {OF_PROCESS}"
        );
        self.tables.each(&sql, |row| {
            let Span { start_ns, end_ns, thread_id, correlation_id } = self.span(row)?;
            let allocation = Allocation {
                bytes: number(row, 5),
                address: number(row, 6),
                device: look_up(&self.devices, row, 7),
                stream: number(row, 8),
                queue: number(row, 9),
                flags: json(row, 10)["flags"].as_u64(),
                thread_id: Some(thread_id),
                ..Allocation::default()
            };
            let allocation = Allocation { start_ns, end_ns, correlation_id, ..allocation };
            self.import.add_allocation(&text(row, 4), allocation);
            Ok(())
        })
    }
}
