//! Writes down what a GPU program would do, with round times, and saves it as a capture.

use std::collections::HashMap;

use capture::OperatorId;
use capture::*;
use tempfile::TempDir;

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
/// A launch call takes this long, and its work starts no sooner than the call's end.
pub const CALL_NS: u64 = 5 * US;

pub struct Program {
    pub process: Process,
    pub now: u64,
    pub thread: u32,
    pub stream: u64,
    pub blocks: u32,
    free_at: HashMap<u64, u64>,
    correlation_id: u64,
}

impl Program {
    pub fn new() -> Self {
        let command = ["python", "my train.py"].map(String::from).to_vec();
        let mut process = Process::new(ProcessInfo {
            pid: 7,
            host: "node".into(),
            command,
            ..Default::default()
        });
        let name = process.strings.intern("Test GPU");
        process.tables.devices.push(Device {
            name,
            compute_units: Some(100),
            ..Default::default()
        });
        Self {
            process,
            now: MS,
            thread: 1,
            stream: 1,
            blocks: 1000,
            free_at: HashMap::new(),
            correlation_id: 0,
        }
    }

    pub fn repeating(times: usize, step: impl Fn(&mut Self) -> &mut Self) -> Self {
        let mut program = Self::new();
        for _ in 0..times {
            step(&mut program);
        }
        program
    }

    pub fn on(&mut self, stream: u64) -> &mut Self {
        self.stream = stream;
        self
    }

    pub fn host_work(&mut self, ns: u64) -> &mut Self {
        self.now += ns;
        self
    }

    pub fn call(&mut self, name: &str, ns: u64) -> &mut Self {
        self.correlation_id += 1;
        let name = self.process.strings.intern(name);
        let (start_ns, end_ns, thread_id, correlation_id) =
            (self.now, self.now + ns, self.thread, self.correlation_id);
        self.process.tables.api_calls.push(ApiCall {
            name,
            start_ns,
            end_ns,
            thread_id,
            correlation_id,
            ..Default::default()
        });
        self.host_work(ns)
    }

    pub fn launch(&mut self, name: &str, ns: u64) -> &mut Self {
        self.call("cudaLaunchKernel", CALL_NS).kernel(name, ns, None)
    }

    pub fn launch_graph(&mut self, nodes: &[(&str, u64)]) -> &mut Self {
        self.call("cudaGraphLaunch", CALL_NS);
        nodes.iter().fold(self, |program, &(name, ns)| program.kernel(name, ns, Some(1)))
    }

    fn kernel(&mut self, name: &str, ns: u64, graph_id: Option<u64>) -> &mut Self {
        let name = self.process.strings.intern(name);
        let mut launch = Launch { name, stream: Some(self.stream), graph_id, ..Default::default() };
        launch.set_shape_in_blocks([self.blocks, 1, 1], [128, 1, 1]);
        let (launch_id, (start_ns, end_ns)) = (self.process.intern_launch(launch), self.occupy(ns));
        let kernels = &mut self.process.tables.kernels;
        let dispatch_id = kernels.len() as u32 + 1;
        kernels.push(Kernel {
            start_ns,
            end_ns,
            correlation_id: self.correlation_id,
            dispatch_id,
            launch_id,
        });
        self
    }

    /// From pageable memory, the call lasts until the copy ends.
    pub fn upload(&mut self, source_memory: Memory, bytes: u64, ns: u64) -> &mut Self {
        self.call("cudaMemcpyAsync", CALL_NS);
        let (start_ns, end_ns) = self.occupy(ns);
        if source_memory == Memory::Pageable {
            self.process.tables.api_calls.last_mut().unwrap().end_ns = end_ns;
            self.now = end_ns;
        }
        self.process.tables.copies.push(MemoryCopy {
            direction: Direction::HostToDevice,
            bytes: Some(bytes),
            start_ns,
            end_ns,
            device: Some(0),
            stream: Some(self.stream),
            correlation_id: self.correlation_id,
            source_memory,
            ..Default::default()
        });
        self
    }

    fn occupy(&mut self, ns: u64) -> (u64, u64) {
        let free_at = self.free_at.entry(self.stream).or_default();
        let start_ns = self.now.max(*free_at);
        *free_at = start_ns + ns;
        (start_ns, *free_at)
    }

    /// A call that returns `ns` after the current stream has drained.
    pub fn blocking_call(&mut self, name: &str, ns: u64) -> &mut Self {
        let drained = self.free_at.get(&self.stream).copied().unwrap_or(0);
        self.call(name, drained.saturating_sub(self.now) + ns)
    }

    pub fn synchronize(&mut self) -> &mut Self {
        let start_ns = self.now;
        self.blocking_call("cudaStreamSynchronize", CALL_NS);
        let (end_ns, correlation_id, stream) = (self.now, self.correlation_id, Some(self.stream));
        self.process.tables.waits.push(Wait {
            kind: WaitKind::Stream,
            start_ns,
            end_ns,
            correlation_id,
            stream,
            ..Default::default()
        });
        self
    }

    /// Makes the current stream wait for what is queued on `other`, leaving no record of it.
    pub fn wait_for(&mut self, other: u64) -> &mut Self {
        let ready = self
            .free_at
            .get(&other)
            .copied()
            .unwrap_or(0)
            .max(self.free_at.get(&self.stream).copied().unwrap_or(0));
        self.free_at.insert(self.stream, ready);
        self
    }

    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let (name, start_ns) = (self.process.strings.intern(name), self.now);
        body(self);
        self.process.tables.markers.push(Marker {
            name,
            start_ns,
            end_ns: self.now,
            thread_id: self.thread,
            ..Default::default()
        });
        self
    }

    /// Gives the last call and its work to a nest of operators, outermost first, at `model.py:12`.
    pub fn by(&mut self, nest: &[&str], shapes: &str) -> &mut Self {
        let Process { strings, tables, .. } = &mut self.process;
        let mut parent_id = None;
        for name in nest {
            let [name, file, shapes] = [name, "model.py", shapes].map(|text| strings.intern(text));
            tables.operators.push(Operator {
                parent_id,
                name,
                file,
                line: 12,
                shapes,
                ..Default::default()
            });
            parent_id = Some(OperatorId::from_index(tables.operators.len() - 1));
        }
        let ApiCall { start_ns, end_ns, thread_id, correlation_id: id, .. } =
            *tables.api_calls.last().unwrap();
        let operator_id = parent_id.unwrap();
        tables.operator_calls.push(OperatorCall {
            operator_id,
            thread_id,
            start_ns,
            end_ns,
            id,
            ..Default::default()
        });
        tables.attributions.push(Attribution {
            operator_id,
            correlation_id: Some(id),
            ..Default::default()
        });
        self
    }

    pub fn save(&self) -> TempDir {
        save(&[self])
    }
}

pub fn save(programs: &[&Program]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let processes = programs.iter().map(|program| program.process.clone()).collect();
    storage::write(&Capture { processes }, folder.path(), &NoProgress).unwrap();
    folder
}

/// Four ranks launch 20 kernels of 1 ms; those of `slow` take a fifth longer.
pub fn job_with_slow_rank(slow: u32) -> TempDir {
    let ranks = [0, 1, 2, 3].map(|rank| {
        let ns = if rank == slow { 1200 * US } else { MS };
        let mut program = Program::repeating(20, |p| p.launch("gemm", ns));
        program.process.info.rank = Some(rank);
        program
    });
    save(&ranks.each_ref())
}
