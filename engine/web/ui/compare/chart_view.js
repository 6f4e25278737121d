// A Chart.js chart in an element that the page's patching leaves alone.
import { createElement, getInputValue } from "../common/dom.js";
import { updateRoute } from "../common/router.js";

/** Okabe and Ito's colours, which people with colour blindness can tell apart, then two more. */
const CATEGORY_COLORS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6d31", "#7f7f7f"];
export const MAX_CATEGORY_COUNT = CATEGORY_COLORS.length;

/** @param {number} index */
export function getCategoryColor(index) {
  return CATEGORY_COLORS[index % MAX_CATEGORY_COUNT];
}

/** From blue for 0 to orange for 1. @param {number} fraction @param {number} [alpha] */
export function getScaleColor(fraction, alpha = 1) {
  return `oklch(${0.48 + 0.28 * fraction} 0.16 ${265 + 160 * fraction} / ${alpha})`;
}

/** @param {string} name of a CSS variable, which may hold light-dark() */
export function resolveThemeColor(name) {
  const probe = document.body.appendChild(createElement("span", { style: { color: `var(${name})` } }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** @param {string} title @param {object} [options] */
export function buildAxis(title, options = {}) {
  return { type: "linear", title: { display: true, text: title }, ...options };
}

/** A list that sets `key` of the route. @param {string} label @param {string} key @param {string[]} choices
 * @param {string | undefined} current */
export function renderRouteSelect(label, key, choices, current) {
  return createElement(
    "label.check",
    {},
    label,
    createElement(
      "select",
      {
        "data-key": JSON.stringify([choices, current]),
        "aria-label": label,
        onchange: (/** @type {Event} */ event) => updateRoute({ [key]: getInputValue(event) }),
      },
      choices.map((choice) => createElement("option", { value: choice, selected: choice === current }, choice)),
    ),
  );
}

/** @type {Promise<unknown> | null} */
let libraryLoad = null;

/** Most visits draw no chart, so the library is loaded by the first that does. */
function loadLibrary() {
  libraryLoad ??= new Promise((onload) =>
    document.head.append(createElement("script", { src: "/assets/vendor/chart.min.js", onload })),
  );
  return libraryLoad;
}

export class ChartView {
  /** @type {import("chart.js").Chart | null} */
  #chart = null;
  /** @type {unknown[]} */
  #inputs = [];

  /** @param {HTMLElement} container */
  constructor(container) {
    this.container = container;
  }

  /**
   * Draws the chart again if one of `inputs` or the theme has changed.
   * @param {unknown[]} inputs @param {string} description @param {() => any} buildConfig
   */
  async draw(inputs, description, buildConfig) {
    const [textColor, gridColor] = ["--muted", "--line"].map(resolveThemeColor);
    const allInputs = [...inputs, textColor];
    this.container.hidden = false;
    if (allInputs.length === this.#inputs.length && allInputs.every((input, index) => input === this.#inputs[index]))
      return;
    this.#inputs = allInputs;
    await loadLibrary();
    if (this.#inputs !== allInputs) return;
    Object.assign(Chart.defaults, { color: textColor, borderColor: gridColor, animation: false });
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const config = buildConfig();
    config.options.maintainAspectRatio = false;
    this.#chart?.destroy();
    const canvas = /** @type {HTMLCanvasElement} */ (createElement("canvas", { role: "img", "aria-label": description }));
    this.container.replaceChildren(canvas);
    this.#chart = new Chart(canvas, config);
  }

  hide() {
    this.container.hidden = true;
  }
}
