//! Keeps what a verb prints, for a caller in the same process.

use std::cell::RefCell;

use analysis::Table;

#[derive(Default)]
pub struct Answer {
    /// What CSV would hold, if the verb prints rows.
    pub table: Option<Table>,
    pub text: String,
    /// What would go to standard error.
    pub notes: Vec<String>,
}

thread_local! {
    static ANSWER: RefCell<Option<Answer>> = const { RefCell::new(None) };
}

/// Gathers all that this thread prints during `work`.
pub fn gather<E>(work: impl FnOnce() -> Result<(), E>) -> Result<Answer, E> {
    ANSWER.set(Some(Answer::default()));
    let outcome = work();
    let answer = ANSWER.take().unwrap_or_default();
    outcome.map(|()| answer)
}

pub(crate) fn is_on() -> bool {
    ANSWER.with_borrow(Option::is_some)
}

/// False if nothing is being gathered, so that the caller must print.
pub(crate) fn keep(add: impl FnOnce(&mut Answer)) -> bool {
    ANSWER.with_borrow_mut(|answer| answer.as_mut().map(add).is_some())
}
