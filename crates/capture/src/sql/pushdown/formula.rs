//! Expressions that are worked out for whole columns, with SQLite's results.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Stop;
use crate::Values;
use crate::sql::attribute::Type;
use crate::sql::page::{real_bits, repeated};

#[derive(Clone, PartialEq)]
pub struct Formula {
    pub sql_type: Type,
    pub node: Node,
}

#[derive(Clone, PartialEq)]
pub enum Node {
    /// A column of [`Rows`].
    Slot(usize),
    Constant(u64),
    IsNull(Box<Formula>),
    Binary(Operation, Box<[Formula; 2]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    /// The result if the left is less, equal or greater. Texts have no order here.
    Compare([bool; 3]),
}

/// The columns that a query uses. Those of a table that is not joined yet are empty.
pub struct Rows {
    pub count: usize,
    pub slots: Vec<Values>,
}

impl Formula {
    pub fn integer(value: i64) -> Self {
        Self { sql_type: Type::Integer, node: Node::Constant(value.cast_unsigned()) }
    }

    pub fn for_each_slot(&self, visit: &mut dyn FnMut(usize)) {
        match &self.node {
            Node::Slot(slot) => visit(*slot),
            Node::Constant(_) => {}
            Node::IsNull(operand) => operand.for_each_slot(visit),
            Node::Binary(_, operands) => operands.iter().for_each(|it| it.for_each_slot(visit)),
        }
    }

    pub fn evaluate<'a>(&self, rows: &'a Rows) -> Result<Cow<'a, Values>, Stop> {
        Ok(Cow::Owned(match &self.node {
            Node::Slot(slot) => return Ok(Cow::Borrowed(&rows.slots[*slot])),
            Node::Constant(bits) => repeated(Some(*bits), rows.count),
            Node::IsNull(operand) => {
                operand.evaluate(rows)?.iter().map(|bits| Some(bits.is_none().into())).collect()
            }
            Node::Binary(operation, operands) => {
                let [left, right] = &**operands;
                let is_real = [left, right].map(|operand| operand.sql_type == Type::Real);
                operation.apply(&*left.evaluate(rows)?, &*right.evaluate(rows)?, is_real)?
            }
        }))
    }
}

impl Operation {
    fn apply(self, left: &Values, right: &Values, is_real: [bool; 2]) -> Result<Values, Stop> {
        let pairs = left.iter().zip(right.iter());
        let real =
            |bits: u64, is_real| if is_real { f64::from_bits(bits) } else { bits as i64 as f64 };
        Ok(match self {
            Self::And | Self::Or => {
                let decisive = Some((self == Self::Or).into());
                let right_decides =
                    |a, b: Option<u64>| b == decisive || a != decisive && b.is_none();
                pairs.map(|(a, b)| if right_decides(a, b) { b } else { a }).collect()
            }
            Self::Compare(results) => {
                let result = |order: Ordering| results[(order as i8 + 1) as usize].into();
                let order = |a: u64, b: u64| match is_real {
                    [false, false] => a.cast_signed().cmp(&b.cast_signed()),
                    // An integer that rounds to the real may still differ from it.
                    [a_is, b_is] => {
                        let whole = |bits: u64, is_real| match is_real {
                            true => f64::from_bits(bits) as i128,
                            false => bits.cast_signed().into(),
                        };
                        let rough = real(a, a_is).partial_cmp(&real(b, b_is));
                        rough.unwrap_or(Ordering::Equal).then(whole(a, a_is).cmp(&whole(b, b_is)))
                    }
                };
                pairs.map(|(a, b)| Some(result(order(a?, b?)))).collect()
            }
            _ if is_real.contains(&true) => {
                let apply =
                    |a, b| real_bits(self.on_reals(real(a, is_real[0]), real(b, is_real[1])));
                pairs.map(|(a, b)| apply(a?, b?)).collect()
            }
            _ => {
                let mut fits = true;
                let values = pairs.map(|(a, b)| {
                    let divides = matches!(self, Self::Divide | Self::Remainder);
                    let (a, b) = (a? as i64, b.filter(|&b| b != 0 || !divides)? as i64);
                    let result = self.on_integers(a, b);
                    fits &= result.is_some();
                    result.map(i64::cast_unsigned)
                });
                let values = values.collect();
                // SQLite goes over to reals for those rows alone.
                return if fits { Ok(values) } else { Err(Stop::Unfit) };
            }
        })
    }

    #[inline]
    fn on_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            _ => a.checked_rem(b),
        }
    }

    #[inline]
    fn on_reals(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide if b != 0.0 => a / b,
            _ => f64::NAN,
        }
    }
}
