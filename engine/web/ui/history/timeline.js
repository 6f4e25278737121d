// The timeline of a run's attempts, with a lane for each slot.
import { createElement } from "../common/dom.js";
import { formatCount, formatDuration, formatPlural } from "../common/format.js";
import { buildInstanceUrl } from "../common/router.js";

const TICK_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600,
];
const MAX_TICKS = 8;
/** Bars narrower than this fraction of the timeline have no label. */
const MIN_LABEL_WIDTH = 0.04;

/** @param {number} seconds */
function computeTicks(seconds) {
  const step = TICK_STEPS.find((size) => seconds / size < MAX_TICKS) ?? 3600 * Math.ceil(seconds / 3600 / MAX_TICKS);
  return Array.from({ length: Math.ceil((0.96 * seconds) / step) }, (_, index) => index * step);
}

/** Golden-ratio steps make adjacent hues distinct. Red is reserved for failures. @param {number} index */
function computeHue(index) {
  return Math.round(70 + 260 * ((0.7 + index * 0.618) % 1));
}

/** @param {Timeline} timeline @returns {Child} */
export function renderTimeline({ seconds, lanes }) {
  if (!lanes.length) return createElement("p.muted", {}, "Nothing had to run.");
  const bars = lanes.flatMap((lane) => lane.bars).sort((a, b) => a.start - b.start);
  const hues = new Map([...new Set(bars.map((bar) => bar.task))].map((task, index) => [task, computeHue(index)]));
  /** @param {number} time */
  const formatPercent = (time) => `${((100 * time) / seconds).toFixed(3)}%`;
  /** @param {Bar} bar */
  const renderBar = (bar) => {
    const { task, instance, state, start, end, count } = bar;
    const others = count > 1 ? ` and ${formatCount(count - 1)} more` : "";
    const title = `${instance}${others}: ${state}, ${formatDuration(end - start)}`;
    return createElement(
      "a",
      {
        href: buildInstanceUrl(bar),
        title,
        "aria-label": title,
        "data-outcome": state,
        tabindex: -1,
        style: { left: formatPercent(start), width: formatPercent(end - start), "--hue": hues.get(task) },
      },
      (end - start) / seconds > MIN_LABEL_WIDTH && createElement("span", {}, task),
    );
  };
  return [
    createElement(
      "div.timeline",
      {},
      lanes.map(({ executor, slot, bars: groupBars }) => [
        createElement("span.lane-name", {}, executor ? `${executor} ${slot ?? ""}` : "unfinished"),
        createElement("div.lane", {}, groupBars.map(renderBar)),
      ]),
      createElement("span"),
      createElement(
        "div.axis",
        {},
        computeTicks(seconds).map((time) =>
          createElement("span", { style: { left: formatPercent(time) } }, time ? formatDuration(time) : "0"),
        ),
      ),
    ),
    createElement(
      "div.legend",
      {},
      [...hues].map(([task, hue]) => {
        const groupBars = bars.filter((bar) => bar.task === task);
        return createElement(
          "span",
          {
            title: formatPlural(
              groupBars.reduce((sum, bar) => sum + bar.count, 0),
              "attempt",
            ),
          },
          createElement("i", { style: { "--hue": hue } }),
          task,
          createElement("small", {}, formatDuration(groupBars.reduce((sum, bar) => sum + bar.end - bar.start, 0))),
        );
      }),
    ),
  ];
}
