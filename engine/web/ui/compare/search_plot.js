// The progress of each search, and its best trial.
import { createElement, renderDefinitionList } from "../common/dom.js";
import { formatCount } from "../common/format.js";
import { getRoute } from "../common/router.js";
import { buildAxis, getCategoryColor, renderRouteSelect } from "./chart_view.js";

const MAX_LISTED_TRIALS = 5;

/** @param {SearchStatus} search */
function formatSearchName({ param, per }) {
  return [param, ...Object.entries(per).map((entry) => entry.join("="))].join(", ");
}

/** @param {SearchStatus} search */
function renderSummary({ state, trials, done, failed, best }) {
  const progress = `${formatCount(done + failed)} of ${formatCount(trials)}${failed ? `, ${failed} failed` : ""}`;
  const title = best.length > 1 ? "On the front" : state === "complete" ? "Best" : "Best so far";
  return renderDefinitionList([
    ["Trials", state === "outdated" ? "outdated, so a run may choose others" : progress],
    ...best.slice(0, MAX_LISTED_TRIALS).map(({ trial, objectives, params }) => {
      const values = Object.entries(objectives).map(([name, value]) => `${name} ${Number(value.toPrecision(6))}`);
      const settings = Object.entries(params).map((entry) => entry.join("="));
      return /** @type {[string, Child]} */ ([
        title,
        [createElement("b", {}, `trial ${trial}: ${values.join(", ")}`), ` at ${settings.join(", ")}`],
      ]);
    }),
    ["", best.length > MAX_LISTED_TRIALS && `and ${formatCount(best.length - MAX_LISTED_TRIALS)} more`],
  ]);
}

/** @param {SearchStatus[]} searches @returns {Plot} */
export function planSearchPlot(searches) {
  const search = searches.find((other) => formatSearchName(other) === getRoute().search) ?? searches[0];
  const points = search.history.flatMap(({ trial, value }) => (value === null ? [] : [{ x: trial, y: value }]));
  const chooseBetter = search.direction === "maximize" ? Math.max : Math.min;
  let bestValue = points[0]?.y;
  const bestPoints = points.map(({ x, y }) => ({ x, y: (bestValue = chooseBetter(bestValue, y)) }));
  const { objective } = search;
  return {
    description: `${objective} by trial`,
    renderControls: () => renderRouteSelect("Search", "search", searches.map(formatSearchName), formatSearchName(search)),
    summary: renderSummary(search),
    buildConfig: () => ({
      type: "scatter",
      data: {
        datasets: [
          { label: "each trial", data: points, backgroundColor: getCategoryColor(0), borderWidth: 0, pointRadius: 3.5 },
          {
            label: "best so far",
            data: bestPoints,
            showLine: true,
            stepped: true,
            pointRadius: 0,
            borderWidth: 2,
            borderColor: getCategoryColor(1),
            backgroundColor: getCategoryColor(1),
          },
        ],
      },
      options: {
        scales: { x: buildAxis("trial", { min: 0, max: search.trials + 1, ticks: { precision: 0 } }), y: buildAxis(objective) },
        plugins: { legend: { labels: { usePointStyle: true, boxHeight: 7 } } },
      },
    }),
  };
}
