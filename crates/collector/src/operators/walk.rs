//! One reading of the calling thread's Python stack.

use vendor::python::Frame;

use super::code::{Functions, Line, Role};

/// Room for this many is still within the allocator's fastest path.
const USUAL_DEPTH: usize = 40;

/// The frames inside some known frame, outermost first.
pub struct Walk<'a> {
    pub frames: Vec<(Frame<'a>, Role)>,
}

impl<'a> Walk<'a> {
    /// Stops short of the frame at `known`.
    pub fn new(innermost: Option<Frame<'a>>, known: usize, functions: &mut Functions) -> Self {
        let innermost = innermost.filter(|frame| frame.address() != known);
        let mut frames = Vec::with_capacity(innermost.map_or(0, |_| USUAL_DEPTH));
        let outwards = std::iter::successors(innermost, |frame| frame.caller());
        let outwards = outwards.take_while(|frame| frame.address() != known);
        frames.extend(outwards.map(|frame| (frame, functions.of(frame).role)));
        frames.reverse();
        let is_command = frames
            .first()
            .is_some_and(|(frame, role)| *role == Role::Evaluated && frame.caller().is_none());
        let file =
            frames.first().filter(|_| is_command).map(|(frame, _)| frame.code().file_identity());
        for (frame, role) in frames.iter_mut().filter(|(_, role)| *role == Role::Evaluated) {
            *role = if Some(frame.code().file_identity()) == file {
                Role::User
            } else {
                Role::Plumbing
            };
        }
        Self { frames }
    }

    pub fn innermost(&self, role: Role) -> Option<Frame<'a>> {
        innermost(&self.frames, role)
    }

    /// The user's line that led to frame `position`. A library's stands in unless one `is_inherited`.
    pub fn line_outside(
        &self,
        position: usize,
        is_inherited: bool,
        functions: &mut Functions,
    ) -> Option<Line> {
        let frames = &self.frames[..position];
        let library = || innermost(frames, Role::Library).filter(|_| !is_inherited);
        innermost(frames, Role::User).or_else(library).map(|frame| functions.line(frame))
    }
}

fn innermost<'a>(frames: &[(Frame<'a>, Role)], wanted: Role) -> Option<Frame<'a>> {
    frames.iter().rfind(|&&(_, role)| role == wanted).map(|&(frame, _)| frame)
}
