// Parallel coordinates: a line for each row, across an axis for each param and one for a metric.
import { getRoute } from "../common/router.js";
import { getScaleColor, renderRouteSelect, resolveThemeColor } from "./chart_view.js";
import { Dimension, listPlotColumns } from "./dimension.js";
import { formatMetric } from "./metrics_table.js";

const [MAX_LINE_COUNT, MAX_TICK_COUNT, MAX_TICK_LENGTH] = [1000, 10, 16];
const NUMERIC_TICK_FRACTIONS = [0, 0.25, 0.5, 0.75, 1];

/** @param {Dimension} dimension @returns {[number, string][]} the position and text of each tick */
function listTicks({ categories, isNumeric, isLogarithmic, min, max, column }) {
  if (isNumeric && (categories.length > MAX_TICK_COUNT || column.kind === "metric"))
    return NUMERIC_TICK_FRACTIONS.map((fraction) => {
      const value = isLogarithmic ? min * (max / min) ** fraction : min + (max - min) * fraction;
      return [value, column.kind === "metric" ? formatMetric(value, column) : String(Number(value.toPrecision(3)))];
    });
  const stride = Math.ceil(categories.length / MAX_TICK_COUNT);
  return categories.flatMap((text, index) =>
    index % stride ? [] : [/** @type {[number, string]} */ ([isNumeric ? Number(text) : index, text])],
  );
}

/** Chart.js has one scale for all lines, so this draws each axis's own ticks. @param {Dimension[]} dimensions */
function buildTicksPlugin(dimensions) {
  const [textColor, haloColor] = ["--text", "--surface"].map(resolveThemeColor);
  return {
    id: "axis-ticks",
    /** @param {import("chart.js").Chart} chart */
    afterDatasetsDraw({ ctx: context, scales }) {
      context.save();
      Object.assign(context, { textBaseline: "middle", lineWidth: 4, lineJoin: "round" });
      Object.assign(context, { fillStyle: textColor, strokeStyle: haloColor });
      dimensions.forEach((dimension, index) => {
        for (const [position, text] of listTicks(dimension)) {
          const label = text.length > MAX_TICK_LENGTH ? `${text.slice(0, MAX_TICK_LENGTH - 1)}…` : text;
          const x = scales.x.getPixelForValue(index) + 6;
          const y = scales.y.getPixelForValue(dimension.normalizePosition(position));
          context.strokeText(label, x, y);
          context.fillText(label, x, y);
        }
      });
      context.restore();
    },
  };
}

/** @type {TablePlot} */
export function planParallelPlot(table) {
  const { y, sort } = getRoute();
  const { params, metrics } = listPlotColumns(table);
  const metricColumn = [y, sort].map((name) => metrics.find(({ label }) => label === name)).find(Boolean) ?? metrics[0];
  const metric = new Dimension(metricColumn, table.rows);
  const rows = table.rows.filter((row) => metric.hasValue(row)).slice(0, MAX_LINE_COUNT);
  const dimensions = [...params.map((column) => new Dimension(column, rows)), metric];
  /** @param {MetricRow} row */
  const buildLine = (row) => {
    const data = dimensions.map((dimension) =>
      dimension.hasValue(row) ? dimension.normalizePosition(dimension.getPosition(row)) : null,
    );
    return { data, row, borderColor: getScaleColor(data.at(-1) ?? 0, 0.7), borderWidth: 1.5, hoverBorderWidth: 4 };
  };
  return {
    rowCount: rows.length,
    description: `${metricColumn.label} and each param, as parallel coordinates`,
    renderControls: () => renderRouteSelect("Metric", "y", metrics.map(({ label }) => label), metricColumn.label),
    buildConfig: () => ({
      type: "line",
      data: { labels: dimensions.map(({ title }) => title), datasets: rows.map(buildLine) },
      plugins: [buildTicksPlugin(dimensions)],
      options: {
        spanGaps: true,
        layout: { padding: { right: 80 } },
        elements: { point: { radius: 0, hitRadius: 4 } },
        interaction: { mode: "nearest" },
        hover: { mode: "dataset" },
        scales: {
          x: { position: "top", grid: { color: resolveThemeColor("--strong-line"), drawBorder: false } },
          y: { display: false, min: -0.04, max: 1.04 },
        },
        plugins: {
          legend: { display: false },
          tooltip: {
            displayColors: false,
            filter: (/** @type {unknown} */ _item, /** @type {number} */ index) => index === 0,
            callbacks: {
              title: () => "",
              label: (/** @type {{dataset: {row: MetricRow}}} */ { dataset }) =>
                dimensions.map((dimension) => dimension.formatValue(dataset.row)),
            },
          },
        },
      },
    }),
  };
}
