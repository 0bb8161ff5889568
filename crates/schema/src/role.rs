//! What columns and tables mean to the code that handles all of them alike.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// The time at which a row's period starts.
    Start,
    End,
    /// The time of a row that has no period.
    Instant,
    /// A kernel's `dispatch_id`. A row without a time of its own is cropped with that kernel.
    Dispatch,
    /// A position in the table of this name.
    Position(&'static str),
}

impl Role {
    /// Whether the column holds a reading of the process's clock.
    pub fn is_time(self) -> bool {
        matches!(self, Self::Start | Self::End | Self::Instant)
    }
}

/// How the rows of a table that has times or dispatches bear on a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// They are cropped, and make up the time range of their process.
    Activity,
    /// They say more about an activity: they are cropped, but do not widen the time range.
    Detail,
    /// They say how the run was recorded, which holds for any period of it, so they stay.
    WholeRun,
}
