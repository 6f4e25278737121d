// The states of an instance. Each has a name and a shape as well as a colour.
import { createElement } from "./dom.js";
import { formatCount } from "./format.js";

const CIRCLE_PATH = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";

/**
 * In the order of a progress bar. The state with the highest `rank` represents the task.
 * @type {Record<StateName, {label: string, short?: string, rank: number, path: string}>}
 */
export const STATES = {
  cached: { label: "up to date", rank: 1, path: "M3 6h10M3 10h10" },
  ran: { label: "succeeded", rank: 2, path: "M2.5 8.5l3.5 3.5 7.5-8" },
  warned: {
    label: "succeeded with error output",
    short: "with error output",
    rank: 3,
    path: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  },
  accepted: { label: "accepted", rank: 4, path: "M3.5 14V2.5h9l-2 3 2 3h-9" },
  failed: { label: "failed", rank: 12, path: "M3.5 3.5l9 9M12.5 3.5l-9 9" },
  unstarted: { label: "could not run", rank: 11, path: `${CIRCLE_PATH}M3.8 3.8l8.4 8.4` },
  skipped: { label: "skipped", rank: 5, path: "M3 4l4 4-4 4M9 4l4 4-4 4" },
  running: { label: "running", rank: 10, path: "M4.5 2.5v11l9-5.5z" },
  waiting: { label: "waiting", rank: 9, path: `${CIRCLE_PATH}M8 5v3.2l2 1.3` },
  run: { label: "would run", rank: 8, path: "M2.5 8h10.5M9 4l4 4-4 4" },
  maybe: { label: "may run", rank: 7, path: "M5 5.5a3 3 0 1 1 4.3 2.7C8.4 8.6 8 9.2 8 10.2M8 13.5v.01" },
  checking: { label: "being checked", rank: 6, path: "M3 8h.01M8 8h.01M13 8h.01" },
  unknown: { label: "not checked", rank: 0, path: "M3 8h10" },
};

const STATE_NAMES = /** @type {StateName[]} */ (Object.keys(STATES));

/** @param {StateName} state */
export const isSuccess = (state) => ["cached", "ran", "warned", "accepted"].includes(state);
/** @param {StateName} state */
export const isFailure = (state) => state === "failed" || state === "unstarted";

/** @param {string} path @param {Record<string, string>} [attributes] */
export function renderIcon(path, attributes = { "aria-hidden": "true" }) {
  return createElement("svg.icon", { viewBox: "0 0 16 16", ...attributes }, createElement("path", { d: path }));
}

/** @param {StateName} state */
export function renderStateIcon(state) {
  return renderIcon(STATES[state].path, { "data-state": state, role: "img", "aria-label": STATES[state].label });
}

/** @param {StateName} state @param {Child} [text] */
export function renderStateBadge(state, text = STATES[state].label) {
  return createElement("span.badge", { "data-state": state }, renderIcon(STATES[state].path), text);
}

/** The states that occur, with their counts. @param {Counts} counts @returns {[StateName, number][]} */
export function listStateCounts(counts) {
  return STATE_NAMES.filter((name) => counts[name]).map((name) => [name, counts[name] ?? 0]);
}

/** @param {Counts} counts */
export function getTotalCount(counts) {
  return listStateCounts(counts).reduce((sum, [, count]) => sum + count, 0);
}

/** @param {Task[]} tasks */
export function sumCounts(tasks) {
  /** @type {Counts} */
  const sum = {};
  for (const task of tasks)
    for (const [name, count] of listStateCounts(task.counts)) sum[name] = (sum[name] ?? 0) + count;
  return sum;
}

/** @param {Counts} counts @returns {StateName} */
export function getDominantState(counts) {
  return (
    listStateCounts(counts)
      .map(([name]) => name)
      .sort((a, b) => STATES[b].rank - STATES[a].rank)[0] ?? "skipped"
  );
}

/** @param {Counts} counts */
export function describeCounts(counts) {
  return listStateCounts(counts)
    .map(([name, count]) => `${formatCount(count)} ${STATES[name].label}`)
    .join(", ");
}

/** @param {Counts} counts */
export function renderStateBar(counts) {
  return createElement(
    "span.state-bar",
    { "aria-hidden": "true" },
    listStateCounts(counts).map(([name, count]) =>
      createElement("i", { "data-state": name, style: { "flex-grow": count } }),
    ),
  );
}
