//! The version of the schema that a set of tables states.

use capture::{Cause, Process, Severity};

use crate::Database;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

const NEWEST_KNOWN: [u32; 3] = [3, 0, 5];
const FIRST_WITH_REPLAY: [u32; 3] = [3, 0, 2];

impl Version {
    pub fn of(database: &Database, suffix: &str) -> Self {
        let sql =
            format!("SELECT value || '' FROM rocpd_metadata{suffix} WHERE tag = 'schema_version'");
        let text: String = database.query_row(&sql, [], |row| row.get(0)).unwrap_or_default();
        Self(text.split('.').map_while(|number| number.trim().parse().ok()).collect())
    }

    pub fn may_hold_replays(&self) -> bool {
        self.0[..] >= FIRST_WITH_REPLAY[..]
    }

    pub fn warn_if_newer(&self, process: &mut Process) {
        if self.0[..] > NEWEST_KNOWN[..] {
            let text =
                |numbers: &[u32]| Vec::from_iter(numbers.iter().map(u32::to_string)).join(".");
            let message = format!(
                "The database has rocpd schema {}, and this warpwave knows those up to {}. Records \
                 may be missing or misread. Update warpwave.",
                text(&self.0),
                text(&NEWEST_KNOWN)
            );
            process.add_loss(Cause::NewerSchema, Severity::Doubtful, None, &message);
        }
    }
}
