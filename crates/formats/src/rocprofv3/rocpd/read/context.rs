//! The tables that records refer to: the process, its threads, agents and code.

use capture::{CodeObject, Launch, Thread};
use rusqlite::Result;

use super::{Reader, json, look_up, number, text};
use crate::rocprofv3::agent_facts;
use crate::rocprofv3::provenance::Provenance;

impl Reader<'_> {
    pub(super) fn process(&mut self) -> Result<()> {
        let sql = "SELECT p.pid, p.ppid, p.init, p.fini, p.command, n.hostname, p.extdata, p.guid
            FROM rocpd_info_process@ p LEFT JOIN rocpd_info_node@ n ON n.id = p.nid WHERE p.id = ?1";
        self.tables.each(sql, |row| {
            let info = &mut self.import.process.info;
            (info.pid, info.parent_pid) = (number(row, 0).unwrap_or(0), number(row, 1));
            [info.start_ns, info.end_ns] =
                [2, 3].map(|at| number(row, at).filter(|&time| time > 0));
            info.command = journal::secrets::mask_text(&text(row, 4))
                .split_whitespace()
                .map(String::from)
                .collect();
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

    pub(super) fn strings(&mut self) -> Result<()> {
        self.tables.each("SELECT id, string FROM rocpd_string@", |row| {
            self.strings.extend(number(row, 0).map(|id| (id, text(row, 1).into_owned())));
            Ok(())
        })
    }

    pub(super) fn threads(&mut self) -> Result<()> {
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

    pub(super) fn agents(&mut self) -> Result<()> {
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

    pub(super) fn code_objects(&mut self) -> Result<()> {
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

    pub(super) fn symbols(&mut self) -> Result<()> {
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
}
