//! The values of counters: of a dispatch, or of a device at some time.

use capture::{CounterSample, Text};
use rusqlite::{Result, Row};
use rustc_hash::FxHashSet;

use super::super::version::Version;
use super::{Reader, look_up, number, text};

/// Where a streamed counter was read. Schema 3.0.5 moved them from the value to the counter.
const PLACE: [&str; 3] = ["xcc", "shader_engine", "instance"];

/// The counters of the pass that is being read. Nothing marks where a replayed dispatch's next pass
/// begins, but the instances of a counter are adjacent, so one that comes again is of another pass.
#[derive(Default)]
struct Pass {
    last: Option<(u32, Text)>,
    names: FxHashSet<Text>,
}

impl Pass {
    fn ends_before(&mut self, dispatch_id: u32, name: Text) -> bool {
        let last = self.last.replace((dispatch_id, name));
        let is_same_dispatch = last.is_some_and(|last| last.0 == dispatch_id);
        let ends = is_same_dispatch && last != self.last && self.names.contains(&name);
        if ends || !is_same_dispatch {
            self.names.clear();
        }
        self.names.insert(name);
        ends
    }
}

impl Reader<'_> {
    pub(super) fn counters(&mut self) -> Result<()> {
        let tables = self.tables;
        let place = PLACE.map(|column| match column {
            _ if tables.has_column("rocpd_info_pmc", column) => format!("c.{column}"),
            _ if tables.has_column("rocpd_pmc_event", column) => format!("v.{column}"),
            _ => "NULL".to_owned(),
        });
        let time = match tables.has_column("rocpd_pmc_event", "sample_id") {
            true => "(SELECT timestamp FROM rocpd_sample@ WHERE id = v.sample_id)",
            false => "NULL",
        };
        let sql = format!(
            "SELECT v.event_id, c.name, v.value, c.agent_id, {time}, {}
            FROM rocpd_pmc_event@ v JOIN rocpd_info_pmc@ c ON c.id = v.pmc_id
            WHERE c.pid = ?1 AND v.value IS NOT NULL ORDER BY v.id",
            place.join(", ")
        );
        let may_replay = Version::of(tables.database, tables.suffix).may_hold_replays();
        let (mut of_host, mut pass) = (0, Pass::default());
        tables.each(&sql, |row| {
            let (streamed_ns, value) = (number::<u64>(row, 4), row.get(2)?);
            let strings = &mut self.import.process.strings;
            let name = match streamed_ns {
                Some(_) => strings.intern(&name_with_place(row)),
                None => strings.intern(&text(row, 1)),
            };
            let dispatch =
                look_up(&self.dispatch_of_event, row, 0).filter(|_| streamed_ns.is_none());
            let time = streamed_ns.or_else(|| look_up(&self.counter_times, row, 0));
            if let Some(dispatch_id) = dispatch {
                if may_replay && pass.ends_before(dispatch_id, name) {
                    self.import.replays.begin_another_pass(dispatch_id);
                }
                self.import.add_counter(dispatch_id, name, value);
            } else if let Some((time, device)) = time.zip(look_up(&self.devices, row, 3)) {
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
}

/// As `TCC_MISS[xcc=1,shader_engine=0,instance=3]`.
fn name_with_place(row: &Row) -> String {
    let part = |(key, column)| Some(format!("{key}={}", number::<u32>(row, column)?));
    let parts: Vec<_> = PLACE.into_iter().zip(5..).filter_map(part).collect();
    if parts.is_empty() {
        text(row, 1).into()
    } else {
        format!("{}[{}]", text(row, 1), parts.join(","))
    }
}
