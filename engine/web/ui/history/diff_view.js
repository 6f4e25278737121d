// The differences between two runs, as reported by `xpflow diff`.
import { renderDefinitionList, createElement, renderSection } from "../common/dom.js";
import { formatCount, formatNumber } from "../common/format.js";
import { Table } from "../common/table.js";

const MAX_FILES = 50;
const MAX_VALUES = 20;
const MIN_ROUNDED_CHANGE = 0.001;
const DIFF_LINE_TAGS = /** @type {Record<string, string>} */ ({ "+": "ins", "-": "del", "@": "i" });

/**
 * Both values and their difference. Values whose difference rounding would blur are shown in full.
 * @param {MetricValue} before @param {MetricValue} after
 */
function formatMetricChange(before, after) {
  const rounded = [before, after].map((value) => (typeof value === "number" ? formatNumber(value) : (value ?? "")));
  if (typeof before !== "number" || typeof after !== "number") return [...rounded, ""];
  const difference = `${after > before ? "+" : ""}${Number((after - before).toPrecision(3))}`;
  const isVisible = rounded[0] !== rounded[1] && Math.abs(after - before) >= MIN_ROUNDED_CHANGE;
  return [...(isVisible ? rounded : [String(before), String(after)]), difference];
}

/** @param {(string | Params)[] | null} values */
function renderValues(values) {
  if (!values) return "(none)";
  const omittedCount = values.length - MAX_VALUES;
  return createElement(
    "code",
    {},
    values
      .slice(0, MAX_VALUES)
      .map((value) => (typeof value === "string" ? value : JSON.stringify(value)))
      .join(", "),
    omittedCount > 0 && ` and ${formatCount(omittedCount)} more`,
  );
}

/** @param {FileChange[]} changes @param {boolean} open */
function renderFiles(changes, open) {
  return [
    changes.slice(0, MAX_FILES).map(({ path, change, patch }) => {
      const name = [createElement("code", {}, path), createElement("span.muted", {}, ` ${change}`)];
      return !patch
        ? createElement("p", {}, name)
        : createElement(
            "details",
            { open, "data-key": path },
            createElement("summary", {}, name),
            createElement(
              "pre.patch",
              { tabindex: 0 },
              patch
                .trimEnd()
                .split("\n", 2000)
                .map((line) => createElement(DIFF_LINE_TAGS[line[0]] ?? "span", {}, line)),
            ),
          );
    }),
    changes.length > MAX_FILES && createElement("p.muted", {}, `and ${formatCount(changes.length - MAX_FILES)} more`),
  ];
}

export class DiffView {
  /** @param {() => void} scheduleRender */
  constructor(scheduleRender) {
    this.metrics = new Table(scheduleRender);
    this.results = new Table(scheduleRender);
  }

  /** @param {RunDiff} difference @returns {Child} */
  render({ before: oldRun, after: newRun, params, code, inputs, packages, software, results, metrics, notes }) {
    const metricRows = metrics.map(({ instance, file, name, before, after }) => [
      `${instance}/${file}`,
      name,
      ...formatMetricChange(before, after),
    ]);
    const metricColumns = ["file", "metric", `run ${oldRun.run}`, `run ${newRun.run}`, "change"];
    return [
      notes.map((note) => createElement("p.notice", {}, note)),
      [params, code, inputs, packages, software, results].every((list) => !list.length)
        && createElement("p.muted", {}, "The two runs have the same params, code, inputs and results."),
      renderSection(
        "Params",
        renderDefinitionList(
          params.map(({ name, before, after }) => [name, [renderValues(before), " → ", renderValues(after)]]),
        ),
      ),
      renderSection("Code", renderFiles(code, true)),
      renderSection("Inputs", renderFiles(inputs, false)),
      renderSection(
        "Packages",
        renderDefinitionList(packages.map(({ name, before, after }) => [name, `${before} → ${after}`])),
      ),
      renderSection("Software", renderFiles(software, false)),
      renderSection("Metrics", metrics.length > 0 && this.metrics.render(metricColumns, metricRows)),
      renderSection(
        "Results",
        results.length > 0
          && this.results.render(
            ["instance", "change", "files"],
            results.map(({ instance, change, files }) => [instance, change, files.join(", ")]),
          ),
      ),
    ];
  }
}
