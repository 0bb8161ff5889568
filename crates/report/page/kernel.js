// Everything about one kernel: the selected one, or else the one with the most time.

const EXPLANATION = "`warpwave metrics INPUT --explain ID` shows the counters behind a formula, with their values.";

/** @param {Kernel[]} kernels */
function kernelView(kernels) {
  const view = element("div", { class: "stack" });
  /** The panels that the reader has opened stay open for the next kernel. */
  const opened = new Set();
  selection.watch(() => {
    const { name, label, facts, memory, panels, source } = kernels[selection.kernel ?? 0];
    const list = facts.map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value)));
    const fullName = name !== label && element("pre", { class: "full-name muted" }, name);
    const cards = [
      titledCard(label, fullName, element("dl", { class: "facts" }, ...list)),
      memory && titledCard("Memory, per launch", element("div", { style: "max-width: 960px; margin: auto" }, memoryChart(memory))),
      panels && titledCard("Metrics", ...panels.map((panel, position) => panelView(panel, position, opened)), aside(EXPLANATION)),
      source && titledCard("Source", sourceView(source)),
    ];
    view.replaceChildren(...cards.flatMap((one) => (one ? [one] : [])));
  });
  return view;
}

/** @type {(panel: Panel, position: number, opened: Set<number>) => HTMLElement} */
function panelView(panel, position, opened) {
  const toggle = () => {
    opened[details.open ? "add" : "delete"](position);
    if (details.open && details.children.length === 1) details.append(...panel.tables.flatMap((table) => [element("h4", {}, table.title), tableView(table)]));
  };
  const details = element("details", { toggle, open: opened.has(position) ? "" : null }, element("summary", {}, panel.title));
  return details;
}

/** Each line starts with its share of the samples, if it has any. @param {string} listing */
function sourceView(listing) {
  const lines = listing.trimEnd().split("\n").slice(1).map((line) => {
    const heat = Math.sqrt((parseFloat(line.slice(0, 6)) || 0) / 100);
    return element("div", { style: heat ? `background: rgb(240 130 30 / ${0.06 + heat / 2})` : null }, line || " ");
  });
  return element("pre", { class: "source", tabindex: 0 }, ...lines);
}

/** @param {string} markup An SVG file whose points carry `data-kernel`. */
function rooflineView(markup) {
  const picture = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
  for (const point of picture.querySelectorAll("[data-kernel]")) {
    const kernel = Number(point.getAttribute("data-kernel"));
    const choose = () => selection.toggle(kernel);
    filled(point, { color: kernelColor(kernel, 0.68), tabindex: 0, role: "button", click: choose, keydown: (event) => event.key === "Enter" && choose() }, []);
  }
  const view = element("div", { class: "roofline" }, picture);
  selection.watch(() => selection.mark(view));
  return card(view);
}
