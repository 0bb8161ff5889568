//! The commands as `--help` lists them, so that a new one cannot escape a test.

use crate::support::{Run, warpwave};

/// Each command, such as `rocpd merge`, with its help.
pub fn commands() -> Vec<(String, String)> {
    let (mut pending, mut all) = (vec![String::new()], Vec::new());
    while let Some(command) = pending.pop() {
        let help =
            warpwave().args(command.split_whitespace()).arg("--help").run().succeeds().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let listed = listed.take_while(|line| !line.is_empty()).filter(|it| !it.starts_with("   "));
        let names = listed.filter_map(|line| line.split_whitespace().next());
        let names = names.filter(|&name| name != "help");
        pending.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
        all.push((command, help));
    }
    all
}

/// Each option and positional argument of a help text, with the name of its value.
pub fn arguments(help: &str) -> impl Iterator<Item = (&str, &str)> {
    let entries = help.lines().filter(|line| !line.starts_with("        ")).map(str::trim_start);
    entries.filter(|line| line.starts_with(['-', '<', '['])).filter_map(|line| {
        let mut words = line.split("  ").next()?.split(' ').filter(|word| !word.ends_with(','));
        let name = words.next()?;
        Some((name, words.next().unwrap_or(name).trim_matches(['<', '>', '[', ']', '.'])))
    })
}
