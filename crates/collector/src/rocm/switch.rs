//! A context that runs only in windows.

use std::sync::atomic::{AtomicBool, Ordering};

use vendor::Result;
use vendor::rocprofiler::{Context, Sdk};

pub struct Switch {
    pub context: Context,
    is_wanted: AtomicBool,
    is_on: AtomicBool,
}

impl Switch {
    pub fn new(sdk: &Sdk) -> Result<Self> {
        let (is_wanted, is_on) = Default::default();
        Ok(Self { context: sdk.create_context()?, is_wanted, is_on })
    }

    /// Calls must not overlap.
    pub fn set(&self, sdk: &Sdk, on: bool) -> Result<()> {
        self.want(on);
        self.follow(sdk)
    }

    pub fn want(&self, on: bool) {
        self.is_wanted.store(on, Ordering::Relaxed);
    }

    /// Starts or stops the context, as was last wanted. Calls must not overlap.
    pub fn follow(&self, sdk: &Sdk) -> Result<()> {
        let on = self.is_wanted.load(Ordering::Relaxed);
        if self.is_on.swap(on, Ordering::Relaxed) == on {
            return Ok(());
        }
        if on { sdk.start(self.context) } else { sdk.stop(self.context) }
    }
}
