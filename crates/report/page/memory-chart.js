// The memory hierarchy of one launch: the traffic between units, and how near each is to its peak.

/** @param {Record<string, number>} metrics */
function memoryChart(metrics) {
  /** @type {(key: string, show: (value: number) => string) => string[]} */
  const known = (key, show) => (key in metrics ? [show(metrics[key])] : []);
  const hits = (/** @type {string} */ key) => known(key, (value) => `${percent(value)} hits`);
  const moved = (/** @type {string} */ key, verb = "") => known(key, (value) => `${bytes(value)} ${verb}`);

  /** @type {(name: string, x: number, y: number, height: number, load: string, lines: string[]) => SVGElement} */
  function unit(name, x, y, height, load, lines) {
    const middle = y + height / 2 - 8 * lines.length;
    const gauge = known(load, percent).flatMap((share) => [
      shape("rect", { class: "room", x: x + 14, y: middle - 6, width: 102, height: 8, rx: 4 }),
      shape("rect", { class: metrics[load] >= 70 ? "load high" : "load", x: x + 14, y: middle - 6, width: 1.02 * Math.min(100, metrics[load]), height: 8, rx: 4 }),
      shape("text", { x: x + 65, y: middle + 19 }, `${share} of peak`),
    ]);
    return shape(
      "g",
      {},
      shape("rect", { x, y, width: 130, height, rx: 8 }),
      shape("text", { class: "unit", x: x + 65, y: middle - 16 }, name),
      ...gauge,
      ...lines.map((line, row) => shape("text", { x: x + 65, y: middle + 36 + 16 * row }, line)),
    );
  }

  /** @type {(x: number, y: number, lines: string[]) => SVGElement} */
  function link(x, y, lines) {
    const arrows = `M${x + 12} ${y - 5}l-6 5l6 5m-6 -5h98m-6 -5l6 5l-6 5`;
    const labels = (lines.length ? lines : ["N/A"]).map((line, row) => shape("text", { x: x + 55, y: y + (row ? 21 : -12) }, line));
    return shape("g", {}, shape("path", { d: arrows }), ...labels);
  }

  return shape(
    "svg",
    { class: "memory", viewBox: "-1 -1 852 232", role: "img", "aria-label": "Memory chart" },
    unit("Compute units", 0, 0, 230, "compute_pct", known("occupancy_pct", (value) => `${percent(value)} occupancy`)),
    link(130, 55, moved("l1_bytes")),
    unit("L1 cache", 240, 0, 110, "l1_pct", hits("l1_hit_pct")),
    link(130, 175, moved("shared_bytes")),
    unit("Shared memory", 240, 120, 110, "shared_pct", known("bank_conflict_pct", (value) => `${percent(value)} conflicts`)),
    link(370, 55, moved("l2_bytes")),
    unit("L2 cache", 480, 0, 110, "l2_pct", hits("l2_hit_pct")),
    link(610, 55, [...moved("dram_read_bytes", "read"), ...moved("dram_write_bytes", "written")]),
    unit("Device memory", 720, 0, 110, "dram_pct", known("dram_bandwidth", (value) => `${quantity(value * 1e9)}B/s`)),
  );
}
