//! Perfetto's packets, encoded field by field with no allocation for each. The numbers are those
//! of `perfetto_trace.proto`.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

const TRACE_PACKET: u32 = 1;

#[derive(Clone, Copy)]
enum WireType {
    Varint = 0,
    SixtyFourBit = 1,
    LengthDelimited = 2,
}

pub mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACK_DESCRIPTOR: u32 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

pub mod event {
    pub const CATEGORY_ID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const REAL_COUNTER_VALUE: u32 = 44;
    pub const FLOW_ID: u32 = 47;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME_ID: u32 = 1;
    pub const UNSIGNED: u32 = 3;
    pub const REAL: u32 = 5;
    pub const TEXT: u32 = 6;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;

    pub const PID: u32 = 1;
    pub const COMMAND_LINE: u32 = 2;
    pub const PROCESS_NAME: u32 = 6;
    pub const TID: u32 = 2;
    pub const COUNTER_CATEGORY: u32 = 2;
    pub const COUNTER_UNIT: u32 = 3;
    pub const COUNTER_MULTIPLIER: u32 = 4;

    pub const UNIT_BYTES: u64 = 3;
}

/// The lists of `InternedData`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Interned {
    Category = 1,
    EventName = 2,
    AnnotationName = 3,
}

#[derive(Default)]
pub struct Message(Vec<u8>);

impl Message {
    #[inline]
    pub fn unsigned(&mut self, field: u32, value: impl Into<u64>) -> &mut Self {
        self.key(field, WireType::Varint);
        self.varint(value.into());
        self
    }

    pub fn fixed(&mut self, field: u32, value: u64) -> &mut Self {
        self.key(field, WireType::SixtyFourBit);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn real(&mut self, field: u32, value: f64) -> &mut Self {
        self.fixed(field, value.to_bits())
    }

    pub fn text(&mut self, field: u32, value: &str) -> &mut Self {
        self.nested(field, |inner| inner.0.extend_from_slice(value.as_bytes()))
    }

    #[inline]
    pub fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.key(field, WireType::LengthDelimited);
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        let length = self.0.len() - at - 1;
        if length < 0x80 {
            self.0[at] = length as u8;
        } else {
            // The rest of the length is written last and rotated into place.
            self.0[at] = length as u8 | 0x80;
            self.varint(length as u64 >> 7);
            let added = self.0.len() - at - 1 - length;
            self.0[at + 1..].rotate_right(added);
        }
        self
    }

    /// Fields may be joined as bytes.
    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    fn key(&mut self, field: u32, wire_type: WireType) {
        self.varint(u64::from(field) << 3 | wire_type as u64);
    }

    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

/// One sequence of packets, with the names that it has interned.
pub struct Sequence<'a> {
    output: &'a mut dyn Write,
    packet: Message,
    ids: [FxHashMap<Box<str>, u64>; 3],
    /// Goes out with the next packet.
    new_names: Message,
    started: bool,
    tracks: u64,
}

impl<'a> Sequence<'a> {
    pub fn new(output: &'a mut dyn Write) -> Self {
        let (packet, ids, new_names) = Default::default();
        Self { output, packet, ids, new_names, started: false, tracks: 0 }
    }

    pub fn intern(&mut self, list: Interned, name: &str) -> u64 {
        let ids = &mut self.ids[list as usize - 1];
        if let Some(&id) = ids.get(name) {
            return id;
        }
        let id = ids.len() as u64 + 1;
        ids.insert(name.into(), id);
        self.new_names.nested(list as u32, |entry| _ = entry.unsigned(1, id).text(2, name));
        id
    }

    /// Returns the new track's uuid.
    pub fn track(&mut self, describe: impl FnOnce(&mut Message)) -> io::Result<u64> {
        self.tracks += 1;
        let uuid = self.tracks;
        self.write(|packet| {
            packet.nested(packet::TRACK_DESCRIPTOR, |track| {
                describe(track.unsigned(track::UUID, uuid))
            });
        })?;
        Ok(uuid)
    }

    pub fn event(
        &mut self,
        time_ns: u64,
        kind: u64,
        track: u64,
        fill: impl FnOnce(&mut Message),
    ) -> io::Result<()> {
        self.write(|packet| {
            packet.unsigned(packet::TIMESTAMP, time_ns).nested(packet::TRACK_EVENT, |event| {
                fill(event.unsigned(event::TYPE, kind).unsigned(event::TRACK, track));
            });
        })
    }

    fn write(&mut self, fill: impl FnOnce(&mut Message)) -> io::Result<()> {
        let first = !std::mem::replace(&mut self.started, true);
        let flags = packet::NEEDS_STATE | if first { packet::STATE_CLEARED } else { 0 };
        self.packet.clear();
        self.packet.nested(TRACE_PACKET, |packet| {
            packet.unsigned(packet::SEQUENCE_ID, 1_u32).unsigned(packet::SEQUENCE_FLAGS, flags);
            if !self.new_names.0.is_empty() {
                packet.nested(packet::INTERNED_DATA, |names| _ = names.append(&self.new_names));
            }
            fill(packet);
        });
        self.new_names.clear();
        self.output.write_all(&self.packet.0)
    }
}
