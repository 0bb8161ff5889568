// The timeline's layout, and how the mouse and the keyboard move it.

const ROW_HEIGHT = 19;
const CURVE_HEIGHT = 54;
const SHORTEST_VIEW_NS = 100;

/** @type {(data: TimelineData, bytes: Uint8Array) => Strip[]} */
function layOutStrips({ tracks, curves }, bytes) {
  /** @type {Strip[]} */
  const strips = [];
  const read = numberReader(bytes);
  let [top, process] = [AXIS_HEIGHT, ""];
  const add = (/** @type {Omit<Strip, "top">} */ strip) => {
    strips.push({ ...strip, top });
    top += strip.height;
  };
  for (const track of tracks) {
    if (track.process !== process) add({ label: (process = track.process), height: ROW_HEIGHT });
    track.rows.forEach((length, row) => add({ label: row ? "" : track.label, height: ROW_HEIGHT, bars: new Bars(length, read) }));
    top += 6;
  }
  for (const { label, points } of curves) {
    add({ label, height: CURVE_HEIGHT, points, peak: points.reduce((peak, point) => Math.max(peak, point[2]), 0) });
  }
  return strips;
}

class Timeline {
  /** @param {TimelineData} data @param {Uint8Array} bytes */
  constructor(data, bytes) {
    this.names = data.names;
    this.strips = layOutStrips(data, bytes);
    this.total = this.strips.reduce((end, { bars, points }) => Math.max(end, bars?.ends.at(-1) ?? points?.at(-1)?.[1] ?? 0), SHORTEST_VIEW_NS);
    this.isDirty = false;
    /** How far the pointer has moved since it went down. @type {number | null} */
    this.dragged = null;
    const description = "Timeline. W and S zoom, A and D move, N goes to the selected kernel's next launch, 0 shows all.";
    this.canvas = element("canvas", { class: "bars", tabindex: 0, role: "application", "aria-label": description });
    this.painter = new TimelinePainter(this.canvas, data.names);
    this.status = element("output");

    const last = this.strips[this.strips.length - 1];
    const height = `${last.top + last.height + 4}px`;
    this.canvas.style.height = `min(${height}, 62vh)`;
    this.scroller = element("div", { class: "tracks", scroll: () => this.repaint() }, element("div", { style: `height: ${height}` }, this.canvas));
    this.view = card(this.toolbar(), this.scroller);
    this.listen();
    this.show([0, this.total]);
  }

  toolbar() {
    const next = button("Next launch", () => this.showNextLaunch());
    selection.watch(() => (next.hidden = selection.kernel === null));
    return element(
      "div",
      { class: "toolbar" },
      button("+", () => this.zoom(0.5), "Zoom in"),
      button("\u2212", () => this.zoom(2), "Zoom out"),
      button("Show all", () => this.show([0, this.total])),
      next,
      this.status,
      element("span", { class: "muted" }, "Drag to move \u00b7 Ctrl+wheel or double-click to zoom \u00b7 keys W A S D"),
    );
  }

  listen() {
    const { canvas } = this;
    new ResizeObserver(() => this.repaint()).observe(canvas);
    addEventListener("theme", () => {
      this.painter.theme = null;
      this.repaint();
    });
    selection.watch(() => {
      this.painter.chosen = selection.kernel === null ? -1 : this.names.findIndex((name) => name.kernel === selection.kernel);
      for (const { bars } of this.strips) bars?.choose(this.painter.chosen);
      this.repaint();
    });
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.onkeydown = (event) => this.onKey(event);
    canvas.ondblclick = (event) => this.zoom(0.25, this.timeAt(event));
    canvas.onpointerleave = hideTooltip;
    canvas.onpointercancel = () => (this.dragged = null);
    canvas.onpointerdown = (event) => {
      this.dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (this.dragged === null) return showTooltip(this.find(event)?.text ?? null, event);
      this.dragged += Math.abs(event.movementX);
      this.move(-event.movementX * this.painter.nsPerPixel);
      hideTooltip();
    };
    canvas.onpointerup = (event) => {
      const kernel = this.find(event)?.kernel ?? null;
      if (this.dragged !== null && this.dragged < 4 && kernel !== null) selection.toggle(kernel);
      this.dragged = null;
    };
  }

