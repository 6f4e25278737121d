// The resize handle between the editor and the graph.
import { getElementById } from "../common/dom.js";

const DEFAULT_WIDTH_PERCENT = 34;
const MAX_WIDTH_PERCENT = 70;
const KEY_STEPS = /** @type {Record<string, number>} */ ({ ArrowLeft: -4, ArrowRight: 4 });

export function setUpSplitter() {
  const splitter = getElementById("splitter");
  let width = 0;
  /** @param {number} percent */
  const resizeEditor = (percent) => {
    width = Math.min(Math.max(percent, 0), MAX_WIDTH_PERCENT);
    getElementById("experiment").style.setProperty("--editor-width", `${width}%`);
    splitter.setAttribute("aria-valuenow", width.toFixed(0));
    localStorage.setItem("editor-width", String(width));
  };
  resizeEditor(Number(localStorage.getItem("editor-width") ?? DEFAULT_WIDTH_PERCENT));
  splitter.onpointerdown = (event) => {
    event.preventDefault();
    splitter.setPointerCapture(event.pointerId);
  };
  splitter.onpointermove = (event) =>
    splitter.hasPointerCapture(event.pointerId) && resizeEditor((100 * event.clientX) / innerWidth);
  splitter.ondblclick = () => resizeEditor(width ? 0 : DEFAULT_WIDTH_PERCENT);
  splitter.onkeydown = (event) => resizeEditor(width + (KEY_STEPS[event.key] ?? 0));
}
