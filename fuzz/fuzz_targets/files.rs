//! The readers of text: CSV, JSON and workload folders. Formats are told apart by content, so the
//! corpus decides which is fuzzed. An input is files, each after a line `==> NAME`.

#![no_main]

const HEAD: &[u8] = b"==> ";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut files = vec![(String::from("input"), Vec::new())];
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_prefix(HEAD) {
            Some(name) => files.push((file_name(name), Vec::new())),
            None => files.last_mut().unwrap().1.extend(line),
        }
    }
    let folder = warpwave_fuzz::folder();
    for (name, content) in files.iter().filter(|(_, content)| !content.is_empty()) {
        let _ = std::fs::write(folder.path().join(name), content);
    }
    warpwave_fuzz::open_and_use(folder.path());
});

/// It cannot lead out of the folder.
fn file_name(bytes: &[u8]) -> String {
    let plain = bytes.iter().filter(|byte| byte.is_ascii_alphanumeric() || b"._".contains(byte));
    plain.map(|&byte| char::from(byte)).collect()
}
