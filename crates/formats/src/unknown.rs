//! What to say about an input that no reader takes.

use std::path::Path;

use crate::format::{FILE_FORMATS, FOLDER_FORMATS};
use crate::{Database, Error, ErrorKind, Source};
use Sign::*;

/// What shows a kind of file.
enum Sign {
    Starts(&'static [u8]),
    /// At this offset.
    Has(usize, &'static [u8]),
    /// All of these, near its start.
    Holds(&'static [&'static str]),
    /// A Python pickle with this key.
    Pickles(&'static str),
    /// A protocol buffer that starts with its field 1 and holds this.
    Encodes(&'static str),
    Declares(&'static str),
}

/// A sign, what such a file is, and what to do.
type Kind = (Sign, &'static str, &'static str);

const TAR: Sign = Has(257, b"ustar");
const RECORD_COUNTERS: &str =
    "Record the program with `warpwave record --counters` to get its metrics.";
const NSIGHT_COMPUTE: &str = "an Nsight Compute report";
const PERFETTO: &str = "a Perfetto timeline";
const GIVE_THE_SOURCE: &str = "Open it at ui.perfetto.dev, and give warpwave the capture or trace \
    that it was made from. With rocprofv3, add `--output-format rocpd`.";
const XPLANE: &str = "an XPlane profile of JAX, XLA or TensorFlow";
const GIVE_XLA_JSON: &str = "Give the .trace.json.gz that JAX writes beside it.";
const FLIGHT_RECORDER: &str =
    "a dump of PyTorch's flight recorder, which lists collectives but no kernels";
const READ_FLIGHT_RECORDER: &str = "Read it with `torchfrtrace`, or give the job's traces from torch.profiler to `warpwave ranks`.";

#[rustfmt::skip]
const PROFILES: &[Kind] = &[
    (Starts(b"NVIDIA Tegra Profiler Report"), "an Nsight Systems report, whose format is not published",
     "Convert it with `nsys export --type sqlite`, and give the result."),
    (Starts(b"NVR\0"), NSIGHT_COMPUTE, RECORD_COUNTERS),
    (Holds(&["\"Process Name\"", "\"Kernel Name\"", "\"Block Size\""]), NSIGHT_COMPUTE, RECORD_COUNTERS),
    (Holds(&["\"Kernel Name\"", "\"Section Name\"", "\"Metric Name\""]), NSIGHT_COMPUTE, RECORD_COUNTERS),
    (Holds(&["\"frame\"", "\"children\"", "\"metrics\""]), "a call tree of Triton's Proton, which has totals but no times",
     "Read it with `proton-viewer`, or record the program with `warpwave record --operators`."),
    (Holds(&["\"CPU functions\"", "\"ph\""]), "a trace of PyTorch's legacy autograd profiler, from before Kineto, which has no kernels",
     "Profile with torch.profiler, or record the program with `warpwave record --operators`."),
    (Pickles("total_size"), "a PyTorch memory snapshot",
     "Open it at pytorch.org/memory_viz, or give a trace from torch.profiler with profile_memory=True."),
    (Pickles("pg_config"), FLIGHT_RECORDER, READ_FLIGHT_RECORDER),
    (Pickles("profiling_name"), FLIGHT_RECORDER, READ_FLIGHT_RECORDER),
    (Holds(&["\"entries\"", "\"profiling_name\""]), FLIGHT_RECORDER, READ_FLIGHT_RECORDER),
    (Holds(&["\"schema\"", "\"nodes\"", "pytorch|profiler|execution"]), "a PyTorch execution trace, which has no kernels",
     "Give the trace that torch.profiler wrote in the same run."),
    (Encodes("/host:"), XPLANE, GIVE_XLA_JSON),
    (Encodes("/device:"), XPLANE, GIVE_XLA_JSON),
    (Encodes("\x50\x01"), PERFETTO, GIVE_THE_SOURCE),
    (Encodes("track_event"), PERFETTO, GIVE_THE_SOURCE),
    (Declares("compute_workload"), "the result of `rocprof-compute analyze`, which has metrics but no counters",
     "Give the workload folder that it was made from."),
    (Declares("StringTable"), "a profile of nvprof", "Record the program with `warpwave record`, or with `nsys profile`."),
    (Holds(&["HSA System Attributes", "HSA Agents"]), "the machine's description from rocminfo, with no records",
     "Give the results.db of the same rocprof run."),
];

#[rustfmt::skip]
const WRAPPINGS: &[Kind] = &[
    (Starts(b"PK\x03\x04"), "a zip archive or a spreadsheet", "Unpack it, or save it as CSV."),
    (TAR, "a tar archive", "Unpack it with `tar xf`, and give the folder."),
    (Starts(b"7z\xbc\xaf"), "a 7-Zip archive", "Unpack it with `7z x`, and give the folder."),
    (Starts(b"\x28\xb5\x2f\xfd"), "compressed with zstd", "Unpack it with `zstd -d`."),
    (Starts(b"\xfd7zXZ"), "compressed with xz", "Unpack it with `xz -d`."),
    (Starts(b"BZh"), "compressed with bzip2", "Unpack it with `bzip2 -d`."),
    (Starts(b"\xff\xfe"), "UTF-16 text", "Save it as UTF-8."),
    (Starts(b"\xfe\xff"), "UTF-16 text", "Save it as UTF-8."),
    (Starts(b"PAR1"), "a single Parquet table", "Give the folder of its capture."),
    (Starts(b"version https://git-lfs"), "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
    (Starts(&[0; 16]), "filled with zeros at its start, as after a crash or a copy that did not finish",
     "Copy or export it again."),
];

impl Sign {
    fn is_on(&self, source: &Source) -> bool {
        let head = source.head();
        match *self {
            Starts(magic) => head.starts_with(magic),
            Has(offset, magic) => head.get(offset..).is_some_and(|rest| rest.starts_with(magic)),
            Holds(words) => words.iter().all(|word| source.head_contains(word)),
            Pickles(key) => matches!(head, [0x80, 2..=5, ..]) && source.head_contains(key),
            Encodes(bytes) => {
                head.starts_with(b"\x0a")
                    && head.iter().any(|&byte| byte < b'\t')
                    && source.head_contains(bytes)
            }
            Declares(table) => Database::declares(source, table),
        }
    }
}

fn named(source: &Source, kinds: &[Kind]) -> Option<Error> {
    let (_, what, fix) = kinds.iter().find(|(sign, ..)| sign.is_on(source))?;
    Some(Error::new(ErrorKind::UnknownFormat, source.path(), format!("it is {what}"), fix))
}

pub(crate) fn other_profile(source: &Source) -> Option<Error> {
    named(source, PROFILES).filter(|_| wrapping(source).is_none())
}

/// Its files show through, and a reader could take the first for the whole.
pub(crate) fn is_tar(source: &Source) -> bool {
    TAR.is_on(source)
}

fn wrapping(source: &Source) -> Option<Error> {
    named(source, WRAPPINGS)
}

pub(crate) fn file(source: &Source) -> Error {
    let (path, cause) = (source.path(), "it is of no known format");
    foreign_file(source)
        .unwrap_or_else(|| Error::new(ErrorKind::UnknownFormat, path, cause, known()))
}

/// For a file that is empty, or of a kind that must be converted first.
pub(crate) fn foreign_file(source: &Source) -> Option<Error> {
    let (path, head) = (source.path(), source.head());
    if head.trim_ascii().is_empty() {
        let fix = "Check that the run which wrote it finished.";
        return Some(Error::no_records(path, "it is empty", fix));
    }
    wrapping(source).or_else(|| named(source, PROFILES))
}

pub(crate) fn folder(path: &Path) -> Error {
    Error::new(ErrorKind::UnknownFormat, path, "it holds no file of a known format", known())
}

fn known() -> String {
    let folders = FOLDER_FORMATS.iter().map(|format| format.name());
    let names: Vec<_> = folders.chain(FILE_FORMATS.iter().map(|format| format.name())).collect();
    format!("Give one of: {}.", names.join(", "))
}
