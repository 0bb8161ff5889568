//! The unit that kernel times are shown in.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeUnit {
    pub name: &'static str,
    pub nanoseconds: f64,
}

const UNITS: [(&str, f64); 4] = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9)];

impl Default for TimeUnit {
    fn default() -> Self {
        Self { name: "ns", nanoseconds: 1.0 }
    }
}

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = UNITS.into_iter().find(|unit| unit.0 == text);
        known.map(|(name, nanoseconds)| Self { name, nanoseconds }).ok_or("choose ns, us, ms or s")
    }
}

impl TimeUnit {
    /// What to divide values of `unit` by, and their unit then.
    pub fn applied_to(self, unit: &str) -> (f64, &str) {
        match unit {
            "ns" | "Nanoseconds" if self != Self::default() => (self.nanoseconds, self.name),
            _ => (1.0, unit),
        }
    }
}
