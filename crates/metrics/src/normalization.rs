//! What counts are divided by.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Normalization {
    #[default]
    Kernel,
    Wave,
    Cycle,
    Second,
}

impl Normalization {
    pub const ALL: [Self; 4] = [Self::Kernel, Self::Wave, Self::Cycle, Self::Second];

    /// On the command line, and as the quantity that `$denom` stands for.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "per_kernel",
            Self::Wave => "per_wave",
            Self::Cycle => "per_cycle",
            Self::Second => "per_second",
        }
    }

    /// `text` with `{unit}` made `kernel`, `wave`, `cycle` or `second`.
    pub fn fill_in(self, text: &str) -> String {
        text.replace("{unit}", &self.name()["per_".len()..])
    }
}

impl FromStr for Normalization {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        known.ok_or("choose per_kernel, per_wave, per_cycle or per_second")
    }
}
