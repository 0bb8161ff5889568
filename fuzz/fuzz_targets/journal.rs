//! The journal's reader. The input becomes a block with a right checksum, which a fuzzer cannot
//! guess, and follows once more as it is.

#![no_main]

use std::fs::File;
use std::io::Write;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = warpwave_fuzz::folder();
    let path = folder.path().join(journal::FILE_NAME);
    drop(journal::Writer::create(&path, &journal::Header::default()).unwrap());
    let head = [input.len() as u32, crc32fast::hash(input)].map(u32::to_le_bytes);
    let mut file = File::options().append(true).open(&path).unwrap();
    file.write_all(&[head.as_flattened(), input, input].concat()).unwrap();
    warpwave_fuzz::open_and_use(folder.path());
});
