//! The tables of timed records and counters.

use capture::{Allocation, Api, Kernel, Launch, MemoryCopy, Memset, Text, Wait, WaitKind};
use rusqlite::{Result, Row};
use serde_json::Value;

use super::{Reader, graph_ids, json, look_up, number, text};
use crate::rocprofv3::import::{self, Span};

/// The first four columns of every query for records, which [`Reader::span`] takes.
const SPAN: &str = "r.start, r.end, r.tid, e.stack_id";
const OF_PROCESS: &str = "r LEFT JOIN rocpd_event@ e ON e.id = r.event_id WHERE r.pid = ?1";

impl Reader<'_> {
    fn span(&self, row: &Row) -> Result<Span> {
        Ok(Span {
            start_ns: row.get::<_, i64>(0)? as u64,
            end_ns: row.get::<_, i64>(1)? as u64,
            thread_id: look_up(&self.threads, row, 2).or(number(row, 2)).unwrap_or(0),
            correlation_id: number(row, 3).unwrap_or(0),
        })
    }

    pub(super) fn kernels(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, agent_id, kernel_id, dispatch_id, queue_id, stream_id,
            private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y,
            workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id,
            {} FROM rocpd_kernel_dispatch@ {OF_PROCESS}",
            self.tables.graph_columns("rocpd_kernel_dispatch")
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
            (launch.graph_id, launch.graph_node_id) = graph_ids(row, 19);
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
            match &mut self.overflow {
                Some(overflow) => overflow.relieve(process),
                None => {
                    self.dispatch_of_event.extend(number(row, 18).map(|event| (event, dispatch_id)))
                }
            }
            Ok(())
        })
    }

    pub(super) fn regions(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, category_id, name_id, e.extdata FROM rocpd_region@ {OF_PROCESS}"
        );
        self.tables.each(&sql, |row| self.add_span(row))
    }

    /// Marks and calls that took no time, and the times of device counters.
    pub(super) fn samples(&mut self) -> Result<()> {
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
        self.overflow.iter_mut().for_each(|overflow| overflow.relieve(&mut self.import.process));
        Ok(())
    }

    pub(super) fn copies(&mut self) -> Result<()> {
        let sql = format!(
            "SELECT {SPAN}, name_id, size, stream_id, src_agent_id, dst_agent_id, {}
            FROM rocpd_memory_copy@ {OF_PROCESS}",
            self.tables.graph_columns("rocpd_memory_copy")
        );
        self.tables.each(&sql, |row| {
            let Span { start_ns, end_ns, thread_id, correlation_id } = self.span(row)?;
            let (graph_id, graph_node_id) = graph_ids(row, 9);
            let copy = MemoryCopy {
                graph_id,
                graph_node_id,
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

    pub(super) fn memsets(&mut self) -> Result<()> {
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

    /// From schema 3.0.4: when the GPU recorded an event, or waited for one.
    pub(super) fn events(&mut self) -> Result<()> {
        if !self.tables.has_column("rocpd_hip_event", "hip_event_handle") {
            return Ok(());
        }
        let columns = "name_id, agent_id, stream_id, hip_event_handle";
        self.tables.each(
            &format!("SELECT {SPAN}, {columns} FROM rocpd_hip_event@ {OF_PROCESS}"),
            |row| {
                let Span { start_ns, end_ns, correlation_id, .. } = self.span(row)?;
                let is_wait =
                    Self::string(&self.strings, row, 4).to_ascii_uppercase().contains("WAIT");
                let kind = if is_wait { WaitKind::StreamOnEvent } else { WaitKind::EventRecord };
                let (device, stream, event_id) =
                    (look_up(&self.devices, row, 5), number(row, 6), number(row, 7));
                let wait =
                    Wait { kind, start_ns, end_ns, correlation_id, device, stream, event_id };
                self.import.process.tables.waits.push(wait);
                Ok(())
            },
        )
    }

    pub(super) fn allocations(&mut self) -> Result<()> {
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
