//! Which track a record is drawn on, and what the track is called.

use std::io;

use capture::Process;

use super::Layout;
use super::wire::{Sequence, track};
use crate::rocprofv3::Agents;
use crate::timeline::{Lane, Ordinals, Record};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    Thread(u32),
    /// Each device has a stream 0 of its own.
    Stream {
        id: u64,
        device: Option<u32>,
    },
    Queue {
        device: u32,
        id: u64,
    },
    Copies {
        to: Option<u32>,
        thread_id: u32,
    },
}

impl Track {
    pub fn of(record: Record, process: &Process, layout: Layout) -> Option<Self> {
        let thread_id = record.thread_id(process);
        let (stream, device, otherwise) = match record {
            Record::Allocation(_) => return None,
            Record::Marker(_) | Record::Operator(_) | Record::Call(_) => {
                return Some(Self::Thread(thread_id));
            }
            Record::Kernel(kernel) => {
                let launch = process.launch(kernel);
                let queue = Self::Queue { device: launch.device, id: launch.queue.unwrap_or(0) };
                (launch.stream, Some(launch.device), queue)
            }
            Record::Copy(copy) => {
                (copy.stream, copy.device, Self::Copies { to: copy.destination_device, thread_id })
            }
            Record::Memset(memset) => {
                (memset.stream, memset.device, Self::Copies { to: memset.device, thread_id })
            }
        };
        Some(
            stream
                .filter(|_| !layout.group_by_queue)
                .map_or(otherwise, |id| Self::Stream { id, device }),
        )
    }
}

pub struct Tracks<'a> {
    process: &'a Process,
    agents: &'a Agents,
    layout: Layout,
    pid: u32,
    parent: u64,
    threads: Ordinals<()>,
    queues: Ordinals<u32>,
}

impl<'a> Tracks<'a> {
    pub fn new(
        process: &'a Process,
        agents: &'a Agents,
        layout: Layout,
        pid: u32,
        parent: u64,
    ) -> Self {
        let mut threads = Ordinals::default();
        threads.of((), process.info.pid);
        Self { process, agents, layout, pid, parent, threads, queues: Ordinals::default() }
    }

    /// The lanes of a track have one name, which makes the viewer draw them together.
    pub fn add(&mut self, sequence: &mut Sequence, lane: &Lane<Track>) -> io::Result<u64> {
        let name = self.name(lane.track);
        sequence.track(|descriptor| {
            descriptor.unsigned(track::PARENT, self.parent);
            if lane.track == Track::Thread(self.process.info.pid) && lane.number == 0 {
                descriptor.nested(track::THREAD, |thread| {
                    thread.unsigned(track::PID, self.pid).unsigned(track::TID, self.pid);
                });
            } else {
                descriptor.text(track::NAME, &name);
            }
        })
    }

    fn name(&mut self, track: Track) -> String {
        let number = |device| self.agents.of_device(device).number(self.layout.agent_index);
        match track {
            Track::Thread(id) => format!("THREAD {} ({id})", self.threads.of((), id)),
            Track::Stream { id, .. } => format!("STREAM [\" {id} \"] "),
            Track::Queue { device, id } => {
                format!(
                    "COMPUTE Agent [{}] QUEUE [{}] GPU",
                    number(Some(device)),
                    self.queues.of(device, id)
                )
            }
            Track::Copies { to, thread_id } => {
                let (thread, kind) =
                    (self.threads.of((), thread_id), self.agents.of_device(to).type_name());
                format!("COPY to AGENT [{}] THREAD [{thread}] ({kind})", number(to))
            }
        }
    }
}
