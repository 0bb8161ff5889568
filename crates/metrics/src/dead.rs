//! Finds counters that evidently do not count.

use std::sync::Arc;

use capture::frame::{Counter, Frame};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::Profile;

/// Counters that cannot all stay at zero while waves run.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeadRule {
    /// The counter that shows that waves ran.
    ran: String,
    /// The rule applies if each counter of one of these lists was collected, and is zero throughout.
    silent: Vec<Vec<String>>,
    /// Then the counters that start so, and are zero throughout, are dead too.
    #[serde(default)]
    also: Vec<String>,
    /// The likely cause and its fix.
    cause: String,
}

/// Each dead counter, with the cause.
pub fn find(profile: &Profile, rules: &[DeadRule]) -> FxHashMap<Counter, Arc<str>> {
    let frame = &profile.frame;
    let mut dead = FxHashMap::default();
    let named = |is_named: &dyn Fn(&str) -> bool| -> Vec<Counter> {
        frame.counters().filter(|&counter| is_named(base_name(frame, counter))).collect()
    };
    let counts = |counter: &Counter| {
        let mut values = vec![0.0; frame.dispatches.len()];
        frame.read_measured(*counter, &mut values);
        values.iter().any(|value| value.abs() > 0.0)
    };
    let activity = |wanted: &str| {
        let columns = named(&|name| name == wanted);
        (!columns.is_empty()).then(|| columns.iter().any(counts))
    };
    for rule in rules {
        let is_silent = |name: &String| activity(name) == Some(false);
        let silent = rule.silent.iter().find(|names| names.iter().all(is_silent));
        if let Some(silent) = silent.filter(|_| activity(&rule.ran) == Some(true)) {
            let is_affected = |name: &str| {
                silent.iter().any(|silent| silent == name)
                    || rule.also.iter().any(|start| name.starts_with(start))
            };
            let cause = Arc::<str>::from(&*rule.cause);
            let silent = named(&is_affected).into_iter().filter(|counter| !counts(counter));
            dead.extend(silent.map(|counter| (counter, cause.clone())));
        }
    }
    let cause = Arc::<str>::from("it stayed at zero for a kernel of known work");
    let is_listed = |name: &str| profile.dead_counters.iter().any(|dead| without_sum(dead) == name);
    dead.extend(named(&is_listed).into_iter().map(|counter| (counter, cause.clone())));
    dead
}

fn base_name(frame: &Frame, counter: Counter) -> &str {
    let name = frame.counter_name(counter);
    without_sum(name.split_once('[').map_or(name, |(name, _)| name))
}

fn without_sum(name: &str) -> &str {
    name.strip_suffix("_sum").unwrap_or(name)
}
