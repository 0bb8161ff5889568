// The address keeps the section in view and what is chosen, as in `#timeline?view=0-900&kernel=3`.

/** Browsers refuse to change the address many times a second. */
const ADDRESS_DELAY_MS = 150;
/** A section counts as read once its top is this near the top of the window. */
const READING_LINE = 160;

const address = {
  section: "",
  values: new URLSearchParams(),
  /** @type {[key: string, read: (value: string | null) => void][]} */
  readers: [],
  timer: 0,

  /** @param {string} key @param {string | number | null} value */
  set(key, value) {
    if (value === null) this.values.delete(key);
    else this.values.set(key, String(value));
    this.write();
  },

  /** Gives `read` the value whenever an address is opened. @param {string} key @param {(value: string | null) => void} read */
  follow(key, read) {
    this.readers.push([key, read]);
  },

  /** @param {string} section */
  go(section) {
    this.section = section;
    document.getElementById(section)?.scrollIntoView();
    this.write();
  },

  write() {
    const nav = existing("nav");
    for (const link of nav.querySelectorAll("a")) {
      const isCurrent = link.getAttribute("href") === `#${this.section}`;
      if (isCurrent && !link.ariaCurrent) nav.scrollLeft = link.offsetLeft - nav.offsetLeft - (nav.clientWidth - link.offsetWidth) / 2;
      link.ariaCurrent = isCurrent ? "true" : null;
    }
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const hash = this.section + (this.values.size ? `?${this.values}` : "");
      if (hash !== location.hash.slice(1)) history.replaceState(null, "", `#${hash}`);
    }, ADDRESS_DELAY_MS);
  },

  /** @param {string} hash */
  open(hash) {
    const [section, query] = hash.slice(1).split("?");
    const wanted = new URLSearchParams(query);
    for (const [key, read] of this.readers) read(wanted.get(key));
    this.go(section);
  },

  followScrolling() {
    const top = (/** @type {Element | null} */ section) => section?.getBoundingClientRect().top ?? -1;
    const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 2;
    // The last sections cannot reach the top of the window.
    if (isAtEnd && top(document.getElementById(this.section)) >= 0) return;
    const read = [...document.querySelectorAll("section")].findLast((section) => top(section) <= READING_LINE);
    this.section = scrollY === 0 ? "" : (read?.id ?? "");
    this.write();
  },

  /** @param {string} hash The address that the page was opened with. */
  start(hash) {
    history.scrollRestoration = "manual";
    // The delayed write of the last address may have replaced the new one by now.
    addEventListener("hashchange", (event) => this.open(new URL(event.newURL).hash));
    addEventListener("scroll", () => this.followScrolling(), { passive: true });
    this.open(hash);
  },
};
