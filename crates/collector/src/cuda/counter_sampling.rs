//! Counters of whole GPUs over time. The hardware samples them, and the timer's thread fetches
//! them, so the program's kernels run as they do alone.

use std::sync::Mutex;
use std::time::Duration;

use journal::CounterSampling;
use journal::rows::{Cause, CounterSample, Severity};
use rustc_hash::FxHashMap;
use vendor::cuda::attribute;
use vendor::cupti::callbacks::{ResourceData, resource};
use vendor::cupti::profiler::{Chip, Interval, Names, Purpose, Sampler};
use vendor::{GpuLock, Result};

use super::Cuda;
use super::listener::Listener;
use crate::exit::finish_before_profiler_ends;
use crate::guard::lock;

/// How far behind the timer may fall before samples are lost.
const ROOM_NS: u64 = 1_000_000_000;

pub struct Sampling {
    cuda: &'static Cuda,
    settings: &'static CounterSampling,
    /// By ordinal; `None` for one that is not sampled.
    gpus: Mutex<FxHashMap<u32, Option<Gpu>>>,
}

struct Gpu {
    counters: &'static [String],
    names: Names,
    chip: Chip<'static>,
    sampler: Sampler<'static>,
    is_running: bool,
    _lock: Option<GpuLock>,
}

impl Sampling {
    pub fn new(cuda: &'static Cuda, settings: &'static CounterSampling) -> Self {
        Self { cuda, settings, gpus: Mutex::default() }
    }

    fn open(&self, device: u32) -> Result<Option<Gpu>> {
        let Cuda { driver, cupti, recorder, .. } = self.cuda;
        let architecture = driver.architecture(device)?;
        let Some(counters) = self.settings.counters(device, &architecture) else { return Ok(None) };
        let held = GpuLock::acquire("counters", &driver.device_uuid(device)?, Duration::ZERO);
        if let Ok(None) = held {
            let message = format!(
                "Another process is reading the counters of GPU {device}, so this one has no \
                 samples of it."
            );
            recorder.loss(Cause::CountersBusy, Severity::Note, None, &message);
            return Ok(None);
        }
        let interval_ns = self.settings.interval_ns;
        let interval = if architecture == "sm_80" {
            let kilohertz = driver.device_attribute(device, attribute::CLOCK_RATE)?;
            Interval::Cycles(interval_ns * kilohertz as u64 / 1_000_000)
        } else {
            Interval::Nanoseconds(interval_ns)
        };
        let chip = Chip::new(cupti, &cupti.chip_name(device)?, Purpose::Sampling)?;
        let (names, room) = (Names::new(counters), (ROOM_NS / interval_ns).max(16) as u32);
        let sampler = Sampler::new(cupti, device, &names, chip.configure(&names)?, interval, room)?;
        let mut gpu =
            Gpu { counters, names, chip, sampler, is_running: false, _lock: held.ok().flatten() };
        gpu.set_running(recorder.gate.is_collecting())?;
        finish_before_profiler_ends();
        Ok(Some(gpu))
    }

    fn report(&self, device: u32, error: &vendor::Error) {
        let cause = self.cuda.explain(error);
        let message = format!("Counter samples of GPU {device} are missing: {cause}");
        self.cuda.recorder.loss(Cause::CounterSamplingFailed, Severity::Lost, None, &message);
    }

    /// A GPU on which `step` fails is left alone from then on.
    fn each_gpu(&self, step: impl Fn(u32, &mut Gpu) -> Result<()>) {
        for (&device, gpu) in lock(&self.gpus).iter_mut() {
            if let Some(Err(error)) = gpu.as_mut().map(|gpu| step(device, gpu)) {
                self.report(device, &error);
                *gpu = None;
            }
        }
    }
}

impl Gpu {
    fn set_running(&mut self, running: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_running, running) == running {
            return Ok(());
        }
        self.sampler.set_running(running)
    }

    /// Zeros in a row become one sample, which keeps an idle GPU from filling the journal.
    fn fetch(&mut self, cuda: &Cuda, device: u32) -> Result<()> {
        let decoded = self.sampler.decode()?;
        if decoded.overflowed {
            let message =
                "Counter samples came faster than they could be read. Raise --sample-interval.";
            cuda.recorder.loss(Cause::CounterSamplesDropped, Severity::Lost, None, message);
        }
        let mut tracks = vec![Vec::<CounterSample>::new(); self.counters.len()];
        for (sample, period) in decoded.periods.iter().enumerate() {
            let (start_ns, end_ns) = (period.start, period.end);
            let values = self.chip.evaluate(decoded.data, sample, &self.names)?;
            finish_before_profiler_ends();
            for (track, value) in tracks.iter_mut().zip(values) {
                match track.last_mut() {
                    Some(last) if last.value == 0.0 && value == 0.0 && last.end_ns == start_ns => {
                        last.end_ns = end_ns;
                    }
                    _ if !value.is_finite() => {}
                    _ => track.push(CounterSample {
                        value,
                        start_ns,
                        end_ns,
                        device,
                        ..CounterSample::default()
                    }),
                }
            }
        }
        cuda.recorder.write(|batch| {
            for (name, track) in self.counters.iter().zip(tracks) {
                let name = batch.text(name);
                track.into_iter().for_each(|row| batch.push(&CounterSample { name, ..row }));
            }
        });
        Ok(())
    }
}

impl Listener for Sampling {
    fn wanted_resource_events(&self) -> &[u32] {
        &[resource::CONTEXT_CREATED]
    }

    fn on_resource(&self, _: u32, data: &ResourceData) {
        let driver = &self.cuda.driver;
        // SAFETY: the context has just been made.
        let device = unsafe { driver.in_context(data.context, || driver.current_device()) };
        let Ok(Ok(device)) = device else { return };
        lock(&self.gpus).entry(device).or_insert_with(|| {
            self.open(device).inspect_err(|error| self.report(device, error)).ok().flatten()
        });
    }

    fn set_collecting(&self, on: bool) {
        self.each_gpu(|_, gpu| gpu.set_running(on));
    }

    fn flush(&self) {
        self.each_gpu(|device, gpu| gpu.fetch(self.cuda, device));
    }

    fn finish(&self) {
        self.set_collecting(false);
        self.flush();
        lock(&self.gpus).values_mut().for_each(|gpu| *gpu = None);
    }
}
