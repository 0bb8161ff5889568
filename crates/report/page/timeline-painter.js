// Draws the timeline. Its cost follows the pixels on the screen, not the number of bars.

const GUTTER = 150;
const AXIS_HEIGHT = 24;
/** By the kind of a bar, or the leg of the critical path. @type {Record<string, string>} */
const COLORS = {
  copy: "oklch(0.8 0.1 185)",
  range: "oklch(0.87 0.05 300)",
  operator: "oklch(0.87 0.05 250)",
  call: "oklch(0.85 0.07 75)",
  kernels: "#6b9ff3",
  copies: "#3dbfae",
  host: "#eaa649",
  gaps: "#9aa4b2",
};

class TimelinePainter {
  /** @param {HTMLCanvasElement} canvas @param {TimelineData["names"]} names */
  constructor(canvas, names) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.names = names;
    this.colors = names.map(({ kind, kernel, label }) => (kind === "kernel" ? kernelColor(kernel ?? 0) : COLORS[kind === "path" ? label : kind]));
    this.chosen = -1;
    /** @type {string[] | null} */
    this.theme = null;
    this.start = 0;
    this.end = 1;
  }

  get nsPerPixel() {
    return (this.end - this.start) / Math.max(1, this.canvas.clientWidth - GUTTER);
  }

  /** A canvas does not resolve CSS variables. */
  readTheme() {
    return ["text", "muted", "line", "card", "kernels"].map((name) => {
      this.canvas.style.color = `var(--${name})`;
      return getComputedStyle(this.canvas).color;
    });
  }

  /** @param {Strip[]} strips @param {number} scroll */
  paint(strips, scroll) {
    const { canvas, pen } = this;
    const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, this.nsPerPixel];
    const [text, muted, line, card, accent] = (this.theme ??= this.readTheme());
    const size = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    pen.font = "11px Inter, system-ui, sans-serif";
    const ticks = this.ticks(scale);
    pen.fillStyle = line;
    for (const [x] of ticks) pen.fillRect(x, 0, 1, height);

    for (const strip of strips) {
      const top = strip.top - scroll;
      if (top + strip.height < AXIS_HEIGHT || top > height) continue;
      if (strip.bars) this.paintBars(strip.bars, top, strip.height - 2, scale);
      // A curve is mostly empty space, so its base shows which caption it belongs to.
      pen.fillStyle = line;
      if (strip.points) pen.fillRect(0, top + strip.height - 2, width, 1);
      pen.fillStyle = accent;
      if (strip.points) this.paintCurve(strip, top, scale);
      const caption = strip.points ? `${strip.label}, 0 to ${quantity(strip.peak ?? 0)}` : strip.label;
      pen.fillStyle = strip.bars || strip.points ? muted : text;
      pen.fillText(caption, 4, top + 9, strip.bars ? GUTTER - 12 : width);
    }

    pen.fillStyle = card;
    pen.fillRect(0, 0, width, AXIS_HEIGHT - 4);
    pen.fillStyle = muted;
    for (const [x, label] of ticks) if (x < width - 60) pen.fillText(label, x, 10);
  }

  /** @param {number} scale @returns {[x: number, label: string][]} */
  ticks(scale) {
    const least = Math.max(1, 120 * scale);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.start / step);
    return Array.from({ length: Math.floor(this.end / step) - first + 1 }, (_, tick) => {
      const time = (first + tick) * step;
      return [Math.round(GUTTER + (time - this.start) / scale), moment(time, step, this.end)];
    });
  }

  /** @param {Bars} bars @param {number} top @param {number} height @param {number} scale */
  paintBars(bars, top, height, scale) {
    const { pen, start, end } = this;
    let bar = bars.firstEndingAfter(start);
    while (bar < bars.length && bars.starts[bar] <= end) {
      const left = (Math.max(bars.starts[bar], start) - start) / scale;
      let width = (Math.min(bars.ends[bar], end) - start) / scale - left;
      let [x, next, load] = [left, bar + 1, bars.busy(bar) / (bars.ends[bar] - bars.starts[bar] || 1)];
      if (width < 1) {
        // The bars that end in one pixel are drawn as one, as high as they keep the row busy.
        [x, width] = [Math.floor(left), 1];
        next = bars.firstEndingAfter(start + (x + 1) * scale, next);
        load = (bars.busyBefore[next] - bars.busyBefore[bar]) / scale;
      }
      const isChosen = bars.chosenBefore !== null && bars.chosenBefore[next] > bars.chosenBefore[bar];
      const typical = bisect(bar, next - 1, (one) => 2 * bars.busyBefore[one + 1] < bars.busyBefore[bar] + bars.busyBefore[next]);
      const name = isChosen ? this.chosen : bars.names[typical];
      const isDimmed = this.chosen >= 0 && !isChosen && this.names[name].kind === "kernel";
      const filled = next === bar + 1 && bars.counts[bar] === 1 ? height : Math.max(3, height * Math.min(1, load));
      pen.globalAlpha = isDimmed ? 0.2 : 1;
      pen.fillStyle = this.colors[name];
      pen.fillRect(GUTTER + x, top + height - filled, width > 3 ? width - 1 : width, filled);
      if (width > 36 && bars.counts[bar] === 1) this.paintLabel(this.names[name].label, GUTTER + x + 4, top + height / 2, width - 8);
      bar = next;
    }
    pen.globalAlpha = 1;
  }

  /** @param {string} label @param {number} x @param {number} y @param {number} room */
  paintLabel(label, x, y, room) {
    const letters = Math.floor(room / 6.2);
    this.pen.fillStyle = "#10151c";
    this.pen.fillText(label.length > letters ? `${label.slice(0, letters - 1)}\u2026` : label, x, y + 0.5, room);
  }

  /** A pixel shows its highest sample. @param {Strip} strip @param {number} top @param {number} scale */
  paintCurve({ points = [], peak = 0, height }, top, scale) {
    const highest = new Float32Array(Math.ceil((this.end - this.start) / scale));
    const first = bisect(0, points.length, (point) => points[point][1] < this.start);
    for (let point = first; point < points.length && points[point][0] < this.end; point++) {
      const [from, to, value] = points[point];
      const last = Math.min(highest.length - 1, (to - this.start) / scale);
      for (let x = Math.max(0, Math.floor((from - this.start) / scale)); x <= last; x++) highest[x] = Math.max(highest[x], value);
    }
    highest.forEach((value, x) => this.pen.fillRect(GUTTER + x, top + height - 2, 1, (-(height - 20) * value) / (peak || 1)));
  }
}
