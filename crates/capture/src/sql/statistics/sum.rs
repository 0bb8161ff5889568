//! A sum whose value does not depend on how its terms were split into parts.

use super::Number;

/// Integers add up exactly. Reals carry their rounding error along, as in SQLite.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    integer: i128,
    real: f64,
    error: f64,
    has_real: bool,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, number: Number) {
        self.count += 1;
        match number {
            Number::Integer(integer) => self.integer += i128::from(integer),
            Number::Real(real) => {
                self.has_real = true;
                self.add_real(real);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.integer += other.integer;
        self.has_real |= other.has_real;
        self.add_real(other.real);
        self.error += other.error;
    }

    /// Neumaier's form of compensated summation.
    #[inline]
    fn add_real(&mut self, term: f64) {
        let (old, new) = (self.real, self.real + term);
        self.error += if old.abs() > term.abs() { (old - new) + term } else { (term - new) + old };
        self.real = new;
    }

    /// `None` if a term was real.
    pub fn integer(&self) -> Option<i128> {
        (!self.has_real).then_some(self.integer)
    }

    pub fn real(mut self) -> f64 {
        let rounded = self.integer as f64;
        self.add_real(rounded);
        self.add_real((self.integer - rounded as i128) as f64);
        if self.error.is_finite() { self.real + self.error } else { self.real }
    }
}
