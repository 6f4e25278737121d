// Any column of the metrics table against another, coloured by a third.
import { getRoute } from "../common/router.js";
import { MAX_CATEGORY_COUNT, buildAxis, getCategoryColor, getScaleColor, renderRouteSelect } from "./chart_view.js";
import { Dimension, listPlotColumns } from "./dimension.js";

const NO_COLOR = "nothing";

/** @param {Dimension} dimension */
function buildDimensionAxis({ title, isNumeric, isLogarithmic, categories }) {
  if (isNumeric) return buildAxis(title, isLogarithmic ? { type: "logarithmic" } : { grace: "4%" });
  return buildAxis(title, {
    min: -0.5,
    max: categories.length - 0.5,
    afterBuildTicks: (/** @type {{ticks: object[]}} */ axis) => (axis.ticks = categories.map((_, value) => ({ value }))),
    ticks: { callback: (/** @type {number} */ index) => categories[index] },
  });
}

/** @param {MetricRow[]} rows @param {Dimension} x @param {Dimension} y @param {Dimension | undefined} color */
function buildDatasets(rows, x, y, color) {
  const points = rows.map((row) => ({ x: x.getPosition(row), y: y.getPosition(row), row }));
  if (!color) return [{ data: points, backgroundColor: getCategoryColor(0) }];
  if (color.categories.length > MAX_CATEGORY_COUNT)
    return [
      {
        label: `${color.title}, from ${color.categories[0]} (blue) to ${color.categories.at(-1)} (orange)`,
        data: points,
        backgroundColor: rows.map((row) => getScaleColor(color.normalizePosition(color.getPosition(row)))),
      },
    ];
  return color.categories.map((value, index) => ({
    label: `${color.column.label} = ${value}`,
    data: points.filter(({ row }) => color.getCategoryIndex(row) === index),
    backgroundColor: getCategoryColor(index),
  }));
}

/** @type {TablePlot} */
export function planScatterPlot(table) {
  const route = getRoute();
  const { params, metrics } = listPlotColumns(table);
  const columns = [...params, ...metrics];
  /** @param {string | undefined} label */
  const findColumn = (label) => columns.find((column) => column.label === label);
  const yColumn = findColumn(route.y) ?? metrics.find(({ label }) => label === route.sort) ?? metrics[0];
  const numericParam = params.find((column) => new Dimension(column, table.rows).isNumeric);
  const xColumn = findColumn(route.x) ?? numericParam ?? columns[0];
  const colorColumn = route.color ? findColumn(route.color) : params.find((column) => column !== xColumn);
  const dimensions = [xColumn, yColumn, colorColumn].flatMap((column) =>
    column ? [new Dimension(column, table.rows)] : [],
  );
  const [x, y, color] = dimensions;
  const rows = table.rows.filter((row) => dimensions.every((dimension) => dimension.hasValue(row)));
  const labels = columns.map(({ label }) => label);
  const paramDimensions = params.map((column) => new Dimension(column, rows));
  return {
    rowCount: rows.length,
    description: `${yColumn.label} against ${xColumn.label}`,
    renderControls: () => [
      renderRouteSelect("X", "x", labels, xColumn.label),
      renderRouteSelect("Y", "y", labels, yColumn.label),
      renderRouteSelect("Colour", "color", [NO_COLOR, ...labels], colorColumn?.label),
    ],
    buildConfig: () => ({
      type: "scatter",
      data: { datasets: buildDatasets(rows, x, y, color) },
      options: {
        elements: { point: { radius: rows.length > 500 ? 2 : 4, hoverRadius: 6, borderWidth: 0 } },
        scales: { x: buildDimensionAxis(x), y: buildDimensionAxis(y) },
        plugins: {
          legend: { display: Boolean(color), labels: { usePointStyle: true, boxHeight: 7 } },
          tooltip: {
            callbacks: {
              label: (/** @type {{raw: {row: MetricRow}}} */ { raw }) => [
                ...new Set([y, x, ...paramDimensions].map((dimension) => dimension.formatValue(raw.row))),
              ],
            },
          },
        },
      },
    }),
  };
}
