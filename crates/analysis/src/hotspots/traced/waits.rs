//! Which memory instructions a wait is for. A wave counts those in flight, by kind, and a wait
//! lasts until no more than so many are left.

use std::collections::VecDeque;

type Kinds = u8;

const LOAD: Kinds = 1;
const STORE: Kinds = 2;
const LDS: Kinds = 4;
const SCALAR: Kinds = 8;
const SAMPLE: Kinds = 16;
/// No counter of the hardware goes higher.
const MOST_IN_FLIGHT: usize = 256;

#[derive(Default)]
pub struct Effect {
    starts: Kinds,
    /// Each with how many may be left.
    awaits: Vec<(Kinds, usize)>,
}

impl Effect {
    pub fn of(text: &str, generation: u32) -> Self {
        let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
        match name.strip_prefix("s_wait") {
            Some(counter) => Self { starts: 0, awaits: awaited(counter, operands, generation) },
            None => Self { starts: started(name, operands, generation), awaits: Vec::new() },
        }
    }
}

fn started(name: &str, operands: &str, generation: u32) -> Kinds {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let returns = [" glc", " sc0", "_RETURN"].iter().any(|flag| operands.contains(flag));
    let vector = match name {
        _ if name.contains("_store") || name.contains("_atomic") && !returns => STORE,
        _ if generation >= 12 && starts(&["image_sample", "image_gather"]) => SAMPLE,
        _ => LOAD,
    };
    match name {
        _ if starts(&["global_", "buffer_", "tbuffer_", "scratch_", "image_"]) => vector,
        _ if starts(&["flat_"]) => vector | LDS,
        _ if starts(&["ds_"]) => LDS,
        _ if starts(&["s_load", "s_store", "s_buffer_", "s_atomic", "s_mem", "s_sendmsg"]) => {
            SCALAR
        }
        _ => 0,
    }
}

/// From `cnt` and `vmcnt(0) lgkmcnt(1)`, `cnt_vscnt` and `null, 0x0`, or `_loadcnt_dscnt` and `0x100`.
fn awaited(counter: &str, operands: &str, generation: u32) -> Vec<(Kinds, usize)> {
    let kinds = |name: &str| match name {
        "vmcnt" if generation < 10 => Some(LOAD | STORE),
        "vmcnt" | "loadcnt" => Some(LOAD),
        "vscnt" | "storecnt" => Some(STORE),
        "lgkmcnt" => Some(LDS | SCALAR),
        "dscnt" => Some(LDS),
        "kmcnt" => Some(SCALAR),
        "samplecnt" => Some(SAMPLE),
        _ => None,
    };
    if counter == "cnt" {
        let limit = |operand: &str| {
            let (name, count) = operand.strip_suffix(')')?.split_once('(')?;
            kinds(name).zip(count.parse().ok())
        };
        return operands.split_whitespace().filter_map(limit).collect();
    }
    let number =
        operands.rsplit("0x").next().and_then(|digits| usize::from_str_radix(digits, 16).ok());
    let limits = counter.rsplit('_').zip([0, 8]);
    limits.filter_map(|(name, shift)| Some((kinds(name)?, number? >> shift & 0x3f))).collect()
}

/// The memory instructions of one wave that it has not waited for, oldest first.
#[derive(Default)]
pub struct InFlight(VecDeque<(usize, Kinds)>);

impl InFlight {
    /// Takes the wave's next instruction. For each kind that it waits for, `ends_wait` gets the last
    /// instruction that had to finish, and a word for its kind.
    pub fn step(
        &mut self,
        id: usize,
        effect: &Effect,
        mut ends_wait: impl FnMut(usize, &'static str),
    ) {
        if effect.starts != 0 {
            self.0.drain(..self.0.len().saturating_sub(MOST_IN_FLIGHT));
            self.0.push_back((id, effect.starts));
        }
        for &(kinds, left) in &effect.awaits {
            let finished = self.0.iter_mut().rev().filter(|entry| entry.1 & kinds != 0).skip(left);
            for (position, (id, open)) in finished.enumerate() {
                if position == 0 {
                    ends_wait(*id, label(*open & kinds));
                }
                *open &= !kinds;
            }
            self.0.retain(|entry| entry.1 != 0);
        }
    }
}

fn label(kinds: Kinds) -> &'static str {
    match kinds {
        LDS => "lds",
        SCALAR => "scalar_memory",
        STORE => "vector_store",
        _ => "vector_load",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The positions of what the last instruction waits for.
    fn awaited_by_last(generation: u32, code: &str) -> Vec<usize> {
        let (mut wave, mut awaited) = (InFlight::default(), Vec::new());
        for (id, text) in code.split("; ").enumerate() {
            awaited.clear();
            wave.step(id, &Effect::of(text, generation), |id, _| awaited.push(id));
        }
        awaited
    }

    #[test]
    fn a_wait_is_for_the_last_instruction_of_its_kind_that_must_finish() {
        let three = "global_load_dword v1; global_store_dword v2; global_load_dword v3";
        let cases = [
            (9, format!("{three}; s_waitcnt vmcnt(1)"), vec![1]),
            (11, format!("{three}; s_waitcnt vmcnt(1)"), vec![0]),
            (11, format!("{three}; s_waitcnt_vscnt null, 0x0"), vec![1]),
            (9, format!("{three}; s_waitcnt vmcnt(0); s_waitcnt vmcnt(0)"), vec![]),
            (9, format!("s_load_dword s1; {three}; s_waitcnt vmcnt(2) lgkmcnt(0)"), vec![1, 0]),
            (12, format!("{three}; ds_load_b32 v4; s_wait_loadcnt_dscnt 0x100"), vec![3, 0]),
            (12, "s_load_b32 s1; ds_load_b32 v4; s_wait_kmcnt 0x0".into(), vec![0]),
            (12, "s_load_b32 s1; s_wait_alu 0xfffe".into(), vec![]),
        ];
        for (generation, code, expected) in cases {
            assert_eq!(awaited_by_last(generation, &code), expected, "{code}");
        }
    }
}
