//! What an operator, annotation or Python event stands for in the tree of calling contexts.

use capture::{Operator, OperatorKind, Strings, Text};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::event::Event;
use crate::chrome::Raw;

const BACKWARD_PREFIX: &str = "autograd::engine::evaluate_function: ";
const MODULE_PREFIX: &str = "nn.Module: ";

/// Frames from these files say how a call was dispatched, not who made it. PyTorch writes paths
/// relative to `sys.path`.
const PLUMBING: [&str; 10] = [
    "<",
    "torch/",
    "triton/",
    "multiprocessing/",
    "concurrent/",
    "asyncio/",
    "threading.py",
    "contextlib.py",
    "functools.py",
    "runpy.py",
];

/// Plumbing that stalls a run for a reason of its own: its file, its function, and what users call it.
const STALLS: [(&str, &str, &str); 5] = [
    ("torch/serialization.py", "save", "torch.save"),
    ("torch/serialization.py", "load", "torch.load"),
    (
        "torch/distributed/checkpoint/state_dict_saver.py",
        "save",
        "torch.distributed.checkpoint.save",
    ),
    ("torch/_dynamo/convert_frame.py", "_compile", "torch.compile (compiling)"),
    ("triton/compiler/compiler.py", "compile", "triton.compile"),
];

/// The spellings of shapes, types and scalars repeat, so each is worked out once.
#[derive(Default)]
pub struct Frames {
    shapes: Spellings,
    types: Spellings,
    scalars: Spellings,
}

#[derive(Default)]
struct Spellings(FxHashMap<Box<str>, Text>);

impl Frames {
    /// An operator without a parent, or `None` for a frame that is left out.
    pub fn of(&mut self, strings: &mut Strings, event: &Event) -> Option<Operator> {
        let name = event.name.text();
        let (kind, name) = match &*event.cat.0 {
            b"python_function" => match name.strip_prefix(MODULE_PREFIX) {
                Some(module) => (OperatorKind::Module, module),
                None => return python_function(strings, &name),
            },
            // Each step would be a tree of its own under its number.
            _ if name.starts_with("ProfilerStep#") => (OperatorKind::Annotation, "ProfilerStep"),
            b"user_annotation" => (OperatorKind::Annotation, &*name),
            _ if name.starts_with("triton_") || event.args.kernel_backend.text() == "triton" => {
                (OperatorKind::Triton, &*name)
            }
            _ => match name.strip_prefix(BACKWARD_PREFIX) {
                Some(node) => (OperatorKind::Backward, node),
                None => (OperatorKind::Operator, &*name),
            },
        };
        Some(Operator {
            name: strings.intern(name),
            kind,
            shapes: self.shapes.of(strings, event.args.shapes, shapes),
            types: self.types.of(strings, event.args.types, types),
            scalars: self.scalars.of(strings, event.args.scalars, scalars),
            ..Operator::default()
        })
    }
}

impl Spellings {
    fn of(&mut self, strings: &mut Strings, raw: Raw, spell: fn(&[Value]) -> String) -> Text {
        if raw.text().is_empty() {
            return Text::EMPTY;
        }
        if let Some(&known) = self.0.get(raw.text()) {
            return known;
        }
        let text = strings.intern(&spell(&raw.parse::<Vec<Value>>().unwrap_or_default()));
        self.0.insert(raw.text().into(), text);
        text
    }
}

/// As in `model.py(12): forward`, where the line is the function's first.
fn python_function(strings: &mut Strings, name: &str) -> Option<Operator> {
    let (place, function) = name.rsplit_once("): ")?;
    let (file, line) = place.rsplit_once('(')?;
    let within_path = file.rsplit_once("-packages/").map_or(file, |(_, rest)| rest);
    if let Some((.., name)) = STALLS.iter().find(|it| (it.0, it.1) == (within_path, function)) {
        return Some(Operator { name: strings.intern(name), ..Operator::default() });
    }
    let line = line.parse().ok()?;
    (!PLUMBING.iter().any(|prefix| within_path.starts_with(prefix))).then(|| Operator {
        name: strings.intern(function),
        kind: OperatorKind::Python,
        file: strings.intern(file),
        line,
        ..Operator::default()
    })
}

fn shapes(inputs: &[Value]) -> String {
    if inputs.is_empty() {
        String::new()
    } else {
        Value::from(inputs).to_string().replace(',', ", ")
    }
}

/// Kineto writes them as Python would, in strings. Fractions size no work and change from step to
/// step, so they are left out.
fn scalars(inputs: &[Value]) -> String {
    let whole = |input: &Value| {
        let text = input.as_str().filter(|text| !text.contains('.'))?.to_ascii_lowercase();
        serde_json::from_str(&text).ok().filter(|value: &Value| !value.is_f64())
    };
    shapes(&inputs.iter().map(|input| whole(input).unwrap_or_default()).collect::<Vec<_>>())
}

fn types(inputs: &[Value]) -> String {
    let names = inputs.iter().map(|input| match input.as_str().unwrap_or_default() {
        "c10::BFloat16" => "bfloat16",
        "c10::Half" => "float16",
        "float" => "float32",
        "double" => "float64",
        "long int" | "long" => "int64",
        "int" => "int32",
        "signed char" => "int8",
        "unsigned char" => "uint8",
        "" => "None",
        other => other,
    });
    names.collect::<Vec<_>>().join(", ")
}
