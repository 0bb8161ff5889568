//! Fewer bars for a row that has too many.

use super::Bar;

/// Merges the bars that fit in ever longer periods. Long bars and long gaps stay as they are.
pub fn thin(row: &mut Vec<Bar>, most: usize) {
    // A merged bar takes twice the room. A row of a few bars, such as the steps of a run, is kept.
    let goal = if row.len() > most { (most / 2).max(100) } else { most };
    let mut period_ns: u64 = 1_000;
    while row.len() > goal {
        merge(row, |kept, next| next.end_ns - kept.start_ns <= period_ns);
        period_ns = period_ns.saturating_mul(2);
    }
    row.shrink_to_fit();
}

pub fn merge(row: &mut Vec<Bar>, belong_together: impl Fn(&Bar, &Bar) -> bool) {
    row.dedup_by(|next, kept| {
        let is_merged = belong_together(kept, next);
        if is_merged {
            let is_longer =
                next.busy_ns / u64::from(next.count) > kept.busy_ns / u64::from(kept.count);
            kept.name = if is_longer { next.name } else { kept.name };
            kept.end_ns = kept.end_ns.max(next.end_ns);
            kept.count += next.count;
            kept.busy_ns =
                kept.busy_ns.saturating_add(next.busy_ns).min(kept.end_ns - kept.start_ns);
        }
        is_merged
    });
}
