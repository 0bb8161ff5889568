// Building the page. Strings always become text nodes.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} E
 * @param {E} node
 * @param {Record<string, string | number | null | ((event: any) => void)>} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Parameters<typeof filled>[1]} attributes
 * @param {Child[]} children
 */
function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Parameters<typeof filled>[1], ...children: Child[]) => SVGElement} */
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(label: string, click: () => void, description?: string) => HTMLButtonElement} */
const button = (label, click, description) =>
  element("button", { type: "button", click, "aria-label": description ?? null }, label);

/** @param {Child[]} children */
const card = (...children) => element("div", { class: "card" }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
const titledCard = (title, ...children) => card(element("h3", {}, title), ...children);

/** An entry of a legend. @type {(color: string, text: string) => HTMLElement} */
const swatch = (color, text) => element("span", {}, element("i", { style: `background: var(--${color})` }), text);

/** What stands between backticks is code. @param {string} text */
const prose = (text) => text.split("`").map((part, position) => (position % 2 ? element("code", {}, part) : part));

/** @param {string} text */
const aside = (text) => element("p", { class: "muted" }, ...prose(text));

/** @param {string} selector */
const existing = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(text: string | null, at: { clientX: number, clientY: number }) => void} */
function showTooltip(text, { clientX, clientY }) {
  const tooltip = existing("#tooltip");
  tooltip.hidden = text === null;
  tooltip.textContent = text;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(clientY + 16, innerHeight - tooltip.offsetHeight - 8)}px`;
}

function hideTooltip() {
  existing("#tooltip").hidden = true;
}
