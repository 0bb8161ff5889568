//! Aggregate functions: those that SQLite lacks, and those that finish tallies made on columns.

mod sum;
mod tally;

use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

pub use tally::{Number, Statistic, Tally};

/// SQL names one of these by its position.
pub type Tallies = Arc<Mutex<Vec<Tally>>>;

impl Statistic {
    /// The function that merges tallies, where [`Self::name`] takes values.
    pub fn merging_name(self) -> String {
        format!("merged {}", self.name())
    }
}

pub fn register(connection: &Connection) -> Result<Tallies> {
    let (tallies, flags) = (Tallies::default(), FunctionFlags::SQLITE_DETERMINISTIC);
    for statistic in Statistic::ALL {
        let add = |name: &str, tallies| {
            let (count, function) = (statistic.argument_count(), Function { statistic, tallies });
            connection.create_aggregate_function(name, count as i32, flags, function)
        };
        add(&statistic.merging_name(), Some(tallies.clone()))?;
        if [Statistic::Median, Statistic::Percentile, Statistic::Stddev].contains(&statistic) {
            add(statistic.name(), None)?;
        }
    }
    Ok(tallies)
}

struct Function {
    statistic: Statistic,
    tallies: Option<Tallies>,
}

struct State {
    tally: Tally,
    percent: Option<f64>,
}

impl Function {
    fn fault(&self, cause: &str) -> Error {
        Error::UserFunctionError(format!("{}() {cause}", self.statistic.name()).into())
    }

    fn note_percent(&self, value: ValueRef, state: &mut State) -> Result<()> {
        let percent = Number::of(value).map(Number::real).filter(|it| (0.0..=100.0).contains(it));
        match percent.filter(|&percent| *state.percent.get_or_insert(percent) == percent) {
            Some(_) => Ok(()),
            None => Err(self.fault("takes a percentage from 0 to 100, the same for all rows")),
        }
    }
}

impl Aggregate<State, Value> for Function {
    fn init(&self, _: &mut Context) -> Result<State> {
        Ok(State { tally: Tally::new(self.statistic), percent: None })
    }

    fn step(&self, context: &mut Context, state: &mut State) -> Result<()> {
        if self.statistic == Statistic::Percentile {
            self.note_percent(context.get_raw(1), state)?;
        }
        match (context.get_raw(0), &self.tallies) {
            (ValueRef::Null, _) => {}
            (ValueRef::Integer(position), Some(tallies)) => {
                let tallies = tallies.lock().unwrap_or_else(PoisonError::into_inner);
                tallies.get(position as usize).into_iter().for_each(|it| state.tally.merge(it));
            }
            (value, _) => {
                state.tally.add(Number::of(value).ok_or_else(|| self.fault("takes numbers"))?);
            }
        }
        Ok(())
    }

    fn finalize(&self, context: &mut Context, state: Option<State>) -> Result<Value> {
        let State { tally, percent } = state.map_or_else(|| self.init(context), Ok)?;
        let value = tally.finish(self.statistic, percent.unwrap_or(50.0));
        value.ok_or_else(|| Error::UserFunctionError("integer overflow".into()))
    }
}