  /** A plain vertical wheel is left to scroll the page. @param {WheelEvent} event */
  onWheel(event) {
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(event.deltaY / 250), this.timeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX * this.painter.nsPerPixel);
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = (this.painter.end - this.painter.start) / 8;
    /** @type {[string[], () => void][]} */
    const actions = [
      [["w", "+", "="], () => this.zoom(0.7)],
      [["s", "-"], () => this.zoom(1 / 0.7)],
      [["a", "arrowleft"], () => this.move(-step)],
      [["d", "arrowright"], () => this.move(step)],
      [["n"], () => this.showNextLaunch()],
      [["0"], () => this.show([0, this.total])],
    ];
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action || event.ctrlKey || event.metaKey) return;
    action[1]();
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    return this.painter.start + (event.offsetX - GUTTER) * this.painter.nsPerPixel;
  }

  /** What lies under the pointer. @param {MouseEvent} event */
  find(event) {
    const [time, y, slack] = [this.timeAt(event), event.offsetY + this.scroller.scrollTop, this.painter.nsPerPixel];
    const { bars, points, label } = this.strips.find(({ top, height }) => top <= y && y < top + height) ?? {};
    if (event.offsetX < GUTTER) return null;
    const point = points?.[bisect(0, points.length, (point) => points[point][1] < time)];
    if (point && point[0] <= time) return { text: `${label}\n${quantity(point[2])}`, kernel: null };
    if (!bars) return null;
    const bar = [time, time - slack].map((from) => bars.firstEndingAfter(from)).find((bar) => bars.starts[bar] <= time + slack);
    if (bar === undefined) return null;
    const name = this.names[bars.names[bar]];
    const others = bars.counts[bar] > 1 ? ` and ${bars.counts[bar] - 1} more` : "";
    return { text: `${name.label}${others}\n${duration(bars.busy(bar))} at ${moment(bars.starts[bar], 1e3, this.total)}`, kernel: name.kernel };
  }

  /** The first launch of the selected kernel past the middle of the view, or else its first. */
  showNextLaunch() {
    const firstAfter = (/** @type {number} */ time) =>
      this.strips
        .flatMap(({ bars }) => {
          const bar = bars?.names.indexOf(this.painter.chosen, bisect(0, bars.length, (bar) => bars.starts[bar] <= time)) ?? -1;
          return bars && bar >= 0 ? [/** @type {Period} */ ([bars.starts[bar], bars.ends[bar]])] : [];
        })
        .sort((a, b) => a[0] - b[0])[0];
    const launch = firstAfter(Math.max((this.painter.start + this.painter.end) / 2, this.focused ?? 0)) ?? firstAfter(-1);
    if (launch) this.showAround(launch);
  }

  /** @param {Period} period */
  showAround([start, end]) {
    const margin = Math.max(1e4, end - start);
    this.show([start - margin, end + margin]);
    this.focused = start;
  }

  /** @param {number} factor */
  zoom(factor, center = (this.painter.start + this.painter.end) / 2) {
    const { start, end } = this.painter;
    const bounded = Math.max(factor, SHORTEST_VIEW_NS / (end - start));
    this.show([center - (center - start) * bounded, center + (end - center) * bounded]);
  }

  /** @param {number} ns */
  move(ns) {
    this.show([this.painter.start + ns, this.painter.end + ns]);
  }

  /** @param {Period} period */
  show([start, end]) {
    const length = Math.min(this.total, end - start);
    this.painter.start = Math.max(0, Math.min(start, this.total - length));
    this.painter.end = this.painter.start + length;
    /** The start of the period that the view was last put around. @type {number | undefined} */
    this.focused = undefined;
    this.status.value = `${duration(length)} of ${duration(this.total)}`;
    this.repaint();
  }

  repaint() {
    if (this.isDirty) return;
    this.isDirty = true;
    requestAnimationFrame(() => {
      this.isDirty = false;
      this.painter.paint(this.strips, this.scroller.scrollTop);
    });
  }
}
