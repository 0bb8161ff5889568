//! Which of SQLite's constraints a lookup uses, and what it will cost.

use rusqlite::types::ValueRef;
use rusqlite::vtab::{IndexConstraintOp as Operator, IndexInfo};
use serde::{Deserialize, Serialize};

use super::attribute::Type;
use super::relation::{Limit, Relation};

/// The constraints that a lookup has values for, in the order of those values.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub equal: Vec<usize>,
    /// A numeric attribute that is bounded from below, from above, or both.
    pub bounded: Option<usize>,
    pub has_lower: bool,
    pub has_upper: bool,
}

impl Plan {
    /// What `values` say of integers, which narrows a scan.
    pub fn limits(&self, relation: &Relation, values: &[ValueRef]) -> Vec<Limit> {
        let equal = self.equal.iter().map(|&attribute| (attribute, true, true));
        let lower = self.bounded.filter(|_| self.has_lower).map(|bounded| (bounded, true, false));
        let upper = self.bounded.filter(|_| self.has_upper).map(|bounded| (bounded, false, true));
        let limit = |((attribute, is_lower, is_upper), value): ((usize, _, _), &ValueRef)| {
            let value = value.as_i64().ok()?;
            let least = if is_lower { value } else { i64::MIN };
            let most = if is_upper { value } else { i64::MAX };
            let is_integer = relation.attributes[attribute].sql_type() == Type::Integer;
            is_integer.then_some(Limit { attribute, range: least..=most })
        };
        equal.chain(lower).chain(upper).zip(values).filter_map(limit).collect()
    }
}

/// A plan, and the positions of the constraints that it uses.
pub fn plan(relation: &Relation, info: &IndexInfo) -> (Plan, Vec<usize>) {
    let (mut equal, mut lower, mut upper) = (Vec::new(), Vec::new(), Vec::new());
    for (position, constraint) in info.constraints().enumerate() {
        let Ok(attribute) = usize::try_from(constraint.column()) else { continue };
        let is_text = relation.attributes[attribute].sql_type() == Type::Text;
        let list = match constraint.operator() {
            _ if !constraint.is_usable() => continue,
            _ if is_text && !info.collation(position).is_ok_and(|name| name == "BINARY") => {
                continue;
            }
            Operator::SQLITE_INDEX_CONSTRAINT_EQ => &mut equal,
            _ if is_text => continue,
            Operator::SQLITE_INDEX_CONSTRAINT_GT | Operator::SQLITE_INDEX_CONSTRAINT_GE => {
                &mut lower
            }
            Operator::SQLITE_INDEX_CONSTRAINT_LT | Operator::SQLITE_INDEX_CONSTRAINT_LE => {
                &mut upper
            }
            _ => continue,
        };
        list.push((attribute, position));
    }
    // The hash follows runs in its last key.
    equal.sort_by_key(|&(attribute, _)| relation.attributes[attribute].is_identifier());
    let on = |list: &[(usize, usize)], attribute| {
        list.iter().find(|(bounded, _)| Some(*bounded) == attribute).copied()
    };
    let two_sided = lower.iter().find(|(attribute, _)| on(&upper, Some(*attribute)).is_some());
    let bounded = two_sided.or(lower.first()).or(upper.first()).map(|&(attribute, _)| attribute);
    let (lower, upper) = (on(&lower, bounded), on(&upper, bounded));
    let plan = Plan {
        equal: equal.iter().map(|&(attribute, _)| attribute).collect(),
        bounded,
        has_lower: lower.is_some(),
        has_upper: upper.is_some(),
    };
    (plan, equal.into_iter().chain(lower).chain(upper).map(|(_, position)| position).collect())
}

pub fn expected_rows(relation: &Relation, plan: &Plan) -> f64 {
    let rows = relation.row_count() as f64;
    let distinct_values = |&attribute: &usize| match relation.attributes[attribute].name {
        "id" | "correlation_id" | "dispatch_id" | "start_ns" | "end_ns" => rows.max(1.0),
        "pid" | "rank" | "host" | "process" | "device" | "stream" | "thread_id" => 1.5,
        _ => 10.0,
    };
    let narrowing = match (plan.has_lower, plan.has_upper) {
        (true, true) => rows.max(4.0),
        (false, false) => 1.0,
        _ => 2.0,
    };
    (rows / narrowing / plan.equal.iter().map(distinct_values).product::<f64>()).max(1.0)
}
