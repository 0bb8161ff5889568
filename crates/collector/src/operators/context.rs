//! The tree of calling contexts. A context reaches the journal only once a row needs it.

use std::sync::{Arc, OnceLock};

use journal::Batch;
use journal::rows::{Operator, OperatorId, OperatorKind};
use rustc_hash::FxHashMap;
use vendor::torch::{Scalar, Tensor};

use super::code::Line;
use super::{CACHE_LIMIT, arguments};

pub struct Context {
    parent: Option<Arc<Context>>,
    kind: OperatorKind,
    pub name: Box<[u8]>,
    line: Option<Line>,
    details: Details,
    /// It or a context around it has a line.
    pub is_located: bool,
    id: OnceLock<OperatorId>,
}

#[derive(Default)]
pub struct Details {
    pub shapes: String,
    pub types: String,
    pub scalars: String,
    pub fused: String,
    pub bytes: Option<u64>,
}

impl Details {
    pub fn of(key: &Key) -> Self {
        let (tensors, rest) =
            key.tensors.split_at(key.tensors.len().min(arguments::most_tensors(key.name)));
        Self {
            shapes: arguments::shapes(tensors, !rest.is_empty()),
            types: arguments::types(tensors),
            scalars: arguments::scalars(key.scalars),
            ..Self::default()
        }
    }
}

impl Context {
    /// Its position in the `operators` table, to which it is added after its parents if it is new.
    pub fn id(&self, batch: &mut Batch) -> OperatorId {
        if let Some(&id) = self.id.get() {
            return id;
        }
        let operator = Operator {
            parent_id: self.parent.as_ref().map(|parent| parent.id(batch)),
            name: batch.text(&self.name),
            kind: self.kind,
            file: batch.text(self.line.as_ref().map_or("", |line| &line.file)),
            line: self.line.as_ref().map_or(0, |line| line.number),
            shapes: batch.text(&self.details.shapes),
            types: batch.text(&self.details.types),
            fused: batch.text(&self.details.fused),
            bytes: self.details.bytes,
            scalars: batch.text(&self.details.scalars),
        };
        *self.id.get_or_init(|| batch.operator(&operator))
    }
}

/// What tells a context from all others.
#[derive(Default)]
pub struct Key<'a> {
    pub parent: Option<&'a Arc<Context>>,
    pub kind: OperatorKind,
    pub name: &'a [u8],
    pub line: Option<Line>,
    pub tensors: &'a [Tensor<'a>],
    pub scalars: &'a [Scalar],
    /// Whatever else the details depend on.
    pub variant: &'a [u64],
}

/// The contexts that one thread has met.
#[derive(Default)]
pub struct Contexts {
    known: FxHashMap<Box<[u8]>, Arc<Context>>,
    encoded: Vec<u8>,
}

impl Contexts {
    pub fn get(&mut self, key: Key) -> Arc<Context> {
        self.get_with(key, Details::of)
    }

    pub fn get_with(&mut self, key: Key, details: impl FnOnce(&Key) -> Details) -> Arc<Context> {
        self.encode(&key);
        if let Some(context) = self.known.get(self.encoded.as_slice()) {
            return context.clone();
        }
        // Shapes that keep changing make new contexts for ever. Equal rows may repeat.
        if self.known.len() >= CACHE_LIMIT {
            self.known.clear();
        }
        let details = details(&key);
        let context = Arc::new(Context {
            is_located: key.line.is_some() || key.parent.is_some_and(|parent| parent.is_located),
            parent: key.parent.cloned(),
            kind: key.kind,
            name: key.name.into(),
            line: key.line,
            details,
            id: OnceLock::new(),
        });
        self.known.insert(self.encoded.as_slice().into(), context.clone());
        context
    }

    /// Addresses stand for the parent and the file, which the context keeps alive.
    fn encode(&mut self, key: &Key) {
        self.encoded.clear();
        let mut put = |word: u64| self.encoded.extend_from_slice(&word.to_le_bytes());
        put(key.parent.map_or(0, |parent| Arc::as_ptr(parent) as u64));
        put(key.line.as_ref().map_or(0, |line| line.file.as_ptr() as u64));
        put(key.line.as_ref().map_or(0, |line| u64::from(line.number) << 8) | key.kind as u64);
        put((key.tensors.len() as u64) << 32 | key.variant.len() as u64);
        for tensor in key.tensors {
            put((tensor.sizes.len() as u64) << 16 | u64::from(tensor.scalar_type));
            tensor.sizes.iter().for_each(|&size| put(size as u64));
        }
        put(key.scalars.len() as u64);
        for &scalar in key.scalars {
            match scalar {
                Scalar::Other => put(0),
                Scalar::Boolean(value) => put(1 + u64::from(value)),
                Scalar::ListStart => put(3),
                Scalar::ListEnd => put(4),
                Scalar::Integer(value) => [5, value as u64].into_iter().for_each(&mut put),
            }
        }
        key.variant.iter().copied().for_each(put);
        self.encoded.extend_from_slice(key.name);
    }
}
