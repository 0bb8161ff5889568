//! How long work tells its caller where it stands.

pub trait Progress: Sync {
    /// Starts a stage, such as `Reading trace.json`, of `total` steps in any unit.
    fn begin(&self, stage: &str, total: u64);

    fn advance(&self, steps: u64);
}

pub struct NoProgress;

impl Progress for NoProgress {
    fn begin(&self, _stage: &str, _total: u64) {}

    fn advance(&self, _steps: u64) {}
}
