//! The tables that describe the host, its GPUs and its processes.

use capture::{Device, Thread, Vendor};
use rustc_hash::FxHashMap;

use super::{Export, pid_of, thread_of};
use crate::Result;
use crate::import::add_bare_devices;

impl Export<'_> {
    pub(super) fn read_machine(&mut self) -> Result<()> {
        self.processes.iter_mut().for_each(|process| add_bare_devices(process, Vendor::Nvidia));
        self.read_devices()?;
        self.database.scan("TARGET_INFO_SYSTEM_ENV", ["name", "value"], |[name, value]| {
            if name.text() == "Hostname" {
                self.processes
                    .iter_mut()
                    .for_each(|process| process.info.host = value.text().into());
            }
            Some(())
        })?;
        self.database.scan("PROCESSES", ["globalPid", "name"], |[global, name]| {
            if let Some(process) = self.processes.existing(pid_of(global)) {
                process.info.command = vec![name.text().into()];
            }
            Some(())
        })?;
        self.database.scan("MPI_RANKS", ["globalTid", "rank"], |[global, rank]| {
            if let Some(process) = self.processes.existing(pid_of(global)) {
                process.info.rank = rank.number();
            }
            Some(())
        })?;
        self.database.scan("ThreadNames", ["globalTid", "nameId"], |[global, name]| {
            if let Some(process) = self.processes.existing(pid_of(global)) {
                let name = self.names.intern(process, name);
                process.tables.threads.push(Thread { id: thread_of(global), name });
            }
            Some(())
        })
    }

    fn read_devices(&mut self) -> Result<()> {
        // Each process numbers the GPUs in its own way.
        let mut gpus = FxHashMap::<(u32, u32), u32>::default();
        self.database.scan("TARGET_INFO_CUDA_DEVICE", ["pid", "cudaId", "gpuId"], |row| {
            if let [Some(pid), Some(device), Some(gpu)] = row.map(|value| value.number()) {
                gpus.insert((pid, device), gpu);
            }
            Some(())
        })?;
        #[rustfmt::skip]
        let columns = [
            "id", "name", "uuid", "computeMajor", "computeMinor", "smCount", "threadsPerWarp",
            "maxWarpsPerSm", "maxBlocksPerSm", "maxRegistersPerSm", "maxShmemPerSm", "totalMemory",
            "memoryBandwidth", "l2CacheSize",
        ];
        self.database.scan("TARGET_INFO_GPU", columns, |row| {
            let [id, name, uuid, major, minor, sizes @ .., memory, bandwidth, l2] = row;
            let [units, wave, waves, blocks, registers, shared] = sizes.map(|size| size.number());
            let version = major.number::<u32>().zip(minor.number::<u32>());
            let architecture =
                version.map_or(String::new(), |(major, minor)| format!("sm_{major}{minor}"));
            for process in self.processes.iter_mut() {
                let gpu = |device: u32| *gpus.get(&(process.info.pid, device)).unwrap_or(&device);
                let devices = process.tables.devices.iter_mut();
                for device in devices.filter(|device| id.number() == Some(gpu(device.id))) {
                    *device = Device {
                        name: process.strings.intern(&name.text()),
                        uuid: process.strings.intern(&uuid.text()),
                        architecture: process.strings.intern(&architecture),
                        compute_units: units,
                        wave_size: wave,
                        max_waves_per_unit: waves,
                        max_blocks_per_unit: blocks,
                        registers_per_unit: registers,
                        shared_bytes_per_unit: shared,
                        memory_bytes: memory.number(),
                        memory_bytes_per_second: bandwidth.number(),
                        l2_bytes: l2.number(),
                        ..*device
                    };
                }
            }
            Some(())
        })
    }
}
