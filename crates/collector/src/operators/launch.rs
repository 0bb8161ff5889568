//! The context of a launch: an operator, a Triton function, or else a Python call path.

use std::sync::Arc;

use journal::clock::now_ns;
use journal::rows::OperatorKind;
use vendor::python::{Frame, Object};
use vendor::torch::Tensor;

use super::code::Role;
use super::context::{Context, Details, Key};
use super::stack::Owner;
use super::thread::Thread;
use super::walk::Walk;

/// Names what the user's line called when that has no Python frame.
const NATIVE_CALL: &str = "(native call)";

impl Thread {
    /// The context, and the id of the innermost call. A call that runs no kernel has no `kernel`.
    pub fn launch(
        &mut self,
        frame: Option<Frame>,
        kernel: Option<&[u8]>,
    ) -> Option<(Arc<Context>, Option<u64>)> {
        let start_ns = now_ns();
        self.settle(frame);
        self.follow_compiler(frame, start_ns);
        let walk = self.follow_modules(frame, start_ns);
        let own = match walk.innermost(Role::TritonLaunch).zip(kernel) {
            Some((launcher, kernel)) => Some(self.triton(&walk, launcher, kernel)),
            None => self.call_path(&walk),
        };
        let Some(context) = own else {
            return Some((self.stack.context()?.clone(), self.stack.number_calls()));
        };
        self.stack.push(context.clone(), Owner::Launch, start_ns);
        let call_id = self.stack.number_calls();
        self.stack.end_from(self.stack.calls.len() - 1);
        Some((context, call_id))
    }

    fn triton(&mut self, walk: &Walk, launcher: Frame, kernel: &[u8]) -> Arc<Context> {
        let arguments = (0..4).rev().find_map(|index| launcher.variable(index)?.items());
        let arguments: Vec<_> = arguments.into_iter().flatten().collect();
        let tensors: Vec<_> = arguments.iter().copied().filter_map(Tensor::from_python).collect();
        let sizes = arguments.into_iter().filter_map(Object::integer).map(i64::unsigned_abs);
        let elements = sizes.reduce(u64::saturating_mul).unwrap_or(u64::MAX);
        let call = walk.innermost(Role::Generated).map(|frame| self.functions.line(frame));
        let variant =
            call.as_ref().map(|call| [call.file.as_ptr() as u64, call.number.into(), elements]);
        let key = Key {
            line: self.line(walk),
            parent: self.stack.context(),
            kind: OperatorKind::Triton,
            name: kernel,
            tensors: &tensors,
            scalars: &[],
            variant: variant.as_ref().map_or(&[], |variant| variant),
        };
        self.contexts.get_with(key, |key| {
            let mut details = Details::of(key);
            if let Some(call) = call {
                self.generated.load(&call);
                details.fused =
                    self.generated.source_operators(call.number).unwrap_or_default().into();
                details.bytes = self.generated.bytes(call.number, key.tensors, elements);
            }
            details
        })
    }

    /// The user's functions inside the innermost module, then what the last of them called. Each
    /// has the line that called it.
    fn call_path(&mut self, walk: &Walk) -> Option<Arc<Context>> {
        let first =
            walk.frames.iter().rposition(|&(_, role)| role == Role::ModuleCall).unwrap_or(0);
        let frames = &walk.frames[first..];
        let has_user = frames.iter().any(|&(_, role)| role == Role::User);
        let wanted = if has_user { Role::User } else { Role::Library };
        let callers: Vec<_> =
            (0..frames.len()).filter(|&position| frames[position].1 == wanted).collect();
        let mut path: Option<Arc<Context>> = None;
        for (index, &caller) in callers.iter().enumerate() {
            let callee = frames.get(callers.get(index + 1).copied().unwrap_or(caller + 1));
            let line = Some(self.functions.line(frames[caller].0));
            let callee = callee.map(|&(frame, _)| self.functions.of(frame));
            path = Some(self.contexts.get(Key {
                parent: path.as_ref().or(self.stack.context()),
                kind: OperatorKind::Python,
                name: callee.map_or(NATIVE_CALL, |function| &function.name).as_bytes(),
                line,
                ..Key::default()
            }));
        }
        path
    }
}
