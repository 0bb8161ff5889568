// One row of the timeline, as `src/html/bars.rs` encodes it.

/** Reads LEB128 numbers, which may be too large for bit operations. @param {Uint8Array} bytes */
function numberReader(bytes) {
  let position = 0;
  return () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = bytes[position++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  };
}

/** The first position from `low` up to `high` that `isBefore` rejects.
 * @type {(low: number, high: number, isBefore: (position: number) => boolean) => number} */
function bisect(low, high, isBefore) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Bars {
  /** @param {number} length @param {() => number} read */
  constructor(length, read) {
    this.length = length;
    this.starts = new Float64Array(length);
    this.ends = new Float64Array(length);
    this.names = new Uint32Array(length);
    this.counts = new Uint32Array(length);
    /** The busy time before each bar, so that a pixel's load is one subtraction. */
    this.busyBefore = new Float64Array(length + 1);
    /** The same for the selected kernel alone. @type {Float64Array | null} */
    this.chosenBefore = null;

    for (let bar = 0; bar < length; bar++) this.starts[bar] = read();
    for (let bar = 0, end = 0; bar < length; bar++) {
      this.starts[bar] += end;
      end = this.ends[bar] = this.starts[bar] + read();
    }
    for (let bar = 0; bar < length; bar++) this.names[bar] = read();
    for (let bar = 0; bar < length; bar++) {
      const isMerged = this.names[bar] & 1;
      this.names[bar] >>>= 1;
      this.counts[bar] = isMerged ? read() : 1;
      this.busyBefore[bar + 1] = this.busyBefore[bar] + (isMerged ? read() : this.ends[bar] - this.starts[bar]);
    }
  }

  /** @param {number} bar */
  busy(bar) {
    return this.busyBefore[bar + 1] - this.busyBefore[bar];
  }

  /** @param {number} time */
  firstEndingAfter(time, from = 0) {
    return bisect(from, this.length, (bar) => this.ends[bar] < time);
  }

  /** @param {number} name A position in the timeline's names, or -1 for none. */
  choose(name) {
    this.chosenBefore = null;
    if (name < 0 || !this.names.includes(name)) return;
    const sums = (this.chosenBefore = new Float64Array(this.length + 1));
    for (let bar = 0; bar < this.length; bar++) sums[bar + 1] = sums[bar] + (this.names[bar] === name ? this.busy(bar) + 1 : 0);
  }
}
