// The graph: a node for each task, with the counts of its instances by state.
import { getElementById, renderEmptyState, createElement, patchElement } from "../common/dom.js";
import { formatCompactCount, formatCount } from "../common/format.js";
import { navigateTo, buildRouteUrl, getRoute } from "../common/router.js";
import {
  STATES,
  describeCounts,
  listStateCounts,
  renderIcon,
  getDominantState,
  renderStateBar,
  renderStateIcon,
} from "../common/states.js";
import { listTaskFeatures } from "./components.js";
import { NODE_SIZE, computeLayout } from "./layout.js";

/** The minimum scale at which task names are legible; a larger graph scrolls. */
const MIN_FIT_SCALE = 0.7;
const ZOOM_STEP = 1.2;
const DIRECTIONS = /** @type {Record<string, number[]>} */ ({
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
});

/** @param {Counts} counts */
function renderCounts(counts) {
  const entries = listStateCounts(counts);
  if (entries.length === 1) {
    const [[state, count]] = entries;
    return `${count > 1 ? `${formatCount(count)} ` : ""}${STATES[state].short ?? STATES[state].label}`;
  }
  return entries.map(([state, count]) => createElement("span", {}, renderStateIcon(state), formatCompactCount(count)));
}

export class Graph {
  #layoutKey = "";
  #layout = computeLayout([]);
  /** Scale factor, or 0 to fit the pane. */
  #zoom = 0;
  #renderedKey = "";

  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.element = getElementById("graph");
    this.element.onkeydown = (event) => this.#moveFocus(event);
    new ResizeObserver(session.scheduleRender).observe(getElementById("graph-pane"));
  }

  /** Focuses the nearest node in the arrow key's direction. @param {KeyboardEvent} event */
  #moveFocus(event) {
    const nodes = [.../** @type {NodeListOf<HTMLElement>} */ (this.element.querySelectorAll(".node"))];
    const focusedNode = this.#layout.nodes[nodes.indexOf(/** @type {HTMLElement} */ (event.target))];
    if (event.key === "Escape") navigateTo({});
    if (!focusedNode || !DIRECTIONS[event.key]) return;
    const [dx, dy] = DIRECTIONS[event.key];
    const costs = this.#layout.nodes.map(({ x, y }) => {
      const distance = (x - focusedNode.x) * dx + (y - focusedNode.y) * dy;
      return distance > 1
        ? distance + Math.abs(x - focusedNode.x) * 0.2 + Math.abs((y - focusedNode.y) * dx) * 5
        : Infinity;
    });
    const minCost = Math.min(...costs);
    if (minCost < Infinity) nodes[costs.indexOf(minCost)].focus();
    event.preventDefault();
  }

  #computeScale() {
    const { clientWidth, clientHeight } = getElementById("graph-pane");
    const { width, height } = this.#layout;
    return this.#zoom || Math.max(Math.min(clientWidth / width, clientHeight / height, 1.1) - 0.005, MIN_FIT_SCALE);
  }

  /** @param {string} label @param {string} path @param {number} factor 0 to fit */
  #renderZoomButton(label, path, factor) {
    const onclick = () => {
      this.#zoom = factor && Math.min(Math.max(this.#computeScale() * factor, 0.1), 2);
      this.render();
    };
    return createElement("button.square", { "aria-label": label, title: label, onclick }, renderIcon(path));
  }

  /** @param {Task} task @param {number} index @param {Task | undefined} selected */
  #renderNode(task, index, selected) {
    const { x, y } = this.#layout.nodes[index];
    const state = getDominantState(task.counts);
    const description = `${task.id}: ${describeCounts(task.counts) || "no instances"}`;
    const isOnlyPending = task.pending && listStateCounts(task.counts).every(([name]) => name === "maybe");
    const features = listTaskFeatures(task);
    const isDependencyOfSelected = selected?.needs.some((dependency) => dependency.task === task.id);
    return createElement(
      isDependencyOfSelected ? "a.node.upstream" : "a.node",
      {
        href: buildRouteUrl(task === selected && !getRoute().instance ? {} : { task: task.id }),
        "data-state": state,
        "data-task": task.id,
        "aria-label": description,
        title: [description, ...features.map((feature) => feature.join(": "))].join("\n"),
        "aria-current": task === selected && "true",
        style: { left: `${x}px`, top: `${y}px`, width: `${NODE_SIZE.width}px`, height: `${NODE_SIZE.height}px` },
      },
      createElement("span.name", {}, renderStateIcon(state), createElement("b", {}, task.id)),
      createElement("span.state-counts", {}, isOnlyPending ? "values pending" : renderCounts(task.counts)),
      renderStateBar(task.counts),
      createElement(
        "span.features",
        {},
        features.map(([name]) => createElement("small", {}, name === "environment" ? task.environment?.split(":")[0] : name)),
      ),
    );
  }

  /** @param {Task[]} tasks @param {number} scale */
  #renderGraph(tasks, scale) {
    const selected = tasks.find((task) => task.id === getRoute().task);
    const { width, height, edges } = this.#layout;
    const edgeElements = edges.map(({ from, to, path }) => {
      const isOrderOnly = !tasks[to].needs.find((dependency) => dependency.task === tasks[from].id)?.input;
      const isIncident = selected === tasks[from] || selected === tasks[to];
      return createElement(`path${isOrderOnly ? ".order" : ""}${isIncident ? ".selected" : ""}`, { d: path });
    });
    return createElement(
      "div.extent",
      { style: { width: `${width * scale}px`, height: `${height * scale}px` } },
      createElement(
        "div.canvas",
        { style: { transform: `scale(${scale})` } },
        createElement("svg.edges", { width, height, "aria-hidden": "true" }, edgeElements),
        tasks.map((task, index) => this.#renderNode(task, index, selected)),
      ),
    );
  }

  render() {
    const { tasks, state } = this.session;
    const indexes = new Map(tasks.map((task, index) => [task.id, index]));
    const dependencies = tasks.map((task) => task.needs.map((dependency) => indexes.get(dependency.task) ?? 0));
    if (JSON.stringify(dependencies) !== this.#layoutKey)
      [this.#layoutKey, this.#layout] = [JSON.stringify(dependencies), computeLayout(dependencies)];
    const [scale, isInvalid] = [this.#computeScale(), Boolean(state?.problem && !state.tasks)];
    const renderKey = JSON.stringify([tasks, scale, isInvalid, location.hash]);
    if (renderKey === this.#renderedKey) return;
    this.#renderedKey = renderKey;
    this.element.classList.toggle("stale", isInvalid && tasks.length > 0);
    patchElement(
      this.element,
      tasks.length
        ? this.#renderGraph(tasks, scale)
        : isInvalid && renderEmptyState("No graph yet", "It appears as soon as the workflow is valid."),
    );
    patchElement(
      getElementById("graph-tools"),
      createElement("span.muted", {}, this.#layout.isReduced && "Edges that others imply are hidden"),
      this.#renderZoomButton("Zoom out", "M3 8h10", 1 / ZOOM_STEP),
      this.#renderZoomButton("Zoom in", "M3 8h10M8 3v10", ZOOM_STEP),
      this.#renderZoomButton("Fit the graph", "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10", 0),
    );
  }
}
