//! Ways through SQLite's syntax tree, and new pieces of it.

use sqlite3_parser::ast::{
    As, Cmd, Expr, FunctionTail, Id, JoinConstraint, Name, OneSelect, Operator, Over, ResultColumn,
    Select, SelectBody, SelectTable, SortedColumn, Stmt,
};

pub fn text(select: &Select) -> String {
    Cmd::Stmt(Stmt::Select(select.clone().into())).to_string()
}

pub fn quoted(name: &str) -> Box<str> {
    format!("\"{name}\"").into()
}

pub fn identifier(name: &str) -> Expr {
    Expr::Id(Id(quoted(name)))
}

/// The table, if one is given, and the name.
pub fn reference(expr: &Expr) -> Option<(Option<&Name>, Name)> {
    match expr {
        Expr::Id(Id(name)) | Expr::Name(Name(name)) => Some((None, Name(name.clone()))),
        Expr::Qualified(table, name) => Some((Some(table), name.clone())),
        _ => None,
    }
}

pub fn alias(alias: &As) -> &Name {
    let (As::As(name) | As::Elided(name)) = alias;
    name
}

/// Without the parentheses and collations around it.
pub fn innermost(expr: &Expr) -> &Expr {
    match expr {
        Expr::Parenthesized(inner) if inner.len() == 1 => innermost(&inner[0]),
        Expr::Collate(inner, _) => innermost(inner),
        _ => expr,
    }
}

/// Adds the terms that `and` joins.
pub fn split_conjunction(expr: Expr, terms: &mut Vec<Expr>) {
    match expr {
        Expr::Binary(left, Operator::And, right) => {
            split_conjunction(*left, terms);
            split_conjunction(*right, terms);
        }
        Expr::Parenthesized(mut inner) if inner.len() == 1 => {
            split_conjunction(inner.remove(0), terms);
        }
        term => terms.push(term),
    }
}

pub fn conjunction(terms: Vec<Expr>) -> Option<Expr> {
    let terms = terms.into_iter().map(|term| Expr::Parenthesized(vec![term]));
    terms.reduce(|left, right| Expr::Binary(left.into(), Operator::And, right.into()))
}

/// The expressions directly inside `expr`, and its subquery.
pub fn parts(expr: &mut Expr) -> (Vec<&mut Expr>, Option<&mut Select>) {
    let operands: Vec<&mut Expr> = match expr {
        Expr::Exists(select) | Expr::Subquery(select) => return (Vec::new(), Some(select)),
        Expr::InSelect { lhs, rhs, .. } => return (vec![lhs], Some(rhs)),
        Expr::Between { lhs, start, end, .. } => vec![lhs, start, end],
        Expr::Binary(left, _, right) => vec![left, right],
        Expr::Case { base, when_then_pairs, else_expr } => {
            let pairs = when_then_pairs.iter_mut().flat_map(|(when, then)| [when, then]);
            pairs.chain(base.as_deref_mut()).chain(else_expr.as_deref_mut()).collect()
        }
        Expr::Cast { expr: operand, .. }
        | Expr::Collate(operand, _)
        | Expr::IsNull(operand)
        | Expr::NotNull(operand)
        | Expr::Unary(_, operand) => vec![operand],
        Expr::FunctionCall { args, filter_over, .. } => {
            args.iter_mut().flatten().chain(tail_parts(filter_over)).collect()
        }
        Expr::FunctionCallStar { filter_over, .. } => tail_parts(filter_over),
        Expr::InList { lhs, rhs, .. } => rhs.iter_mut().flatten().chain([&mut **lhs]).collect(),
        Expr::Like { lhs, rhs, escape, .. } => {
            [&mut **lhs, rhs].into_iter().chain(escape.as_deref_mut()).collect()
        }
        Expr::Parenthesized(inner) => inner.iter_mut().collect(),
        _ => Vec::new(),
    };
    (operands, None)
}

pub fn tail_parts(tail: &mut Option<FunctionTail>) -> Vec<&mut Expr> {
    let Some(FunctionTail { filter_clause, over_clause }) = tail else { return Vec::new() };
    let mut parts: Vec<_> = filter_clause.as_deref_mut().into_iter().collect();
    if let Some(Over::Window(window)) = over_clause.as_deref_mut() {
        parts.extend(window.partition_by.iter_mut().flatten());
        parts.extend(sort_terms(&mut window.order_by));
    }
    parts
}

pub fn sort_terms(order: &mut Option<Vec<SortedColumn>>) -> impl Iterator<Item = &mut Expr> {
    order.iter_mut().flatten().map(|term| &mut term.expr)
}

/// The parts that `union` and the like join.
pub fn cores(body: &mut SelectBody) -> impl Iterator<Item = &mut OneSelect> {
    let rest = body.compounds.iter_mut().flatten().map(|compound| &mut compound.select);
    std::iter::once(&mut body.select).chain(rest)
}

/// The queries directly inside `select`.
pub fn nested(select: &mut Select) -> Vec<&mut Select> {
    let ctes = select.with.iter_mut().flat_map(|with| &mut with.ctes);
    let mut found: Vec<&mut Select> = ctes.map(|cte| &mut *cte.select).collect();
    let mut exprs: Vec<&mut Expr> = sort_terms(&mut select.order_by).collect();
    for core in cores(&mut select.body) {
        let OneSelect::Select { columns, from, where_clause, having, .. } = core else { continue };
        exprs.extend(where_clause.as_deref_mut().into_iter().chain(having.as_deref_mut()));
        exprs.extend(columns.iter_mut().filter_map(|column| match column {
            ResultColumn::Expr(expr, _) => Some(expr),
            _ => None,
        }));
        let Some(from) = from else { continue };
        let mut tables: Vec<_> = from.select.as_deref_mut().into_iter().collect();
        for join in from.joins.iter_mut().flatten() {
            tables.push(&mut join.table);
            if let Some(JoinConstraint::On(expr)) = &mut join.constraint {
                exprs.push(expr);
            }
        }
        found.extend(tables.into_iter().filter_map(|table| match table {
            SelectTable::Select(select, _) => Some(&mut **select),
            _ => None,
        }));
    }
    while let Some(expr) = exprs.pop() {
        let (operands, subquery) = parts(expr);
        exprs.extend(operands);
        found.extend(subquery);
    }
    found
}
