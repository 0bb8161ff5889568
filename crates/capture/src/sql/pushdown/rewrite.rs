//! Makes expressions speak of groups in place of rows. What an aggregate function adds up becomes
//! a measure; any other use of a row becomes a key, so that SQLite still sees each distinct value.

use rusqlite::Connection;
use sqlite3_parser::ast::{Distinctness, Expr, Id, Literal, Name, UnaryOperator};

use super::formula::{Formula, Node};
use super::groups::{Aggregate, Grouping};
use super::scope::Scope;
use super::{position_in, syntax};
use crate::sql::attribute::Type;
use crate::sql::statistics::Statistic;

pub struct Rewriter<'a> {
    pub connection: &'a Connection,
    /// The scalar functions that always give the same for the same arguments.
    pub functions: &'a [String],
    pub scope: Scope<'a>,
    pub grouping: Grouping,
    /// The names of result columns that an expression may use.
    pub aliases: Vec<Name>,
    pub has_aggregate: bool,
    pub has_window: bool,
}

pub fn key_name(position: usize) -> String {
    format!("key {position}")
}

pub fn measure_name(position: usize) -> String {
    format!("measure {position}")
}

impl Rewriter<'_> {
    /// `None` if the expression needs the rows themselves.
    pub fn rewrite(&mut self, expr: &mut Expr) -> Option<()> {
        // A cast stays, for the affinity that it gives.
        let is_cast = matches!(syntax::innermost(expr), Expr::Cast { .. });
        if let Some(formula) = self.scope.compile(expr).filter(|it| has_slot(it) && !is_cast) {
            let is_column = matches!(formula.node, Node::Slot(_));
            let key = syntax::identifier(&key_name(position_in(&mut self.grouping.keys, formula)));
            // The sign takes away the column's affinity, which the expression did not have.
            *expr = if is_column { key } else { Expr::unary(UnaryOperator::Positive, key) };
            return Some(());
        }
        if let Some((table, name)) = syntax::reference(expr) {
            let is_truth = ["true", "false"].iter().any(|word| name.0.eq_ignore_ascii_case(word));
            return (table.is_none() && (is_truth || self.aliases.contains(&name))).then_some(());
        }
        if let Expr::FunctionCallStar { name, filter_over } = expr {
            let (name, filter_over) = (name.clone(), filter_over.take());
            let (distinctness, args, order_by) = (None, None, None);
            *expr = Expr::FunctionCall { name, distinctness, args, order_by, filter_over };
        }
        match expr {
            Expr::FunctionCall { .. } => self.rewrite_call(expr),
            Expr::DoublyQualified(..) | Expr::InTable { .. } => None,
            _ => self.rewrite_parts(expr),
        }
    }

    fn rewrite_parts(&mut self, expr: &mut Expr) -> Option<()> {
        let (operands, subquery) = syntax::parts(expr);
        if let Some(subquery) = subquery {
            // One that stands on its own uses no row of this query.
            self.connection.prepare(&syntax::text(subquery)).ok()?;
        }
        operands.into_iter().try_for_each(|operand| self.rewrite(operand))
    }

    fn rewrite_call(&mut self, expr: &mut Expr) -> Option<()> {
        let Expr::FunctionCall { name, distinctness, args, order_by: None, filter_over } = expr
        else {
            return None;
        };
        let (function, count) = (Name(name.0.clone()), args.as_ref().map_or(0, Vec::len));
        let aggregate = match Statistic::ALL.into_iter().find(|it| function == it.name()) {
            Some(statistic) => Some(Aggregate::Tally(statistic)),
            None if count == 1 && function == "min" => Some(Aggregate::Least),
            None => (count == 1 && function == "max").then_some(Aggregate::Most),
        };
        if filter_over.as_ref().is_some_and(|tail| tail.over_clause.is_some()) {
            self.has_window = true;
            return self.rewrite_parts(expr);
        }
        let Some(aggregate) = aggregate else {
            self.functions.iter().find(|known| function == known.as_str())?;
            return self.rewrite_parts(expr);
        };
        self.has_aggregate = true;
        let mut arguments = args.clone().unwrap_or_default();
        if arguments.is_empty() {
            arguments.push(Expr::Literal(Literal::Numeric("1".into())));
        }
        let is_distinct = *distinctness == Some(Distinctness::Distinct);
        if is_distinct || self.measure(aggregate, &mut arguments[0]).is_none() {
            // To these, a value that comes again makes no difference.
            let ignores_repeats = is_distinct || !matches!(aggregate, Aggregate::Tally(_));
            return ignores_repeats.then(|| self.rewrite_parts(expr))?;
        }
        if let Aggregate::Tally(statistic) = aggregate {
            *name = Id(syntax::quoted(&statistic.merging_name()));
        }
        let rest = args.insert(arguments).iter_mut().skip(1);
        rest.chain(syntax::tail_parts(filter_over)).try_for_each(|part| self.rewrite(part))
    }

    fn measure(&mut self, aggregate: Aggregate, expr: &mut Expr) -> Option<()> {
        match expr {
            Expr::Literal(Literal::Null) => Some(()),
            // Each group then picks the measure of its branch.
            Expr::Case { base, when_then_pairs, else_expr } => {
                for (when, then) in when_then_pairs {
                    self.rewrite(when)?;
                    self.measure(aggregate, then)?;
                }
                base.iter_mut().try_for_each(|base| self.rewrite(base))?;
                else_expr.iter_mut().try_for_each(|otherwise| self.measure(aggregate, otherwise))
            }
            _ => {
                let formula = self.scope.compile(expr)?;
                let aggregate = match aggregate {
                    Aggregate::Tally(statistic) => Aggregate::Tally(statistic.basis()),
                    extreme => extreme,
                };
                if formula.sql_type == Type::Text && aggregate != Aggregate::Tally(Statistic::Count)
                {
                    return None;
                }
                let position = position_in(&mut self.grouping.measures, (aggregate, formula));
                *expr = syntax::identifier(&measure_name(position));
                Some(())
            }
        }
    }
}

fn has_slot(formula: &Formula) -> bool {
    let mut has_slot = false;
    formula.for_each_slot(&mut |_| has_slot = true);
    has_slot
}
