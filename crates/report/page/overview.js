// The answer: how busy the GPU was, the critical path, and the findings.

/** @type {(title: string, overview: Overview) => Child[]} */
function overviewView(title, { headline, details, caveats, path }) {
  const caveat = (/** @type {string} */ text) => element("p", { class: text.startsWith("Incomplete") ? "caveat lost" : "caveat" }, ...prose(text));
  return [aside(title), element("h1", {}, headline), ...details.map((text) => element("p", { class: "muted" }, ...prose(text))), ...pathView(path), ...caveats.map(caveat)];
}

/** @param {Overview["path"]} path */
function pathView(path) {
  const parts = path.filter((part) => part.ns > 0);
  const total = parts.reduce((sum, part) => sum + part.ns, 0);
  if (total === 0) return [];
  const pieces = parts.map(({ name, ns }) => element("div", { style: `flex: ${(1e3 * ns) / total}; background: var(--${name})` }));
  const legend = parts.map(({ name, ns }) => swatch(name, `${name} ${percent((100 * ns) / total)}`));
  return [
    element("div", { class: "path", "aria-hidden": "true" }, ...pieces),
    element("div", { class: "legend" }, element("b", {}, "Critical path"), ...legend),
  ];
}

/** @type {(overview: Overview, showPeriod: (period: Period) => void) => HTMLElement} */
function findingsView({ findings, questions }, showPeriod) {
  const asked = questions.map(({ question, command }) =>
    card(element("p", {}, question), element("pre", { class: "command" }, command)),
  );
  const none = findings.length === 0 && card("No rule found a saving of 2% or more.");
  const view = element("div", { class: "stack" }, none, ...findings.map((one) => findingCard(one, showPeriod)), ...asked);
  selection.watch(() => selection.mark(view));
  return view;
}

/** @type {(finding: Finding, showPeriod: (period: Period) => void) => HTMLElement} */
function findingCard({ rule, saving, evidence, where, next, kernel, period }, showPeriod) {
  const labelled = (/** @type {string} */ label, /** @type {string} */ text) =>
    text && element("p", { class: "muted" }, element("b", {}, `${label} `), ...prose(text));
  const showKernel = () => {
    selection.set(kernel);
    existing("#kernel").scrollIntoView();
  };
  return element(
    "article",
    { class: "card finding", "data-kernel": kernel },
    element("div", {}, element("div", { class: "saving" }, saving?.[0] ?? "Fix first"), saving && aside(`could be saved, ${saving[1]}`)),
    element("div", {}, element("h3", {}, rule), element("p", {}, ...prose(evidence)), labelled("Where", where), labelled("Next", next)),
    element(
      "div",
      { class: "actions" },
      period && button("Show in timeline", () => showPeriod(period)),
      kernel !== null && button("Select kernel", showKernel),
    ),
  );
}
