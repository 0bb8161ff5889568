// A sortable table. Its rows can select a kernel, by click or by keyboard.

/** @param {TableData} data */
function tableView(data) {
  const rows = data.rows.map((row) => ({ ...row, node: tableRow(data, row) }));
  const body = element("tbody", { keydown: moveBetweenRows }, ...rows.map((row) => row.node));
  body.querySelector("[data-kernel]")?.setAttribute("tabindex", "0");

  const headings = data.columns.map(({ heading, isText }, column) =>
    element("th", { scope: "col", class: isText ? "text" : null }, button(heading, () => sortBy(column))),
  );

  /** @param {number} column */
  function sortBy(column) {
    const before = headings[column].getAttribute("aria-sort");
    const ascending = before === null ? data.columns[column].isText : before === "descending";
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const sign = ascending ? 1 : -1;
    rows.sort(({ cells: { [column]: a } }, { cells: { [column]: b } }) => {
      if (a[1] === null && b[1] === null) return sign * a[0].localeCompare(b[0], "en", { numeric: true });
      return a[1] === null ? 1 : b[1] === null ? -1 : sign * (a[1] - b[1]);
    });
    body.append(...rows.map((row) => row.node));
  }

  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  return element("div", {}, element("div", { class: "scroller" }, table), ...data.notes.map(aside));
}

/** A table that follows the selection. @param {TableData} data */
function kernelTableView(data) {
  const view = tableView(data);
  const scroller = /** @type {HTMLElement} */ (view.firstChild);
  selection.watch(() => {
    selection.mark(view);
    const row = /** @type {HTMLElement | null} */ (view.querySelector(".chosen"));
    if (!row || view.contains(document.activeElement)) return;
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
  });
  return view;
}

/** @type {(data: TableData, titleOfRow?: (row: number) => string) => HTMLElement[]} */
function filteredTable(data, titleOfRow) {
  const table = kernelTableView(data);
  if (titleOfRow) table.querySelectorAll("tbody tr").forEach((row, position) => row.setAttribute("title", titleOfRow(position)));
  return [element("div", { class: "toolbar" }, tableFilter(table)), table];
}

/** @param {HTMLElement} view */
function tableFilter(view) {
  /** @param {{ target: HTMLInputElement }} event */
  function input({ target }) {
    const wanted = target.value.toLowerCase();
    for (const row of view.querySelectorAll("tbody tr")) {
      const text = `${row.firstChild?.textContent} ${row.getAttribute("title") ?? row.textContent}`;
      row.toggleAttribute("hidden", !text.toLowerCase().includes(wanted));
    }
    view.querySelector("tbody tr:not([hidden])")?.setAttribute("tabindex", "0");
  }
  return element("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", input });
}

/** @type {(data: TableData, row: TableData["rows"][number]) => HTMLTableRowElement} */
function tableRow(data, { kernel, cells }) {
  const nodes = cells.map(([shown], column) => {
    const { heading, isText } = data.columns[column];
    const kind = heading.startsWith("Formula") ? "text long formula" : isText ? (shown.length > 30 ? "text long" : "text") : null;
    return element("td", { class: kind, "data-word": column > 0 && shown.length < 8 ? shown : null }, shown);
  });
  if (kernel === null) return element("tr", {}, ...nodes);
  return element("tr", { "data-kernel": kernel, tabindex: -1, click: () => selection.toggle(kernel) }, ...nodes);
}

/** @param {KeyboardEvent} event */
function moveBetweenRows(event) {
  const row = /** @type {HTMLElement} */ (event.target);
  const rows = [...(row.parentElement?.querySelectorAll("[data-kernel]:not([hidden])") ?? [])];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) /** @type {HTMLElement | undefined} */ (rows[rows.indexOf(row) + step])?.focus();
  else if (event.key === "Enter" || event.key === " ") row.click();
  else return;
  event.preventDefault();
}
