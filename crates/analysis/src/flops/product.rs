//! Matrix products.

use std::fmt;

use super::inputs::{broadcast, product};
use super::{Element, Inputs, Tensor, Work};
use crate::category::bare_operator;

/// `batch` products of an `m` by `k` and a `k` by `n` matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub batch: f64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub element: Option<Element>,
    bytes: Option<f64>,
}

impl Product {
    pub fn of(operator: &str, inputs: &Inputs) -> Option<Self> {
        let name = bare_operator(operator);
        let (first, is_transposed) = match name {
            "mm" | "bmm" | "mv" | "dot" | "vdot" | "matmul" | "scaled_mm" | "int_mm" => (0, false),
            "addmm" | "addmv" | "addbmm" | "baddbmm" | "addmm_activation" => (1, false),
            "cutlass_scaled_mm" => (1, false),
            "linear" | "weight_int8pack_mm" | "rocm_unquantized_gemm" => (0, true),
            _ if name.starts_with("gemm_a16w16") || name.starts_with("gemm_a8w8") => (0, true),
            _ => return None,
        };
        let [left, right] = inputs.tensors.get(first..)?.first_chunk()?;
        if name.ends_with("mm") && left.sizes.len().min(right.sizes.len()) < 2 {
            return None;
        }
        let (left_batch, m, k) = match &left.sizes[..] {
            [batch @ .., m, k] => (batch, *m, *k),
            vector => (&[][..], 1, *vector.first()?),
        };
        let (right_batch, inner, n) = match &right.sizes[..] {
            [batch @ .., n, k] if is_transposed => (batch, *k, *n),
            [batch @ .., k, n] => (batch, *k, *n),
            vector => (&[][..], *vector.first()?, 1),
        };
        let batch = product(&broadcast(left_batch, right_batch).filter(|_| inner == k)?);
        let results = m as f64 * n as f64 * if name == "addbmm" { 1.0 } else { batch };
        let added = match name {
            "linear" => inputs.tensors.get(2),
            _ => inputs.tensors.first().filter(|_| name.contains("add")),
        };
        let result_bytes = match name {
            "int_mm" => Some(4.0 * results),
            "cutlass_scaled_mm" => inputs.tensors[0].bytes(),
            "scaled_mm" => scaled_result_bytes(inputs).map(|bytes| bytes * results),
            _ => None,
        };
        let result_bytes = result_bytes.or(left.bytes_of(results));
        let parts = [left.bytes(), right.bytes(), added.map_or(Some(0.0), Tensor::bytes)];
        let bytes = parts.into_iter().chain([result_bytes]).sum();
        Some(Self { batch, m, n, k, element: left.element, bytes })
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.batch * product(&[self.m, self.n, self.k])
    }

    pub(super) fn work(&self) -> Work {
        Work::new(self.flops(), self.bytes, self.element)
    }
}

/// As `1024x2048x8192`, or `32 of 1024x64x1024`.
impl fmt::Display for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.batch != 1.0 {
            write!(formatter, "{} of ", self.batch)?;
        }
        write!(formatter, "{}x{}x{}", self.m, self.k, self.n)
    }
}

/// From `out_dtype`, which is a number of PyTorch's `ScalarType`.
fn scaled_result_bytes(inputs: &Inputs) -> Option<f64> {
    match inputs.integer(6)? {
        5 | 15 => Some(2.0),
        6 => Some(4.0),
        _ => None,
    }
}
