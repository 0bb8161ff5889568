//! The tables after FROM, and the columns of them that a query uses.

use std::sync::Arc;

use sqlite3_parser::ast::{
    Expr, FromClause, JoinConstraint, JoinOperator, JoinType, Name, Operator, SelectTable,
};

use super::formula::{Formula, Node};
use super::syntax;
use crate::sql::attribute::Attribute;
use crate::sql::catalog::Catalog;
use crate::sql::relation::Relation;

pub struct Member<'a> {
    pub relation: &'a Arc<Relation>,
    name: Name,
    /// For the right side of a left join, the terms of its condition.
    pub outer: Option<Vec<Expr>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    pub member: usize,
    pub attribute: usize,
}

pub struct Scope<'a> {
    pub members: Vec<Member<'a>>,
    pub slots: Vec<Slot>,
}

impl<'a> Scope<'a> {
    /// Adds the conditions of inner joins to `terms`. `None` unless all are tables of the capture.
    pub fn new(
        from: &FromClause,
        relations: &'a [Arc<Relation>],
        terms: &mut Vec<Expr>,
    ) -> Option<Self> {
        let members = vec![member(from.select.as_ref()?, relations)?];
        let mut scope = Self { members, slots: Vec::new() };
        for join in from.joins.iter().flatten() {
            let kind = match join.operator {
                JoinOperator::TypedJoin(Some(kind)) => kind,
                JoinOperator::TypedJoin(None) | JoinOperator::Comma => JoinType::INNER,
            };
            let mut new = member(&join.table, relations)?;
            let is_namesake = scope.members.iter().any(|member| member.name == new.name);
            if is_namesake || kind.intersects(JoinType::NATURAL | JoinType::RIGHT) {
                return None;
            }
            let own =
                if kind.contains(JoinType::LEFT) { new.outer.insert(vec![]) } else { &mut *terms };
            match &join.constraint {
                Some(JoinConstraint::On(expr)) => syntax::split_conjunction(expr.clone(), own),
                // A name alone means the first table that has it, which is USING's left side.
                Some(JoinConstraint::Using(names)) => own.extend(names.iter().map(|name| {
                    let right = Expr::Qualified(new.name.clone(), name.clone());
                    Expr::Binary(Expr::Name(name.clone()).into(), Operator::Equals, right.into())
                })),
                None => {}
            }
            scope.members.push(new);
        }
        Some(scope)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.members[0].relation.catalog
    }

    /// SQLite has already refused names that are ambiguous.
    pub fn find(&self, expr: &Expr) -> Option<Slot> {
        let (table, name) = syntax::reference(expr)?;
        self.members.iter().enumerate().find_map(|(member, own)| {
            let attribute = own.relation.attributes.iter().position(|it| name == it.name)?;
            table.is_none_or(|table| *table == own.name).then_some(Slot { member, attribute })
        })
    }

    pub fn column(&mut self, expr: &Expr) -> Option<Formula> {
        let slot = self.find(expr)?;
        let sql_type = self.members[slot.member].relation.attributes[slot.attribute].sql_type();
        Some(Formula { sql_type, node: Node::Slot(super::position_in(&mut self.slots, slot)) })
    }

    pub fn attribute(&self, slot: usize) -> &Attribute {
        let Slot { member, attribute } = self.slots[slot];
        &self.members[member].relation.attributes[attribute]
    }
}

fn member<'a>(table: &SelectTable, relations: &'a [Arc<Relation>]) -> Option<Member<'a>> {
    let SelectTable::Table(table, alias, None) = table else { return None };
    let relation = relations.iter().find(|it| table.name == it.name && table.db_name.is_none())?;
    let name = alias.as_ref().map_or(&table.name, syntax::alias).clone();
    Some(Member { relation, name, outer: None })
}
