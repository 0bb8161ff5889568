//! The page knows a kernel by its position in the summary, in every view.

use std::collections::HashMap;

use analysis::summary::Summary;

pub struct KernelIds<'a>(HashMap<&'a str, usize>);

impl<'a> KernelIds<'a> {
    pub fn new(summary: &Summary<'a>) -> Self {
        Self(summary.kernels.iter().map(|kernel| kernel.name).zip(0..).collect())
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.0.get(name).copied()
    }
}
