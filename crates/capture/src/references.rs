//! Keeps the promise that an id in one table is a position in another, whatever a file held.

use journal::rows::Severity;

use crate::Process;

impl Process {
    pub(crate) fn drop_dangling_rows(&mut self) {
        let before = self.row_count();
        let tables = &mut self.tables;
        let mut operators = tables.operators.iter().zip(0..);
        let forward = operators
            .position(|(operator, id)| operator.parent_id.is_some_and(|parent| parent >= id));
        tables.operators.truncate(forward.unwrap_or(usize::MAX));

        let targets = [
            ("launch_id", tables.launches.len()),
            ("operator_id", tables.operators.len()),
            ("instruction_id", tables.instructions.len()),
        ];
        for (_, table) in tables.all_mut() {
            for (name, count) in targets {
                let Some(column) = table.column_named(name) else { continue };
                let dangles = |&row: &usize| table.bits(row, column) >= Some(count as u64);
                let dangling: Vec<usize> = (0..table.row_count()).filter(dangles).collect();
                if !dangling.is_empty() {
                    table.retain_rows(&|row| dangling.binary_search(&row).is_err());
                }
            }
        }
        let dropped = before - self.row_count();
        if dropped > 0 {
            let message = "Records that refer to others which are not there are left out.";
            self.add_loss("dangling-records", Severity::Lost, Some(dropped), message);
        }
    }
}
