//! The shares of a critical path.

use std::cmp::Reverse;

use crate::timeline::Leg;

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct PathShares {
    pub total_ns: u64,
    pub kernels_ns: u64,
    /// With memsets.
    pub copies_ns: u64,
    pub gaps_ns: u64,
    pub host_ns: u64,
}

impl PathShares {
    #[inline]
    pub(super) fn add(&mut self, leg: Leg, ns: u64) {
        let part = match leg {
            Leg::Kernels => &mut self.kernels_ns,
            Leg::Copies => &mut self.copies_ns,
            Leg::Gaps => &mut self.gaps_ns,
            Leg::Host => return,
        };
        *part = part.saturating_add(ns);
    }

    /// What the other legs leave of `total_ns` is the host's.
    pub(super) fn of(self, total_ns: u64) -> Self {
        let others = [self.kernels_ns, self.copies_ns, self.gaps_ns];
        Self { total_ns, host_ns: others.into_iter().fold(total_ns, u64::saturating_sub), ..self }
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.add(Leg::Kernels, other.kernels_ns);
        self.add(Leg::Copies, other.copies_ns);
        self.add(Leg::Gaps, other.gaps_ns);
        self.of(self.total_ns.saturating_add(other.total_ns))
    }

    /// The longest first.
    pub fn parts(self) -> [(&'static str, u64); 4] {
        let mut parts = [
            (Leg::Kernels.name(), self.kernels_ns),
            (Leg::Host.name(), self.host_ns),
            (Leg::Copies.name(), self.copies_ns),
            (Leg::Gaps.name(), self.gaps_ns),
        ];
        parts.sort_by_key(|&(_, ns)| Reverse(ns));
        parts
    }
}
