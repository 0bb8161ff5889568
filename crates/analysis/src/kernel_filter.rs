//! Choosing kernels by what the reports show of them.

use std::collections::BTreeSet;

use capture::{Capture, demangle};

use crate::kernel_tag;

#[derive(Debug, thiserror::Error)]
#[error(
    "no kernel matches `{0}`; give a name or label that `warpwave report` shows, or a part of one"
)]
pub struct NoSuchKernel(String);

/// The default keeps every kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelFilter(Option<BTreeSet<String>>);

impl KernelFilter {
    /// A pattern that is a whole name, mangled or not, a label or `#tag` picks that kernel. Any other picks the
    /// kernels whose name contains it.
    pub fn new(capture: &Capture, patterns: &[String]) -> Result<Self, NoSuchKernel> {
        Self::in_any(&[capture], patterns)
    }

    /// A pattern need only match in one of the captures.
    pub fn in_any(captures: &[&Capture], patterns: &[String]) -> Result<Self, NoSuchKernel> {
        let names = captures.iter().flat_map(|capture| &capture.processes).flat_map(|process| {
            process.tables.launches.iter().map(|launch| &process.strings[launch.name])
        });
        Self::among(names, patterns)
    }

    /// The same, for kernels that are known by name alone.
    pub fn among<'a>(
        names: impl Iterator<Item = &'a str>,
        patterns: &[String],
    ) -> Result<Self, NoSuchKernel> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let names: BTreeSet<&str> = names.collect();
        let mut chosen = BTreeSet::new();
        for pattern in patterns {
            let demangled = demangle(pattern);
            let is_exactly = |name: &&&str| {
                *name == pattern || **name == demangled || pattern.ends_with(&kernel_tag(name))
            };
            let mut matches: Vec<_> = names.iter().filter(is_exactly).collect();
            if matches.is_empty() {
                matches.extend(names.iter().filter(|name| name.contains(pattern)));
            }
            if matches.is_empty() {
                return Err(NoSuchKernel(pattern.clone()));
            }
            chosen.extend(matches.into_iter().map(|name| name.to_string()));
        }
        Ok(Self(Some(chosen)))
    }

    pub fn keeps(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(name))
    }

    pub fn keeps_all(&self) -> bool {
        self.0.is_none()
    }
}
