// Numbers that only exist once the reader zooms or points.

/** @type {(value: number, step: number, units: string[]) => string} */
function scaled(value, step, units) {
  const unit = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log(value * 1.0005) / Math.log(step))));
  return `${Number((value / step ** unit).toPrecision(3))} ${units[unit]}`.trim();
}

/** @param {number} ns */
const duration = (ns) => scaled(ns, 1000, ["ns", "us", "ms", "s"]);

/** @param {number} count */
const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @param {number} value */
const quantity = (value) => (value < 0 ? "-" : "") + scaled(Math.abs(value), 1000, ["", "k", "M", "G", "T"]);

/** @param {number} value */
const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);

/**
 * A point in time, with the digits that tell it from one `resolution` later.
 * @type {(ns: number, resolution: number, largest: number) => string}
 */
function moment(ns, resolution, largest) {
  const [size, unit] = largest >= 1e9 ? [1e9, "s"] : largest >= 1e6 ? [1e6, "ms"] : [1e3, "us"];
  return `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / resolution))))} ${unit}`;
}
