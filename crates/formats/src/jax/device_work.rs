//! Kernels, copies and memsets, whose facts come as `regs:16 grid:512,1,1`.

use capture::{Direction, Kernel, Launch, Memory, MemoryCopy, Memset, TimeRange, Vendor, demangle};

use super::{Event, Trace};

#[derive(Clone, Copy)]
struct Details<'a>(&'a str);

impl<'a> Details<'a> {
    fn word(self, key: &str) -> Option<&'a str> {
        self.0.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    }

    fn number<T: std::str::FromStr>(self, key: &str) -> Option<T> {
        self.word(key)?.parse().ok()
    }

    fn axes(self, key: &str) -> Option<[u32; 3]> {
        let mut axes = self.word(key)?.split(',').map(|axis| axis.parse().ok());
        Some([axes.next()??, axes.next()??, axes.next()??])
    }

    fn memory(self, key: &str) -> Memory {
        self.word(key).and_then(Memory::from_label).unwrap_or_default()
    }
}

impl Trace {
    pub(super) fn add_device_work(&mut self, event: &Event, time: TimeRange, pid: u32, gpu: u32) {
        let (arguments, name) = (&event.args, event.name.text());
        let [kernel, copy, memset] =
            [arguments.kernel, arguments.copy, arguments.memset].map(|raw| Details(raw.text()));
        let has_details = [kernel, copy, memset].iter().any(|details| !details.0.is_empty());
        if !has_details && !self.streams.contains(&(pid, event.thread_id())) {
            return;
        }
        let TimeRange { start_ns, end_ns } = time;
        let (device, stream) = (Some(gpu), Some(event.thread_id().into()));
        let correlation_id = arguments.correlation.number().unwrap_or(0);
        let tables = &mut self.process.tables;
        match name.strip_prefix("Mem").filter(|_| kernel.0.is_empty()) {
            Some(kind) if kind.starts_with("cpy") => tables.copies.push(MemoryCopy {
                direction: direction(kind),
                bytes: copy.number("size"),
                start_ns,
                end_ns,
                device,
                stream,
                correlation_id,
                source_memory: copy.memory("kind_src"),
                destination_memory: copy.memory("kind_dst"),
                ..MemoryCopy::default()
            }),
            Some(kind) if kind.starts_with("set") => {
                let set = Memset { bytes: memset.number("num_bytes"), ..Memset::default() };
                tables.memsets.push(Memset {
                    start_ns,
                    end_ns,
                    device,
                    stream,
                    correlation_id,
                    ..set
                });
            }
            // The rest, such as `MemoryAlloc`, are no work.
            Some(kind) if kind.starts_with("ory") => {}
            _ => {
                let launch = Launch { device: gpu, stream, ..self.launch(event, kernel) };
                let launch_id = self.process.intern_launch(launch);
                let kernel = Kernel { start_ns, end_ns, correlation_id, launch_id, dispatch_id: 0 };
                self.process.tables.kernels.push(kernel);
                self.operators.add(&mut self.process.strings, arguments, &kernel);
            }
        }
    }

    fn launch(&mut self, event: &Event, details: Details) -> Launch {
        let (fixed, group) = (details.number::<u32>("static_shared"), details.number("group_mem"));
        if fixed.or(group).is_some() {
            self.vendor = if group.is_some() { Vendor::Amd } else { Vendor::Nvidia };
        }
        let both = fixed.zip(details.number("dynamic_shared")).and_then(|(a, b)| a.checked_add(b));
        let mut launch = Launch {
            name: self.process.strings.intern(&demangle(&event.name.text())),
            registers: details.number("regs").filter(|&registers| registers > 0),
            shared_bytes: both.or(group),
            static_shared_bytes: fixed,
            scratch_bytes: details.number("private_mem"),
            graph_id: event.args.graph_id.number().filter(|&id| id != 0),
            graph_node_id: event.args.graph_node_id.number().filter(|&id| id != 0),
            ..Launch::default()
        };
        if let Some((grid, block)) = details.axes("grid").zip(details.axes("block")) {
            launch.set_shape_in_blocks(grid, block);
        }
        launch
    }
}

/// From the end of a name such as `MemcpyH2D`.
fn direction(name: &str) -> Direction {
    match name.trim_start_matches("cpy") {
        "H2D" => Direction::HostToDevice,
        "D2H" => Direction::DeviceToHost,
        "D2D" => Direction::DeviceToDevice,
        "P2P" => Direction::PeerToPeer,
        _ => Direction::Unknown,
    }
}
