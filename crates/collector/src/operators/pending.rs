//! Operators that have started but launched nothing so far. Most never do, so all that they cost
//! is a copy of their name and arguments.

use vendor::torch::{Call, Scalar, Scope, Sequence, Tensor};

use super::arguments;

#[derive(Clone, Copy)]
pub struct Started {
    pub scope: Scope,
    pub record: usize,
    /// The address of the innermost Python frame, which stays as it is until the call ends.
    pub frame: usize,
    pub sequence: Option<Sequence>,
    pub start_ns: u64,
}

/// Outermost first. All of them run inside those of the thread's stack.
#[derive(Default)]
pub struct Pending {
    calls: Vec<Entry>,
    names: Vec<u8>,
    /// For each tensor its type, its number of dimensions, and its sizes.
    shapes: Vec<i64>,
    scalars: Vec<Scalar>,
}

struct Entry {
    started: Started,
    /// Where its name, its shapes and its scalars begin.
    name: usize,
    shapes: usize,
    scalars: usize,
}

pub struct Described<'a> {
    pub started: Started,
    pub name: &'a [u8],
    pub tensors: Vec<Tensor<'a>>,
    pub scalars: &'a [Scalar],
}

impl Pending {
    pub fn depth(&self) -> usize {
        self.calls.len()
    }

    /// Whether the innermost call started from this Python frame.
    pub fn is_inside(&self, frame: usize) -> bool {
        self.calls.last().is_some_and(|call| call.started.frame == frame)
    }

    /// # Safety
    /// This must be the start of the call.
    pub unsafe fn push(&mut self, started: Started, name: &[u8], call: Call) {
        let (shapes, scalars) = (self.shapes.len(), self.scalars.len());
        self.calls.push(Entry { started, name: self.names.len(), shapes, scalars });
        self.names.extend_from_slice(name);
        let mut answer = None;
        let keeps_integers = || *answer.get_or_insert_with(|| arguments::keeps_integers(name));
        // SAFETY: by the caller.
        let tensors = unsafe {
            call.add_scalars(keeps_integers, &mut self.scalars);
            call.tensors()
        };
        for Tensor { sizes, scalar_type } in tensors.take(arguments::most_tensors(name) + 1) {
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
            self.scalars.truncate(first.scalars);
            self.calls.truncate(depth);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Described<'_>> {
        self.calls.iter().enumerate().map(|(position, call)| {
            let next = self.calls.get(position + 1);
            let name = &self.names[call.name..next.map_or(self.names.len(), |next| next.name)];
            let shapes =
                &self.shapes[call.shapes..next.map_or(self.shapes.len(), |next| next.shapes)];
            let scalars =
                &self.scalars[call.scalars..next.map_or(self.scalars.len(), |next| next.scalars)];
            Described { started: call.started, name, tensors: tensors(shapes), scalars }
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
