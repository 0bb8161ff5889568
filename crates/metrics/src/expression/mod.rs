//! The one language of panel formulas and derived counters.

mod operator;
mod parse;

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use operator::with_function;
pub use operator::{Operator, Statistic};
pub use parse::SyntaxError;

/// A parsed formula. Cloning shares the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula(Arc<Term>);

#[derive(Debug, PartialEq)]
pub enum Term {
    Number(f64),
    /// `None`: there is no value.
    Nothing,
    /// A counter, a fact about the dispatch, or a named quantity.
    Name(Box<str>),
    /// `$name`: a fact about the GPU, or a named quantity.
    Variable(Box<str>),
    /// `NAME[3]`, or without an index `NAME[*]`.
    Channel(Box<str>, Option<Formula>),
    Binary(Operator, Formula, Formula),
    /// `then if condition else otherwise`, in that order.
    Choice([Formula; 3]),
    /// Over the dispatches.
    Statistic(Statistic, Formula),
    /// Over the hardware instances: along these dimensions, or with none along all.
    Reduce(Statistic, Formula, Box<[Box<str>]>),
    Select(Formula, Box<[Selection]>),
    /// A level counter that the hardware sums, and at which resolution.
    Accumulate(Box<str>, Box<str>),
}

/// A dimension, and the indices to keep along it.
pub type Selection = (Box<str>, Vec<RangeInclusive<u32>>);

impl From<Term> for Formula {
    fn from(term: Term) -> Self {
        Self(Arc::new(term))
    }
}

impl Formula {
    pub fn term(&self) -> &Term {
        &self.0
    }

    pub fn is_nothing(&self) -> bool {
        *self.0 == Term::Nothing
    }

    pub fn with(&self, operator: Operator, right: &Self) -> Self {
        Term::Binary(operator, self.clone(), right.clone()).into()
    }

    pub fn over_dispatches(&self, statistic: Statistic) -> Self {
        Term::Statistic(statistic, self.clone()).into()
    }

    /// Calls `visit` on this term and on each inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self.term());
        match self.term() {
            Term::Binary(_, left, right) => [left, right].iter().for_each(|side| side.walk(visit)),
            Term::Choice(parts) => parts.iter().for_each(|part| part.walk(visit)),
            Term::Channel(_, Some(inner))
            | Term::Statistic(_, inner)
            | Term::Reduce(_, inner, _)
            | Term::Select(inner, _) => inner.walk(visit),
            _ => {}
        }
    }

    /// In brackets unless it binds at least as tightly as `least`.
    fn operand(&self, least: u8) -> String {
        let binding = match self.term() {
            Term::Binary(operator, ..) => operator.infix().map_or(u8::MAX, |infix| infix.1),
            Term::Choice(_) => 0,
            _ => u8::MAX,
        };
        if binding < least { format!("({self})") } else { self.to_string() }
    }
}

fn name_in<T: PartialEq>(names: &[(T, &'static str)], wanted: &T) -> &'static str {
    names.iter().find(|named| named.0 == *wanted).map_or("?", |named| named.1)
}

impl Display for Formula {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.term() {
            Term::Number(number) => write!(out, "{number}"),
            Term::Nothing => write!(out, "None"),
            Term::Name(name) => write!(out, "{name}"),
            Term::Variable(name) => write!(out, "${name}"),
            Term::Channel(name, Some(index)) => write!(out, "{name}[{index}]"),
            Term::Channel(name, None) => write!(out, "{name}[*]"),
            Term::Binary(Operator::Truncate, value, _) => write!(out, "TO_INT({value})"),
            Term::Binary(Operator::Ceiling, value, _) => write!(out, "CEIL({value})"),
            Term::Binary(operator, left, right) => match operator.infix() {
                Some((symbol, binding)) => {
                    let left = left.operand(binding + u8::from(*operator == Operator::Power));
                    write!(out, "{left} {symbol} {}", right.operand(binding + 1))
                }
                None => write!(out, "{}({left}, {right})", name_in(&operator::CALLED, operator)),
            },
            Term::Choice([then, condition, otherwise]) => {
                write!(out, "{} if {} else {otherwise}", then.operand(1), condition.operand(1))
            }
            Term::Statistic(Statistic::Quantile(share), values) => {
                let share = f64::from(*share) / f64::from(Statistic::MILLION);
                write!(out, "QUANTILE({values}, {share})")
            }
            Term::Statistic(statistic, values) => {
                write!(out, "{}({values})", name_in(&Statistic::NAMED, statistic))
            }
            Term::Reduce(fold, values, dimensions) => {
                write!(out, "reduce({values}, {}", name_in(&Statistic::FOLDS, fold))?;
                if !dimensions.is_empty() {
                    write!(out, ", [{}]", dimensions.join(", "))?;
                }
                write!(out, ")")
            }
            Term::Select(values, selections) => {
                let written = selections.iter().map(|(dimension, ranges)| {
                    let ranges =
                        ranges.iter().map(|range| format!("{}:{}", range.start(), range.end()));
                    format!("{dimension}=[{}]", ranges.collect::<Vec<_>>().join(","))
                });
                write!(out, "select({values}, [{}])", written.collect::<Vec<_>>().join(", "))
            }
            Term::Accumulate(name, resolution) => write!(out, "accumulate({name}, {resolution})"),
        }
    }
}
