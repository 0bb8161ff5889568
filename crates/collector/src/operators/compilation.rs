//! Puts a range around each compilation of `torch.compile`.
//!
//! PyTorch opens its own only for its own profiler. But an operator starts just before the compiler
//! does, many start inside it, and one starts just after it.

use journal::rows::OperatorKind;
use vendor::python::Frame;

use super::code::Role;
use super::context::Key;
use super::stack::Owner;
use super::thread::Thread;

const NAME: &[u8] = b"torch.compile (compiling)";
/// The stack is searched for a compiler only after this long without an operator. A compiler
/// takes longer than that to reach its first.
const PAUSE_NS: u64 = 200_000;
/// No `RecordFunction` has this address.
const RECORD: usize = 1;
const OWNER: Owner = Owner::Annotation { record: RECORD };

#[derive(Default)]
pub struct Compilation {
    /// When an operator last started or a kernel was last launched.
    last_event_ns: u64,
    may_be_open: bool,
}

impl Thread {
    pub(super) fn follow_compiler(&mut self, frame: Option<Frame>, now_ns: u64) {
        let previous_ns = std::mem::replace(&mut self.compilation.last_event_ns, now_ns);
        let is_open =
            self.compilation.may_be_open && self.stack.calls.iter().any(|call| call.owner == OWNER);
        self.compilation.may_be_open = is_open;
        if !is_open && now_ns.saturating_sub(previous_ns) < PAUSE_NS {
            return;
        }
        let frames = std::iter::successors(frame, |frame| frame.caller());
        let compiler =
            frames.filter(|&frame| self.functions.of(frame).role == Role::Compiler).last();
        match (compiler, is_open) {
            (Some(compiler), false) => {
                self.settle(frame);
                self.open_compilation(
                    compiler,
                    if previous_ns == 0 { now_ns } else { previous_ns },
                );
            }
            (None, true) => self.stack.end(RECORD),
            _ => {}
        }
    }

    fn open_compilation(&mut self, compiler: Frame, start_ns: u64) {
        let walk = self.follow_modules(Some(compiler), start_ns);
        let line = self.line(&walk);
        let (parent, kind) = (self.stack.context(), OperatorKind::Annotation);
        let context = self.contexts.get(Key { parent, kind, name: NAME, line, ..Key::default() });
        self.stack.push(context, OWNER, start_ns);
        self.compilation.may_be_open = true;
    }
}
