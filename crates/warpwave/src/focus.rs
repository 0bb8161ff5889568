//! The arguments that choose what `report` and `diff` judge.

use analysis::steps::{Focus, Phase};

#[derive(clap::Args)]
pub struct FocusArguments {
    /// Judge start-up and warm-up too, not only the steady steps
    #[arg(long, group = "focus")]
    whole_run: bool,
    /// Only what the ranges of this name launched, such as `request`
    #[arg(long, value_name = "NAME", group = "focus")]
    range: Option<String>,
    /// In generation, judge these steps; by default decode, unless prefill takes most of the time
    #[arg(long, value_enum, ignore_case = true, group = "focus")]
    phase: Option<GenerationPhase>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GenerationPhase {
    Prefill,
    Decode,
}

impl FocusArguments {
    pub fn focus(&self) -> Focus {
        let otherwise = match self.phase {
            Some(GenerationPhase::Prefill) => Focus::Phase(Phase::Prefill),
            Some(GenerationPhase::Decode) => Focus::Phase(Phase::Decode),
            None if self.whole_run => Focus::WholeRun,
            None => Focus::Steady,
        };
        self.range.clone().map_or(otherwise, Focus::Range)
    }
}
