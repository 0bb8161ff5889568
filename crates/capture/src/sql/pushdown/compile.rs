//! From SQL's expressions to formulas. Whatever would make SQLite convert a value is left to it.

use sqlite3_parser::ast::{Expr, Literal, Operator, UnaryOperator};

use super::formula::{Formula, Node, Operation};
use super::scope::Scope;
use crate::sql::attribute::Type;

pub const EQUAL: Operation = Operation::Compare([false, true, false]);
const UNEQUAL: Operation = Operation::Compare([true, false, true]);
const AT_LEAST: Operation = Operation::Compare([false, true, true]);
const AT_MOST: Operation = Operation::Compare([true, true, false]);

/// Bounds the depth of a formula, and the copies that `in` and `between` make of their operand.
const DEPTH: usize = 32;
const LONGEST_LIST: usize = 16;

impl Scope<'_> {
    pub fn compile(&mut self, expr: &Expr) -> Option<Formula> {
        self.formula(expr, DEPTH)
    }

    /// A formula that is 1, 0 or null.
    pub fn compile_condition(&mut self, expr: &Expr) -> Option<Formula> {
        truth(self.compile(expr)?)
    }

    fn formula(&mut self, expr: &Expr, depth: usize) -> Option<Formula> {
        let depth = depth.checked_sub(1)?;
        match expr {
            Expr::Id(_) | Expr::Name(_) | Expr::Qualified(..) => self.column(expr),
            Expr::Parenthesized(inner) if inner.len() == 1 => self.formula(&inner[0], depth),
            Expr::Literal(literal) => self.constant(literal),
            Expr::Unary(UnaryOperator::Negative, operand) => {
                binary(Operation::Subtract, Formula::integer(0), self.formula(operand, depth)?)
            }
            Expr::Unary(UnaryOperator::Not, operand) => {
                negated(self.formula(operand, depth)?, true)
            }
            Expr::Cast { expr, type_name: Some(to) } if to.name.eq_ignore_ascii_case("real") => {
                let one = Formula { sql_type: Type::Real, node: Node::Constant(1_f64.to_bits()) };
                binary(Operation::Multiply, self.formula(expr, depth)?, one)
            }
            Expr::IsNull(operand) => Some(is_null(self.formula(operand, depth)?)),
            Expr::NotNull(operand) => negated(is_null(self.formula(operand, depth)?), true),
            Expr::Binary(left, operator @ (Operator::Is | Operator::IsNot), right) => {
                let test = is_null(self.formula(left, depth)?);
                let test = (**right == Expr::Literal(Literal::Null)).then_some(test)?;
                negated(test, *operator == Operator::IsNot)
            }
            Expr::Binary(left, operator, right) => {
                let operation = operation(*operator)?;
                binary(operation, self.formula(left, depth)?, self.formula(right, depth)?)
            }
            Expr::Between { lhs, not, start, end } => {
                let operand = self.formula(lhs, depth / 4)?;
                let above = binary(AT_LEAST, operand.clone(), self.formula(start, depth)?)?;
                let below = binary(AT_MOST, operand, self.formula(end, depth)?)?;
                negated(binary(Operation::And, above, below)?, *not)
            }
            Expr::InList { lhs, not, rhs: Some(list) } if list.len() <= LONGEST_LIST => {
                let operand = self.formula(lhs, depth / 8)?;
                let any = list.iter().try_fold(Formula::integer(0), |any, item| {
                    let is_equal = binary(EQUAL, operand.clone(), self.formula(item, 2)?)?;
                    binary(Operation::Or, any, is_equal)
                });
                negated(any?, *not)
            }
            _ => None,
        }
    }

    fn constant(&self, literal: &Literal) -> Option<Formula> {
        let (sql_type, bits) = match literal {
            Literal::Numeric(digits) if digits.contains(['.', 'e', 'E']) => {
                (Type::Real, digits.parse::<f64>().ok()?.to_bits())
            }
            Literal::Numeric(digits) => return digits.parse().ok().map(Formula::integer),
            Literal::String(quoted) => {
                let string = quoted.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'");
                (Type::Text, self.catalog().bits_of(&string)?)
            }
            _ => return None,
        };
        Some(Formula { sql_type, node: Node::Constant(bits) })
    }
}

fn operation(operator: Operator) -> Option<Operation> {
    Some(match operator {
        Operator::Add => Operation::Add,
        Operator::Subtract => Operation::Subtract,
        Operator::Multiply => Operation::Multiply,
        Operator::Divide => Operation::Divide,
        Operator::Modulus => Operation::Remainder,
        Operator::And => Operation::And,
        Operator::Or => Operation::Or,
        Operator::Equals => EQUAL,
        Operator::NotEquals => UNEQUAL,
        Operator::GreaterEquals => AT_LEAST,
        Operator::LessEquals => AT_MOST,
        Operator::Greater => Operation::Compare([false, false, true]),
        Operator::Less => Operation::Compare([true, false, false]),
        _ => return None,
    })
}

pub fn binary(operation: Operation, left: Formula, right: Formula) -> Option<Formula> {
    let types = [left.sql_type, right.sql_type];
    let sql_type = match operation {
        EQUAL | UNEQUAL if types == [Type::Text; 2] => Type::Integer,
        _ if types.contains(&Type::Text) => return None,
        Operation::Compare(_) | Operation::And | Operation::Or => Type::Integer,
        _ if types == [Type::Integer; 2] => Type::Integer,
        Operation::Remainder => return None,
        _ => Type::Real,
    };
    let operands = match operation {
        Operation::And | Operation::Or => [truth(left)?, truth(right)?],
        _ => [left, right],
    };
    Some(Formula { sql_type, node: Node::Binary(operation, operands.into()) })
}

fn truth(formula: Formula) -> Option<Formula> {
    match formula.node {
        Node::IsNull(_)
        | Node::Binary(Operation::Compare(_) | Operation::And | Operation::Or, _) => Some(formula),
        _ => binary(UNEQUAL, formula, Formula::integer(0)),
    }
}

fn negated(formula: Formula, not: bool) -> Option<Formula> {
    if not { binary(EQUAL, formula, Formula::integer(0)) } else { Some(formula) }
}

fn is_null(operand: Formula) -> Formula {
    Formula { sql_type: Type::Integer, node: Node::IsNull(operand.into()) }
}
