//! The keys, such as `%pid%` and `%env{NAME}%`, in the names of rocprofv3's files.

use std::env;
use std::ffi::CString;
use std::sync::LazyLock;

use capture::ProcessInfo;
use regex::{Captures, Regex};

/// A key's value may hold further keys, and even itself.
const MAX_ROUNDS: usize = 4;
const MAX_PATH_BYTES: usize = 4096;

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"%(?:env|ENV)\{(\w+)\}%|(?:\$env|\$ENV|%q)\{(\w+)\}";
    let names = "hostname|p?pid|pgid|psid|psize|cwd|tag|arg[vst]|arg[0-9]+|job|rank|size|nid|\
                 launch_date|launch_time";
    let pattern = format!(r"(?-u){variable}|(?:%({names})%|\{{({names})\}})([-/_]?)|%([hpjrs])");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Taken when first asked for, which is before the program starts.
static LAUNCH: LazyLock<libc::time_t> = LazyLock::new(|| {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as libc::time_t
});

pub fn expand(pattern: &str, process: &ProcessInfo) -> String {
    LazyLock::force(&LAUNCH);
    let replace = |found: &Captures| {
        let group =
            |numbers: &[usize]| numbers.iter().find_map(|&at| Some(found.get(at)?.as_str()));
        match (group(&[1, 2]), group(&[3, 4, 6])) {
            (Some(variable), _) => word(&env::var(variable).unwrap_or_default()),
            // An argument that is missing takes the separator after it along.
            (_, key) => value(key.unwrap_or_default(), process)
                .map_or(String::new(), |value| value + group(&[5]).unwrap_or_default()),
        }
    };
    let mut text = pattern.to_owned();
    for _ in 0..MAX_ROUNDS {
        if text.len() <= MAX_PATH_BYTES {
            text = KEY.replace_all(&text, replace).into_owned();
        }
    }
    text
}

/// The folders at the start of `pattern` that are the same for every process.
pub fn fixed_folders(pattern: &str) -> &str {
    let before_keys = &pattern[..KEY.find(pattern).map_or(pattern.len(), |key| key.start())];
    &pattern[..before_keys.rfind('/').map_or(0, |slash| slash + 1)]
}

fn value(key: &str, process: &ProcessInfo) -> Option<String> {
    let words = &process.command;
    let joined =
        |words: &[String]| words.iter().map(|text| word(text)).collect::<Vec<_>>().join("_");
    let tag = || words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
    let arguments = words.get(1..).unwrap_or_default();
    // The program is our child, where under rocprofv3 it is that of whoever started us.
    let parent = process.parent_pid.filter(|&parent| parent != std::process::id());
    let parent = parent.unwrap_or_else(std::os::unix::process::parent_id);
    Some(match key {
        "hostname" | "h" => process.host.clone(),
        "pid" | "p" => process.pid.to_string(),
        "ppid" => parent.to_string(),
        // SAFETY: it takes no pointer.
        "pgid" => unsafe { libc::getpgid(0) }.to_string(),
        // SAFETY: likewise.
        "psid" => unsafe { libc::getsid(0) }.to_string(),
        "psize" => {
            let children =
                std::fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"));
            children.unwrap_or_default().split_whitespace().count().to_string()
        }
        "cwd" => env::current_dir().unwrap_or_default().display().to_string(),
        "tag" => tag().to_owned(),
        "argv" => joined(words),
        "args" => joined(arguments),
        "argt" => format!("{}{}", tag(), joined(arguments)),
        "job" | "j" => env::var("SLURM_JOB_ID").unwrap_or("0".into()),
        "rank" | "r" => process.rank.unwrap_or(0).to_string(),
        "size" | "s" => process.world_size.unwrap_or(1).to_string(),
        "nid" => process.rank.unwrap_or(process.pid).to_string(),
        "launch_date" => launch("ROCPROF_DATE_FORMAT", "%F"),
        "launch_time" => launch("ROCPROF_TIME_FORMAT", "%F_%H.%M"),
        _ => word(words.get(key.strip_prefix("arg")?.parse::<usize>().ok()?)?),
    })
}

/// Text that cannot lead into another folder, nor hide a file.
fn word(text: &str) -> String {
    text.replace(['/', ' ', '\t', '\n'], "_").trim_start_matches(['.', '_']).to_owned()
}

fn launch(variable: &str, usual: &str) -> String {
    let format = CString::new(env::var(variable).unwrap_or(usual.into())).unwrap_or_default();
    let mut text = [0_u8; 256];
    // SAFETY: zeros are a valid `tm`, the format ends in a zero, and the buffer's length is given.
    let length = unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&*LAUNCH, &mut time);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &time)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
