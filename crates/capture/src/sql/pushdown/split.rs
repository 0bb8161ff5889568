//! Splits one SELECT into the work on columns, and a SELECT over the resulting groups.

use sqlite3_parser::ast::{
    As, Distinctness, Name, OneSelect, QualifiedName, ResultColumn, SelectTable, SortedColumn,
};

use super::groups::Grouping;
use super::rewrite::Rewriter;
use super::scope::Scope;
use super::steps::Step;
use super::{Pass, SCHEMA, syntax};

pub struct Split {
    pub steps: Vec<Step>,
    pub grouping: Grouping,
    pub core: OneSelect,
    pub order: Option<Vec<SortedColumn>>,
}

impl Pass<'_> {
    /// `table` will hold the groups. `None` if the query does not group, or needs its rows.
    pub fn split(
        &self,
        mut core: OneSelect,
        mut order: Option<Vec<SortedColumn>>,
        table: &str,
    ) -> Option<Split> {
        let OneSelect::Select {
            distinctness,
            columns,
            from: Some(from),
            where_clause,
            group_by,
            having,
            window_clause: None,
        } = &mut core
        else {
            return None;
        };
        let mut terms = Vec::new();
        let mut scope = Scope::new(from, &self.pushdown.relations, &mut terms)?;
        where_clause.take().into_iter().for_each(|it| syntax::split_conjunction(*it, &mut terms));
        let mut conditions = Vec::new();
        terms.retain(|term| scope.compile_condition(term).map(|it| conditions.push(it)).is_none());

        let mut rewriter = Rewriter {
            connection: self.connection,
            functions: &self.functions,
            scope,
            grouping: Grouping::default(),
            aliases: Vec::new(),
            has_aggregate: false,
            has_window: false,
        };
        rewriter.rewrite_results(columns)?;
        // Here alone a result's name comes before a column's.
        let is_alias = |expr: &_| {
            let name = syntax::reference(syntax::innermost(expr));
            name.is_some_and(|(table, name)| table.is_none() && rewriter.aliases.contains(&name))
        };
        let sorted: Vec<_> = syntax::sort_terms(&mut order).filter(|it| !is_alias(it)).collect();
        let rest = terms.iter_mut().chain(group_by.iter_mut().flatten());
        rest.chain(having.as_deref_mut()).chain(sorted).try_for_each(|it| rewriter.rewrite(it))?;

        let Rewriter { scope, grouping, has_aggregate, has_window, .. } = rewriter;
        // The rows of a join come in another order here, which DISTINCT would show.
        let drops_repeats =
            *distinctness == Some(Distinctness::Distinct) && !has_window && from.joins.is_none();
        if !(has_aggregate || group_by.is_some() || drops_repeats) {
            return None;
        }
        *where_clause = syntax::conjunction(terms).map(Box::new);
        let table = QualifiedName::fullname(Name(SCHEMA.into()), Name(table.into()));
        (from.select, from.joins) = (Some(SelectTable::Table(table, None, None).into()), None);
        Some(Split { steps: scope.steps(conditions)?, grouping, core, order })
    }
}

impl Rewriter<'_> {
    fn rewrite_results(&mut self, columns: &mut [ResultColumn]) -> Option<()> {
        let (mut given, mut added) = (Vec::new(), Vec::new());
        for column in columns {
            let ResultColumn::Expr(expr, alias) = column else { return None };
            match (&*alias, syntax::reference(syntax::innermost(expr))) {
                (Some(alias), _) => given.push(syntax::alias(alias).clone()),
                // An outer query knows the column by this name.
                (None, Some((_, name))) if self.scope.find(syntax::innermost(expr)).is_some() => {
                    added.push(name.clone());
                    *alias = Some(As::As(name));
                }
                (None, _) => {}
            }
            self.rewrite(expr)?;
        }
        self.aliases = given;
        added.iter().all(|name| !self.aliases.contains(name)).then_some(())
    }
}
