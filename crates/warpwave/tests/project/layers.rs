use std::fs;

use crate::support::repository;

/// The crates in the order of the table in the architecture page.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let name = |line: &str| Some(line.strip_prefix("| `")?.split_once('`')?.0.to_owned());
    page.lines().filter_map(name).collect()
}

fn own_dependencies(name: &str) -> Vec<String> {
    let manifest = repository().join("crates").join(name).join("Cargo.toml");
    let manifest = fs::read_to_string(manifest).unwrap();
    let manifest = manifest.split("[dev-dependencies]").next().unwrap();
    let is_used = |other: &String| manifest.contains(&format!("\n{other}.workspace"));
    layers().into_iter().filter(is_used).collect()
}

#[test]
fn a_crate_depends_only_on_those_above_it() {
    let layers = layers();
    assert_eq!(layers.len(), repository().join("crates").read_dir().unwrap().count());
    for (position, name) in layers.iter().enumerate() {
        for dependency in own_dependencies(name) {
            assert!(layers[..position].contains(&dependency), "{name} depends on {dependency}");
        }
    }
}

#[test]
fn only_the_collector_and_recording_know_vendors() {
    let mut knowing = layers();
    knowing.retain(|name| own_dependencies(name).contains(&"vendor".to_owned()));
    assert_eq!(knowing, ["collector", "recording"]);
}
