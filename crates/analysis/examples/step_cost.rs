//! What finding the steps adds to a report: `step_cost CAPTURE...`.

use std::error::Error;
use std::time::Instant;

use warpwave_analysis::steps::Outline;
use warpwave_analysis::summary::{Request, Summary};

const ROUNDS: usize = 3;

fn least_seconds<T, E>(mut job: impl FnMut() -> Result<T, E>) -> Result<f64, E> {
    (0..ROUNDS).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        job().map(|_| least.min(start.elapsed().as_secs_f64()))
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args().skip(1) {
        let capture = formats::open_streamed(&[path.clone().into()], &formats::Options::default())?;
        let outlines = || capture.processes.iter().map(Outline::new).collect::<Result<Vec<_>, _>>();
        let steps_s = least_seconds(outlines)?;
        let report_s = least_seconds(|| Summary::new(&capture, &Request::default()))?;
        let added_pct = 100.0 * steps_s / (report_s - steps_s);
        println!("{path}: {steps_s:.3} s of {report_s:.3} s, which adds {added_pct:.0}%");
    }
    Ok(())
}
