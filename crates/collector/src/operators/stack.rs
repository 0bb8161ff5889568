//! The calls that are running on one thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use journal::clock::now_ns;
use journal::rows::{Marker, MarkerKind, OperatorCall};

use super::context::Context;
use crate::recorder::thread_id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// An operator or an autograd node, with the innermost Python frame at its start.
    Operator { record: usize, frame: usize },
    /// It may outlive the Python frame that started it.
    Annotation { record: usize },
    /// Nothing tells of its end, so it stays until a walk of the Python stack misses it. `call`
    /// tells two calls of one module apart; without it they are not counted.
    Module { object: usize, call: Option<u64> },
    /// Lasts for one launch.
    Launch,
}

pub struct Running {
    pub context: Arc<Context>,
    pub owner: Owner,
    /// An autograd node, whose context lies under its forward operator instead of its caller.
    pub is_backward: bool,
    start_ns: u64,
    /// Its id and its parent's, once it has led to GPU work.
    call: Option<(u64, Option<u64>)>,
}

#[derive(Default)]
pub struct Stack {
    pub calls: Vec<Running>,
    /// When the latest operator or launch ended, which stands for the end of a module.
    last_end_ns: u64,
}

impl Stack {
    pub fn context(&self) -> Option<&Arc<Context>> {
        self.calls.last().map(|running| &running.context)
    }

    pub fn push(&mut self, context: Arc<Context>, owner: Owner, start_ns: u64) {
        self.calls.push(Running { context, owner, is_backward: false, start_ns, call: None });
    }

    /// How many calls lie at or outside the innermost operator, and that operator's frame.
    pub fn settled(&self) -> (usize, usize) {
        let operator = self.calls.iter().enumerate().rev().find_map(|(position, running)| {
            match running.owner {
                Owner::Operator { frame, .. } => Some((position + 1, frame)),
                _ => None,
            }
        });
        operator.unwrap_or_default()
    }

    /// Ends the call of `record`, if it is this thread's. An operator takes those inside it along.
    pub fn end(&mut self, record: usize) {
        for position in (0..self.calls.len()).rev() {
            match self.calls[position].owner {
                Owner::Operator { record: found, .. } if found == record => {
                    return self.end_from(position);
                }
                Owner::Annotation { record: found } if found == record => {
                    self.keep_annotation(position);
                    self.note_end(position);
                    return self.remove(position);
                }
                _ => {}
            }
        }
    }

    /// An annotation counts without GPU work too: it says what the host did while the GPU waited.
    fn keep_annotation(&mut self, position: usize) {
        let start_ns = self.calls[position].start_ns;
        if super::recorder().is_some_and(|recorder| recorder.gate.collected_since(start_ns)) {
            number(&mut self.calls[..=position]);
        }
    }

    pub fn end_from(&mut self, position: usize) {
        self.note_end(position);
        while self.calls.len() > position {
            self.remove(self.calls.len() - 1);
        }
    }

    /// The clock is read only if a row will need it.
    fn note_end(&mut self, position: usize) {
        if self.calls[position].call.is_some() {
            self.last_end_ns = now_ns();
        }
    }

    pub fn remove(&mut self, position: usize) {
        let Running { context, owner, start_ns, call, .. } = self.calls.remove(position);
        if let Some(((id, parent_call_id), recorder)) = call.zip(super::recorder()) {
            let (thread_id, end_ns) = (thread_id(), self.last_end_ns.max(start_ns));
            recorder.write(|batch| {
                let operator_id = context.id(batch);
                batch.push(&OperatorCall {
                    operator_id,
                    thread_id,
                    start_ns,
                    end_ns,
                    id,
                    parent_call_id,
                });
                if matches!(owner, Owner::Annotation { .. }) && recorder.settings.domains.markers {
                    let (name, kind) = (batch.text(&context.name), MarkerKind::ThreadRange);
                    let blank = Marker::default();
                    batch.push(&Marker { name, kind, thread_id, start_ns, end_ns, ..blank });
                }
            });
        }
    }

    /// Numbers the running calls, which have now led to GPU work. Returns the innermost number.
    pub fn number_calls(&mut self) -> Option<u64> {
        number(&mut self.calls)
    }
}

fn number(calls: &mut [Running]) -> Option<u64> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let outermost = calls.iter().rposition(|running| running.is_backward).unwrap_or(0);
    let mut parent = None;
    for running in &mut calls[outermost..] {
        if !matches!(running.owner, Owner::Module { call: None, .. }) {
            let number = || (NEXT_ID.fetch_add(1, Ordering::Relaxed), parent);
            parent = Some(running.call.get_or_insert_with(number).0);
        }
    }
    parent
}

impl Drop for Stack {
    fn drop(&mut self) {
        while !self.calls.is_empty() {
            self.remove(self.calls.len() - 1);
        }
    }
}
