//! Operators that have started but launched nothing so far. Most never do, so all that they cost
//! is a copy of their name and shapes.

use journal::clock::now_ns;
use vendor::torch::{Scope, Sequence, Tensor};

#[derive(Clone, Copy)]
pub struct Started {
    pub scope: Scope,
    pub record: usize,
    /// The address of the innermost Python frame, which stays as it is until the call ends.
    pub frame: usize,
    pub sequence: Option<Sequence>,
}

/// Outermost first. All of them run inside those of the thread's stack.
#[derive(Default)]
pub struct Pending {
    calls: Vec<Entry>,
    names: Vec<u8>,
    /// For each tensor its type, its number of dimensions, and its sizes.
    shapes: Vec<i64>,
}

struct Entry {
    started: Started,
    start_ns: u64,
    /// Where its name and its shapes begin.
    name: usize,
    shapes: usize,
}

pub struct Described<'a> {
    pub started: Started,
    pub start_ns: u64,
    pub name: &'a [u8],
    pub tensors: Vec<Tensor<'a>>,
}

impl Pending {
    pub fn depth(&self) -> usize {
        self.calls.len()
    }

    pub fn push<'a>(
        &mut self,
        started: Started,
        name: &[u8],
        tensors: impl Iterator<Item = Tensor<'a>>,
    ) {
        let (name_start, shapes) = (self.names.len(), self.shapes.len());
        self.calls.push(Entry { started, start_ns: now_ns(), name: name_start, shapes });
        self.names.extend_from_slice(name);
        for Tensor { sizes, scalar_type } in tensors {
            self.shapes.extend([scalar_type.into(), sizes.len() as i64]);
            self.shapes.extend_from_slice(sizes);
        }
    }

    /// The record of the innermost call, if its name starts so.
    pub fn innermost_named(&self, prefix: &[u8]) -> Option<usize> {
        let innermost =
            self.calls.last().filter(|call| self.names[call.name..].starts_with(prefix));
        innermost.map(|call| call.started.record)
    }

    /// Ends the call of `record` and those inside it. Returns false if it is not pending.
    pub fn end(&mut self, record: usize) -> bool {
        let position = self.calls.iter().rposition(|call| call.started.record == record);
        position.inspect(|&position| self.truncate(position)).is_some()
    }

    pub fn truncate(&mut self, depth: usize) {
        if let Some(first) = self.calls.get(depth) {
            self.names.truncate(first.name);
            self.shapes.truncate(first.shapes);
            self.calls.truncate(depth);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Described<'_>> {
        self.calls.iter().enumerate().map(|(position, call)| {
            let next = self.calls.get(position + 1);
            let name = &self.names[call.name..next.map_or(self.names.len(), |next| next.name)];
            let shapes =
                &self.shapes[call.shapes..next.map_or(self.shapes.len(), |next| next.shapes)];
            Described {
                started: call.started,
                start_ns: call.start_ns,
                name,
                tensors: tensors(shapes),
            }
        })
    }
}

fn tensors(mut shapes: &[i64]) -> Vec<Tensor<'_>> {
    let mut tensors = Vec::new();
    while let [scalar_type, dimensions, rest @ ..] = shapes {
        let (sizes, rest) = rest.split_at(*dimensions as usize);
        tensors.push(Tensor { sizes, scalar_type: *scalar_type as u16 });
        shapes = rest;
    }
    tensors
}
