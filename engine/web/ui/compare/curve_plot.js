// One training curve of several instances, overlaid.
import { createElement } from "../common/dom.js";
import { getInstanceLabel } from "../common/format.js";
import { getRoute, updateRoute } from "../common/router.js";
import { MAX_CATEGORY_COUNT, buildAxis, getCategoryColor, renderRouteSelect } from "./chart_view.js";

const DASH_PATTERNS = [[], [8, 4], [2, 3], [8, 3, 2, 3]];

/** A line that merely stops would hide that training diverged. @param {Curve} curve */
function formatCurveLabel(curve) {
  const gap = curve.points.find(({ y }) => y === null);
  const notes = [curve.status !== "current" && curve.status, gap && `not finite at ${gap.x}`].filter(Boolean);
  return `${getInstanceLabel(curve)}${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

/** @param {Curve[]} curves @returns {Plot} */
export function planCurvePlot(curves) {
  const route = getRoute();
  /** A name that two files of an instance have is qualified by the file. @param {Curve} curve */
  const getName = ({ name, file, instance }) =>
    curves.some((other) => other.instance === instance && other.name === name && other.file !== file)
      ? `${file}:${name}`
      : name;
  const names = [...new Set(curves.map(getName))];
  const name = names.find((other) => other === route.curve) ?? names.find((other) => /loss/i.test(other)) ?? names[0];
  const shownCurves = curves.filter((curve) => getName(curve) === name);
  return {
    description: `${name} of ${shownCurves.length} instances`,
    renderControls: () => [
      renderRouteSelect("Curve", "curve", names, name),
      createElement(
        "button",
        { "aria-pressed": String(route.scale === "log"), onclick: () => updateRoute({ scale: route.scale ? "" : "log" }) },
        "Log scale",
      ),
    ],
    buildConfig: () => ({
      type: "line",
      data: {
        datasets: shownCurves.map((curve, index) => ({
          label: formatCurveLabel(curve),
          data: curve.points,
          borderColor: getCategoryColor(index),
          backgroundColor: getCategoryColor(index),
          borderDash: DASH_PATTERNS[Math.floor(index / MAX_CATEGORY_COUNT)],
          borderWidth: 2,
          pointRadius: curve.points.length > 30 ? 0 : 2.5,
        })),
      },
      options: {
        interaction: { mode: "nearest", intersect: false },
        scales: {
          x: buildAxis(shownCurves[0].step ?? "position", { bounds: "data", ticks: { precision: 0 } }),
          y: buildAxis(name, route.scale === "log" ? { type: "logarithmic" } : {}),
        },
        plugins: { legend: { labels: { boxHeight: 1 } } },
      },
    }),
  };
}
