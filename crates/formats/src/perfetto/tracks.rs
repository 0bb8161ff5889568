//! Which track an event is drawn on, and what the track is called.

use std::collections::BTreeSet;
use std::io;

use capture::timeline::Event;
use capture::{ApiCall, Kernel, Marker, OperatorCall, Process};

use super::Layout;
use super::wire::{Sequence, track};
use crate::rocprofv3::Agents;
use crate::timeline::Ordinals;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    /// Threads and queues are numbered in the order of their ids, the main thread first.
    pub fn new(
        process: &'a Process,
        agents: &'a Agents,
        layout: Layout,
        pid: u32,
        parent: u64,
    ) -> Result<Self, capture::Error> {
        let mut thread_ids = process.distinct::<Marker>("thread_id")?;
        thread_ids.extend(process.distinct::<OperatorCall>("thread_id")?);
        thread_ids.extend(process.distinct::<ApiCall>("thread_id")?);
        thread_ids.sort_unstable();
        let (mut threads, mut queues) = (Ordinals::default(), Ordinals::default());
        [process.info.pid.into()]
            .into_iter()
            .chain(thread_ids)
            .for_each(|id| _ = threads.of((), id));

        let used = process.distinct::<Kernel>("launch_id")?.into_iter();
        let on_queues = used
            .map(|id| &process.tables.launches[id as usize])
            .filter(|launch| layout.group_by_queue || launch.stream.is_none());
        let queue_ids: BTreeSet<_> =
            on_queues.map(|launch| (launch.device, launch.queue.unwrap_or(0))).collect();
        queue_ids.into_iter().for_each(|(device, id)| _ = queues.of(device, id));
        Ok(Self { process, agents, layout, pid, parent, threads, queues })
    }

    pub fn of(&self, event: Event, thread_id: u32) -> Option<Track> {
        let (stream, device, otherwise) = match event {
            Event::Allocation(_) => return None,
            Event::Marker(_) | Event::Operator(_) | Event::Call(_) => {
                return Some(Track::Thread(thread_id));
            }
            Event::Kernel(kernel) => {
                let launch = self.process.launch(kernel);
                let queue = Track::Queue { device: launch.device, id: launch.queue.unwrap_or(0) };
                (launch.stream, Some(launch.device), queue)
            }
            Event::Copy(copy) => {
                (copy.stream, copy.device, Track::Copies { to: copy.destination_device, thread_id })
            }
            Event::Memset(memset) => {
                (memset.stream, memset.device, Track::Copies { to: memset.device, thread_id })
            }
        };
        Some(
            stream
                .filter(|_| !self.layout.group_by_queue)
                .map_or(otherwise, |id| Track::Stream { id, device }),
        )
    }

    /// The lanes of a track have one name, which makes the viewer draw them together.
    pub fn add(&mut self, sequence: &mut Sequence, of: Track, lane: u32) -> io::Result<u64> {
        let name = self.name(of);
        sequence.track(|descriptor| {
            descriptor.unsigned(track::PARENT, self.parent);
            if of == Track::Thread(self.process.info.pid) && lane == 0 {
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
