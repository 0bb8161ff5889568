//! `cudaProfilerStart` and `cudaProfilerStop`, which both end in the driver.

use vendor::cupti::callbacks::domain;

use super::listener::{Call, Listener};
use crate::recorder::Recorder;

const START: &str = "cuProfilerStart";
const STOP: &str = "cuProfilerStop";

pub struct ProfilerApi(pub &'static Recorder);

impl Listener for ProfilerApi {
    fn wants_call(&self, in_domain: u32, name: &str) -> bool {
        in_domain == domain::DRIVER_API && [START, STOP].contains(&name)
    }

    fn on_call(&self, call: &Call) {
        if call.is_entry() {
            self.0.gate.set_by_program(self.0, call.name == START);
        }
    }
}
