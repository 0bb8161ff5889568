// Unpacks the data and puts the sections together.

/** @param {string} selector */
function unpack(selector) {
  const text = atob(existing(selector).textContent ?? "");
  const packed = new Uint8Array(text.length);
  for (let position = 0; position < text.length; position++) packed[position] = text.charCodeAt(position);
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @type {(id: string, title: string, ...children: Child[]) => void} */
function addSection(id, title, ...children) {
  existing("main").append(element("section", { id, "aria-label": title }, element("h2", {}, title), ...children));
  existing("nav").append(element("a", { href: `#${id}` }, title));
}

/** @param {Kernel[]} kernels */
function setUpHeader(kernels) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : prefersDark.matches);
  const announce = () => {
    existing("#theme").textContent = isDark() ? "Light" : "Dark";
    dispatchEvent(new Event("theme"));
  };
  prefersDark.onchange = announce;
  existing("#theme").onclick = () => {
    dataset.theme = isDark() ? "light" : "dark";
    announce();
  };
  announce();

  addEventListener("keydown", (event) => event.key === "Escape" && selection.set(null));
  selection.watch(() => {
    const label = selection.kernel === null ? null : kernels[selection.kernel].label;
    const chip = label === null ? "" : button(`${label} \u00d7`, () => selection.set(null), `Deselect ${label}`);
    existing("#selected").replaceChildren(chip);
  });
}

/** @type {(data: Data, bars: Uint8Array) => void} */
function build(data, bars) {
  document.title = `${data.title} - warpwave`;
  setUpHeader(data.kernels);
  const timeline = data.timeline.tracks.length + data.timeline.curves.length > 0 ? new Timeline(data.timeline, bars) : null;
  const showPeriod = (/** @type {Period} */ period) => {
    timeline?.showAround(period);
    timeline?.canvas.focus({ preventScroll: true });
    existing("#timeline").scrollIntoView();
  };

  existing("main").append(element("section", { id: "overview" }, ...overviewView(data.title, data.overview)));
  if (data.diff) {
    const metrics = data.metricDiff && titledCard("Metrics", ...filteredTable(data.metricDiff));
    addSection("diff", "Diff", element("div", { class: "stack" }, titledCard(data.diff.title, kernelTableView(data.diff)), metrics));
  }
  addSection("findings", "Findings", findingsView(data.overview, showPeriod));
  if (data.ranks) addSection("ranks", "Ranks", ranksView(data.ranks));
  if (timeline) addSection("timeline", "Timeline", timeline.view);
  if (data.kernels.length) addSection("kernels", "Kernels", card(...filteredTable(data.kernelTable, (kernel) => data.kernels[kernel].name)));
  if (data.roofline) addSection("roofline", "Roofline", rooflineView(data.roofline));
  if (data.kernels.length) addSection("kernel", "Kernel detail", kernelView(data.kernels));
  if (data.flame) addSection("operators", "Operators", flameView(data.flame));
  const totals = data.tables.map(([title, table]) => titledCard(title, tableView(table)));
  if (totals.length) addSection("totals", "Totals", element("div", { class: "columns" }, ...totals));
}

Promise.all([unpack("#data").json(), unpack("#bars").arrayBuffer()]).then(([data, bars]) => build(data, new Uint8Array(bars)));
