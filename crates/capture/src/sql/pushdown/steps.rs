//! The order in which tables are joined, and where each filter applies.

use std::sync::Arc;

use sqlite3_parser::ast::Expr;

use super::compile::EQUAL;
use super::formula::{Formula, Node, Operation};
use super::scope::Scope;
use crate::sql::attribute::Type;
use crate::sql::relation::{Limit, Relation};

/// Brings in one table. The first is scanned, and the others are looked up.
pub struct Step {
    pub relation: Arc<Relation>,
    /// The attributes that are read, and the slot of each.
    pub attributes: Vec<usize>,
    pub slots: Vec<usize>,
    /// Slots that must be equal: one of an earlier table, and one of this.
    pub keys: Vec<[usize; 2]>,
    pub is_outer: bool,
    pub filters: Vec<Formula>,
}

impl Scope<'_> {
    /// `None` unless every table can be looked up by an identifier. A join on other columns alone,
    /// such as `pid`, usually has a range of times beside it, which suits SQLite's indexes better.
    pub fn steps(mut self, mut conditions: Vec<Formula>) -> Option<Vec<Step>> {
        let mut outer = Vec::new();
        for member in 0..self.members.len() {
            let terms = self.members[member].outer.clone();
            let compile = |terms: Vec<Expr>| terms.iter().map(|it| self.compile(it)).collect();
            outer.push(terms.map(compile).map_or(Some(None), |all: Option<Vec<_>>| all.map(Some))?);
        }
        let is_fixed = outer.iter().any(Option::is_some);
        let mut waiting: Vec<usize> = (0..self.members.len()).collect();
        if !is_fixed {
            waiting.sort_by_key(|&it| std::cmp::Reverse(self.members[it].relation.row_count()));
        }
        let (mut joined, mut steps) = (Vec::new(), Vec::new());
        while !waiting.is_empty() {
            let can_follow = |&member: &usize| {
                let conditions = outer[member].as_ref().unwrap_or(&conditions).iter();
                let mut keys = conditions.filter_map(|it| self.key(it, &joined, member)).flatten();
                joined.is_empty() || keys.any(|slot| self.attribute(slot).is_identifier())
            };
            let next = waiting.iter().position(can_follow).filter(|&at| at == 0 || !is_fixed)?;
            let (member, mut keys) = (waiting.remove(next), Vec::new());
            outer[member].as_mut().unwrap_or(&mut conditions).retain(|condition| {
                self.key(condition, &joined, member).map(|key| keys.push(key)).is_none()
            });
            if outer[member].as_ref().is_some_and(|rest| !rest.is_empty()) {
                return None;
            }
            joined.push(member);
            let filters = conditions.extract_if(.., |it| self.is_within(it, &joined)).collect();
            let own = self.slots.iter().enumerate().filter(|(_, slot)| slot.member == member);
            let (slots, attributes) = own.map(|(at, slot)| (at, slot.attribute)).unzip();
            let (relation, is_outer) =
                (self.members[member].relation.clone(), outer[member].is_some());
            steps.push(Step { relation, attributes, slots, keys, is_outer, filters });
        }
        Some(steps)
    }

    fn key(&self, condition: &Formula, joined: &[usize], member: usize) -> Option<[usize; 2]> {
        let Node::Binary(EQUAL, operands) = &condition.node else { return None };
        let slot = |operand: &Formula| match operand.node {
            Node::Slot(slot) if operand.sql_type != Type::Real => Some(slot),
            _ => None,
        };
        let (a, b) = (slot(&operands[0])?, slot(&operands[1])?);
        [[a, b], [b, a]].into_iter().find(|&[earlier, own]| {
            joined.contains(&self.slots[earlier].member) && self.slots[own].member == member
        })
    }

    fn is_within(&self, condition: &Formula, members: &[usize]) -> bool {
        let mut is_within = true;
        condition
            .for_each_slot(&mut |slot| is_within &= members.contains(&self.slots[slot].member));
        is_within
    }
}

impl Step {
    /// What the filters say of the table's integers.
    pub fn limits(&self) -> Vec<Limit> {
        let (mut waiting, mut limits): (Vec<_>, _) = (self.filters.iter().collect(), Vec::new());
        while let Some(filter) = waiting.pop() {
            match &filter.node {
                Node::Binary(Operation::And, operands) => waiting.extend(&**operands),
                Node::Binary(Operation::Compare(results), operands) => {
                    limits.extend(self.limit(*results, operands));
                }
                _ => {}
            }
        }
        limits
    }

    fn limit(&self, [less, _, greater]: [bool; 3], operands: &[Formula; 2]) -> Option<Limit> {
        let (&Node::Slot(slot), &Node::Constant(bits)) = (&operands[0].node, &operands[1].node)
        else {
            return None;
        };
        let attribute = self.attributes[self.slots.iter().position(|&own| own == slot)?];
        let least = if less { i64::MIN } else { bits.cast_signed() };
        let most = if greater { i64::MAX } else { bits.cast_signed() };
        let are_integers = operands.iter().all(|operand| operand.sql_type == Type::Integer);
        are_integers.then_some(Limit { attribute, range: least..=most })
    }
}
