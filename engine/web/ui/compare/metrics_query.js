// The request for a metrics table that the route describes.
import { getRoute } from "../common/router.js";

/** @param {string | undefined} text @param {string} [separator] */
export function splitList(text, separator = ",") {
  return text ? text.split(separator) : [];
}

/** The list in `text` with `item` added or removed. @param {string | undefined} text @param {string} item */
export function toggleListItem(text, item, separator = ",") {
  const items = splitList(text, separator);
  return (items.includes(item) ? items.filter((other) => other !== item) : [...items, item]).join(separator);
}

/** Conditions are separated by commas or spaces, and quotes keep one together. @param {string} text */
export function parseConditions(text) {
  const words = text.match(/(?:"[^"]*"?|\s*(?:[<>!=]=|[<>=])\s*|[^\s,"])+/g) ?? [];
  // A condition without its value is still being typed.
  return words.map((word) => word.replaceAll('"', "").trim()).filter((word) => word && !/[<>=!]$/.test(word));
}

/** @param {string | undefined} task all tasks if it is undefined */
export function buildMetricsQuery(task) {
  const route = getRoute();
  return {
    task,
    runs: route.runs,
    where: parseConditions(route.where ?? "").join("\n") || undefined,
    mean_over: route.mean,
    sort: route.sort,
    descending: route.order === "descending" ? 1 : undefined,
    varying: route.columns === "all" ? undefined : 1,
  };
}

/**
 * Whether a cell may be compared with others. An incomplete mean is null, and NaN and infinity are strings.
 * @param {MetricRow} row @param {MetricColumn} column
 */
export function isComparable(row, column) {
  return typeof row[column.name] === "number" && (row.instances !== undefined || row.status !== "outdated");
}
