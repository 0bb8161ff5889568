//! Runs warpwave's built-in kernels on either vendor's GPU. The driver or hipRTC compiles them.

use std::ffi::{CStr, CString};

use anyhow::ensure;
use vendor::cuda::{self, Driver};
use vendor::{Result, hip};

use crate::amd::Machine;

/// The same kernels in both languages.
pub struct Source<const N: usize> {
    pub ptx: &'static str,
    pub hip: &'static str,
    pub kernels: [&'static CStr; N],
}

pub trait Gpu {
    /// Filled with zeros.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory + '_>>;

    /// `kernel` is a position in [`Source::kernels`].
    ///
    /// # Safety
    /// `arguments` must have one element for each of the kernel's parameters, none over 64 bits.
    unsafe fn launch(
        &self,
        kernel: usize,
        blocks: u32,
        threads: u32,
        arguments: &[u64],
    ) -> Result<()>;

    fn synchronise(&self) -> Result<()>;
}

pub trait Memory {
    fn address(&self) -> u64;

    fn upload(&self, data: &[u8]) -> Result<()>;
}

impl<const N: usize> Source<N> {
    /// Gives `work` the first `most` GPUs that this process may use, one after the other.
    pub fn run(&self, most: usize, work: impl Fn(&dyn Gpu) -> Result<()>) -> anyhow::Result<()> {
        match Machine::find(&[]) {
            Some(machine) => self.run_on_amd(&machine, most, work),
            None => self.run_on_nvidia(most, work),
        }
    }

    fn run_on_nvidia(
        &self,
        most: usize,
        work: impl Fn(&dyn Gpu) -> Result<()>,
    ) -> anyhow::Result<()> {
        let (driver, ptx) = (Driver::open()?, CString::new(self.ptx)?);
        driver.initialise()?;
        for device in (0..driver.device_count()?).take(most) {
            let context = cuda::Context::new(&driver, device)?;
            work(&(&context, context.load(&ptx, self.kernels)?))?;
        }
        Ok(())
    }

    fn run_on_amd(
        &self,
        machine: &Machine,
        most: usize,
        work: impl Fn(&dyn Gpu) -> Result<()>,
    ) -> anyhow::Result<()> {
        let (compiler, gpus) = (hip::Compiler::open(&machine.search)?, &machine.agents.gpus);
        let (mut used, mut refusal) = (0, String::new());
        for (position, gpu) in gpus.iter().enumerate() {
            // The driver lists the GPUs of other jobs and containers too.
            match hip::Device::open(&machine.search, gpus, position) {
                Ok(device) => {
                    let code = compiler.compile("kernels", self.hip, &gpu.name)?;
                    work(&(&device, device.load(code, self.kernels)?))?;
                    used += 1;
                }
                Err(error) => refusal = error.to_string(),
            }
            if used == most {
                break;
            }
        }
        ensure!(used > 0, refusal);
        Ok(())
    }
}

impl<const N: usize> Gpu for (&cuda::Context<'_>, [cuda::Kernel; N]) {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory + '_>> {
        let memory = self.0.allocate(bytes)?;
        memory.fill(0)?;
        Ok(Box::new(memory))
    }

    unsafe fn launch(
        &self,
        kernel: usize,
        blocks: u32,
        threads: u32,
        arguments: &[u64],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.0.launch(self.1[kernel], cuda::LaunchShape { blocks, threads }, arguments) }
    }

    fn synchronise(&self) -> Result<()> {
        self.0.synchronise()
    }
}

impl Memory for cuda::DeviceMemory<'_> {
    fn address(&self) -> u64 {
        self.address
    }

    fn upload(&self, data: &[u8]) -> Result<()> {
        self.upload(data)
    }
}

impl<const N: usize> Gpu for (&hip::Device, [hip::Kernel; N]) {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory + '_>> {
        Ok(Box::new(self.0.allocate(bytes, 0)?))
    }

    unsafe fn launch(
        &self,
        kernel: usize,
        blocks: u32,
        threads: u32,
        arguments: &[u64],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.0.launch(self.1[kernel], blocks, threads, arguments) }
    }

    fn synchronise(&self) -> Result<()> {
        self.0.synchronise()
    }
}

impl Memory for hip::DeviceMemory<'_> {
    fn address(&self) -> u64 {
        self.address()
    }

    fn upload(&self, data: &[u8]) -> Result<()> {
        self.upload(data)
    }
}
