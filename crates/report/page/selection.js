// The one selected kernel, which every view follows.

const selection = {
  /** @type {KernelId} */
  kernel: null,
  /** @type {(() => void)[]} */
  watchers: [],

  /** @param {KernelId} kernel */
  set(kernel) {
    this.kernel = kernel;
    for (const watcher of this.watchers) watcher();
  },

  /** @param {KernelId} kernel */
  toggle(kernel) {
    this.set(kernel === this.kernel ? null : kernel);
  },

  /** Calls `watcher` now and after every change. @param {() => void} watcher */
  watch(watcher) {
    this.watchers.push(watcher);
    watcher();
  },

  /** Marks the parts of `view` whose `data-kernel` is selected. @param {Element} view */
  mark(view) {
    for (const part of view.querySelectorAll("[data-kernel]")) {
      part.classList.toggle("chosen", part.getAttribute("data-kernel") === String(this.kernel));
    }
    view.classList.toggle("has-choice", this.kernel !== null);
  },
};

/** Neighbours in the ranking get distant hues, and differ in lightness. @param {number} kernel */
const kernelColor = (kernel, lightness = 0.76) => `oklch(${lightness + [0, 0.06, -0.07][kernel % 3]} 0.12 ${(255 + kernel * 137.5) % 360})`;
