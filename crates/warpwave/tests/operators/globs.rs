use crate::fixture::{Fixture, Saved, cells};
use crate::support::Run;

fn model() -> Saved {
    let mut fixture = Fixture::default();
    fixture.launch("Net/torch.relu", "a.py:1", "relu", &[4000]);
    fixture.launch("Net/Conv/torch.conv2d", "a.py:1", "conv", &[3000]);
    fixture.launch("Net/triton_add", "a.py:1", "add", &[2000]);
    fixture.launch("a[0]+b", "a.py:2", "odd", &[1000]);
    fixture.save()
}

fn kernels(saved: &Saved, arguments: &[&str]) -> String {
    cells(saved.verb("operators", arguments).args(["--view", "kernels"]), &["kernel"]).join(" ")
}

#[test]
fn globs_match_the_whole_path() {
    let saved = model();
    let everything = "relu conv add odd";
    for (glob, expected) in [
        ("relu", ""),
        ("*relu", "relu"),
        ("*RELU", ""),
        ("Net", ""),
        ("Net/*", "relu conv add"),
        ("*conv?d", "conv"),
        ("*rel[uv]", "relu"),
        ("*rel[!u]", ""),
        ("*conv[0-9]d", "conv"),
        ("/Net/torch.relu/", "relu"),
        ("Net/torch_relu", ""),
        ("*relu, *add", "relu add"),
        ("a[[]0]+b", "odd"),
        ("a[*", "odd"),
        ("all", everything),
        ("*", everything),
        ("**", everything),
    ] {
        assert_eq!(kernels(&saved, &[glob]), expected, "{glob}");
    }
    assert_eq!(kernels(&saved, &["*relu", "*add"]), "relu add");
}

#[test]
fn backends_are_filtered_separately() {
    let saved = model();
    assert_eq!(kernels(&saved, &["Net*", "--backend", "triton"]), "add");
    assert_eq!(kernels(&saved, &["Net*", "--backend", "torch"]), "relu conv");
}

#[test]
fn percentages_are_of_the_selection() {
    let saved = model();
    assert_eq!(cells(&mut saved.verb("operators", &["*relu"]), &["Pct_Total_GPU"]), ["100.0"; 2]);
    saved.verb("operators", &["*relu"]).run().succeeds().prints("40.0% of all GPU time");
}

#[test]
fn a_pattern_that_cannot_match_is_explained() {
    let saved = model();
    assert_eq!(saved.verb("operators", &["relu"]).run().succeeds().says("whole path").stdout, "");
    saved.verb("operators", &["[z-a]"]).run().exits_with(2).says("[z-a]");
}
