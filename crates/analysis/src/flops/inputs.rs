//! An operator's recorded inputs as numbers. This is the one place that parses them.

use capture::{Operator, Process};
use serde_json::Value;

/// The type of a tensor's elements, as far as sizes and roofs depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Float8,
    Float16,
    BFloat16,
    Float32,
    Float64,
    /// Of this many bytes; `bool` is one.
    Integer(u8),
}

impl Element {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "float16" => Self::Float16,
            "bfloat16" => Self::BFloat16,
            "float32" => Self::Float32,
            "float64" => Self::Float64,
            "bool" | "int8" | "uint8" => Self::Integer(1),
            "int16" | "uint16" | "short int" => Self::Integer(2),
            "int32" | "uint32" => Self::Integer(4),
            "int64" | "uint64" => Self::Integer(8),
            _ if name.starts_with("float8") || name.starts_with("c10::Float8") => Self::Float8,
            _ => return None,
        })
    }

    pub fn bytes(self) -> u8 {
        match self {
            Self::Float8 => 1,
            Self::Float16 | Self::BFloat16 => 2,
            Self::Float32 => 4,
            Self::Float64 => 8,
            Self::Integer(bytes) => bytes,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Integer(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    pub sizes: Vec<u64>,
    pub element: Option<Element>,
}

impl Tensor {
    pub fn elements(&self) -> f64 {
        product(&self.sizes)
    }

    pub fn bytes(&self) -> Option<f64> {
        self.bytes_of(self.elements())
    }

    /// Of another number of elements of its type.
    pub fn bytes_of(&self, elements: f64) -> Option<f64> {
        Some(elements * f64::from(self.element?.bytes()))
    }
}

/// Exact up to 2^53, and it cannot overflow.
pub fn product(sizes: &[u64]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}

pub fn total_bytes(tensors: &[Tensor]) -> Option<f64> {
    tensors.iter().map(Tensor::bytes).sum()
}

/// The sizes of the result of an operation on tensors of both sizes.
pub fn broadcast(a: &[u64], b: &[u64]) -> Option<Vec<u64>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let (own, shared) = long.split_at(long.len() - short.len());
    let joined = shared.iter().zip(short).map(|pair| match pair {
        (&size, &1) | (&1, &size) => Some(size),
        (&size, &other) => (size == other).then_some(size),
    });
    own.iter().copied().map(Some).chain(joined).collect()
}

/// Some sources list every input's shape and some only the tensors', so a tensor is known by its
/// order among the tensors, and any other argument by its position in the operator's schema.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// With the members of lists. There are none if the collector cut the list short.
    pub tensors: Vec<Tensor>,
    scalars: Vec<Value>,
}

impl Inputs {
    pub fn of(process: &Process, operator: &Operator) -> Self {
        let texts = [operator.shapes, operator.types, operator.scalars];
        let [shapes, types, scalars] = texts.map(|text| &process.strings[text]);
        let list = |text| serde_json::from_str::<Vec<Value>>(text).unwrap_or_default();
        let mut elements = types.split(", ").map(Element::named);
        let mut tensors = Vec::new();
        for shape in list(shapes) {
            match (whole_numbers(&shape), elements.next().flatten()) {
                (Some(sizes), None) if sizes.is_empty() => {}
                (Some(sizes), element) => tensors.push(Tensor { sizes, element }),
                (None, _) => {
                    let members = shape.as_array().into_iter().flatten().filter_map(whole_numbers);
                    tensors.extend(members.map(|sizes| Tensor { sizes, element: None }));
                }
            }
        }
        Self { tensors, scalars: list(scalars) }
    }

    pub fn flag(&self, position: usize) -> Option<bool> {
        self.scalars.get(position)?.as_bool()
    }

    pub fn flags(&self, position: usize) -> Option<Vec<bool>> {
        self.scalars.get(position)?.as_array()?.iter().map(Value::as_bool).collect()
    }

    pub fn integer(&self, position: usize) -> Option<i64> {
        self.scalars.get(position)?.as_i64()
    }

    /// A single one is a list of one.
    pub fn integers(&self, position: usize) -> Option<Vec<i64>> {
        match self.scalars.get(position)? {
            Value::Array(list) => list.iter().map(Value::as_i64).collect(),
            single => Some(vec![single.as_i64()?]),
        }
    }
}

fn whole_numbers(list: &Value) -> Option<Vec<u64>> {
    list.as_array()?.iter().map(Value::as_u64).collect()
}
