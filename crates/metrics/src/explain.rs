//! A metric's formulas, with the value of everything in them.

use crate::batch::Batch;
use crate::catalog::Metric;
use crate::expression::{Formula, Statistic, Term};
use crate::{Catalog, Groups, Normalization, Profile, Value};

/// Something that a formula names.
#[derive(Clone, Debug)]
pub struct Ingredient {
    pub name: String,
    /// What a named quantity stands for.
    pub definition: Option<Formula>,
    /// It differs from dispatch to dispatch, and `value` is its sum.
    pub is_summed: bool,
    pub value: Value,
}

/// The quantities, counters and facts behind `metric`, on the dispatches `rows`.
pub fn explain(
    catalog: &Catalog,
    profile: &Profile,
    (metric, channel): (&Metric, u32),
    rows: &[u32],
    normalization: Normalization,
) -> Vec<Ingredient> {
    let definitions = &catalog.definitions;
    let mut batch = Batch::new(profile, definitions, normalization);
    batch.lowering.channel = Some(channel);
    let mut planned = Vec::new();
    for term in definitions.names_in(&metric.formulas, normalization) {
        let (formula, definition): (Formula, _) = match term {
            Term::Name(name) => {
                (Term::Name(name.clone()).into(), definitions.of(name, normalization))
            }
            Term::Variable(name) => {
                (Term::Variable(name.clone()).into(), definitions.of(name, normalization))
            }
            Term::Channel(name, None) => {
                let all = Term::Channel(name.clone(), None).into();
                (Term::Reduce(Statistic::Sum, all, [].into()).into(), None)
            }
            Term::Channel(name, index) => (Term::Channel(name.clone(), index.clone()).into(), None),
            Term::Accumulate(name, resolution) => {
                (Term::Accumulate(name.clone(), resolution.clone()).into(), None)
            }
            _ => continue,
        };
        let lowered = batch.lowering.value(&formula);
        let is_summed = lowered.is_ok_and(|id| batch.lowering.graph.traits(id).is_column);
        let ticket = batch.add(&formula.over_dispatches(Statistic::Sum));
        planned.push((formula.to_string(), definition.cloned(), is_summed, ticket));
    }
    let outcome = batch.run(&Groups::from_iter([rows.iter().copied()]));
    let ingredients = planned.into_iter().map(|(name, definition, is_summed, ticket)| Ingredient {
        name,
        definition,
        is_summed,
        value: outcome.value(&ticket, 0),
    });
    ingredients.collect()
}
