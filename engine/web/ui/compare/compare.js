// The Compare view: the metrics table of a task across instances and runs, and plots of it.
import { Resource, fetchJson } from "../common/api.js";
import { createElement, getElementById, patchElement, renderEmptyState } from "../common/dom.js";
import { capitalize, formatCount, formatTimestamp } from "../common/format.js";
import { buildRouteUrl, getRoute, updateRoute } from "../common/router.js";
import { getDominantState, renderStateIcon } from "../common/states.js";
import { ChartView } from "./chart_view.js";
import { planCurvePlot } from "./curve_plot.js";
import { buildMetricsQuery, splitList, toggleListItem } from "./metrics_query.js";
import { MetricsTable, fetchMetricsTable } from "./metrics_table.js";
import { planParallelPlot } from "./parallel_plot.js";
import { planScatterPlot } from "./scatter_plot.js";
import { planSearchPlot } from "./search_plot.js";

const [MAX_PLOTTED_ROWS, DEFAULT_CURVE_COUNT, LISTED_RUN_COUNT, CURVE_POLL_INTERVAL_MS] = [5000, 6, 30, 1000];
const PLOT_TITLES = { scatter: "Scatter", parallel: "Parallel coordinates", curves: "Curves", search: "Search" };

/** @param {Task} task */
function canHaveMetrics({ outputs }) {
  return outputs.some((file) => /\.(json|jsonl|ndjson|csv|tsv|txt)$|^[^.]*$|\/$/i.test(file));
}

/** @param {Task[]} tasks */
function findDefaultTask(tasks) {
  const sweptTasks = tasks.filter(({ swept }) => swept.length);
  const hasMetricsFile = (/** @type {Task} */ { outputs }) => outputs.some((file) => /metrics|summary|\.json/i.test(file));
  return sweptTasks.find((task) => hasMetricsFile(task) && task.builtin === "evaluate")
    ?? sweptTasks.findLast(hasMetricsFile) ?? sweptTasks.at(-1) ?? tasks.at(-1);
}

export class Compare {
  #chart = new ChartView(getElementById("compare-chart"));
  /** @type {{inputs: unknown[], plot: ReturnType<TablePlot>} | null} */
  #cachedPlot = null;

  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.metricsTable = new MetricsTable(session);
    /** @type {Resource<MetricTable>} */
    this.plottedRows = new Resource(session.scheduleRender, Infinity);
    /** @type {Resource<{curves: Curve[]}>} */
    this.curves = new Resource(session.scheduleRender, Infinity);
    /** @type {Resource<{runs: RecordedRun[]}>} */
    this.runs = new Resource(session.scheduleRender);
  }

  /** @param {Task} task @param {TablePlot} planPlot @returns {Plot | string} a plot, or why there is none */
  #planTablePlot(task, planPlot) {
    const query = { ...buildMetricsQuery(task.id), limit: MAX_PLOTTED_ROWS };
    const shownTable = this.metricsTable.table;
    const table =
      shownTable && shownTable.count > shownTable.rows.length
        ? this.plottedRows.getValue(JSON.stringify([query, this.session.state?.draft]), this.session.stateVersion, () =>
            fetchMetricsTable(this.session, query),
          )
        : shownTable;
    if (!table?.columns.some(({ kind }) => kind === "metric")) return table ? "There are no metrics to plot." : "";
    if (this.#cachedPlot?.inputs[0] !== table || this.#cachedPlot.inputs[1] !== location.hash)
      this.#cachedPlot = { inputs: [table, location.hash], plot: planPlot(table) };
    const { plot, inputs } = this.#cachedPlot;
    const summary =
      plot.rowCount < table.count
      && createElement(
        "p.muted",
        {},
        `${formatCount(plot.rowCount)} of ${formatCount(table.count)} rows are plotted: `,
        table.count > 1000 ? "the first in the table that have a complete value." : "those that have a complete value.",
      );
    return { ...plot, summary, inputs };
  }

  /** The chosen instances; else those that are running; else the first rows. @param {Task} task */
  #listCurveInstances(task) {
    const running = (this.session.state?.run?.shown ? this.session.state.run.running : []).filter(
      (entry) => entry.task === task.id,
    );
    const rows = (this.metricsTable.table?.rows ?? []).filter(({ status }) => status !== "missing");
    const defaults = [...new Set([...running, ...rows].flatMap(({ instance }) => instance ?? []))];
    const chosen = splitList(getRoute().chosen, "\n");
    return chosen.length ? chosen : defaults.slice(0, DEFAULT_CURVE_COUNT);
  }

  /** @param {Task} task @returns {Plot | string} */
  #planCurves(task) {
    const { session } = this;
    const instances = this.#listCurveInstances(task).sort().join("\n");
    if (!instances) return "Choose instances with the Curves buttons of a table that is not averaged.";
    const pollCount = task.counts.running ? Math.floor(performance.now() / CURVE_POLL_INTERVAL_MS) : 0;
    const found = this.curves.getValue(
      `${session.state?.draft} ${instances}`,
      `${session.stateVersion} ${pollCount}`,
      () => session.queryDraft("curves", { instances }),
      true,
    );
    if (!found) return capitalize(this.curves.error);
    return found.curves.length
      ? { ...planCurvePlot(found.curves), inputs: [found, location.hash] }
      : "These instances have no curves: arrays in JSON, or records with a step or epoch in JSON Lines or CSV.";
  }

  /** @param {Task} task @returns {Child} */
  #renderPlot(task) {
    const searches = this.session.state?.searches ?? [];
    const kinds = Object.entries(PLOT_TITLES).filter(([kind]) => kind !== "search" || searches.length);
    const defaultKind = searches.some(({ param }) => task.swept.includes(param)) ? "search" : "scatter";
    const kind = kinds.find(([name]) => name === getRoute().plot)?.[0] ?? defaultKind;
    const plot =
      kind === "search"
        ? { ...planSearchPlot(searches), inputs: [JSON.stringify(searches), location.hash] }
        : kind === "curves"
          ? this.#planCurves(task)
          : this.#planTablePlot(task, kind === "scatter" ? planScatterPlot : planParallelPlot);
    if (typeof plot === "string") this.#chart.hide();
    else this.#chart.draw(plot.inputs ?? [], plot.description, plot.buildConfig);
    return [
      createElement(
        "div.buttons",
        { role: "group", "aria-label": "Plot" },
        kinds.map(([name, title]) =>
          createElement(
            "button",
            { "aria-pressed": String(name === kind), onclick: () => updateRoute({ plot: name }) },
            title,
          ),
        ),
        createElement("span.fill"),
        kind === "curves"
          && getRoute().chosen
          && createElement("button", { onclick: () => updateRoute({ chosen: "" }) }, "Clear the choice"),
        typeof plot !== "string" && plot.renderControls(),
      ),
      typeof plot === "string" ? createElement("p.muted", {}, plot) : plot.summary,
    ];
  }

  #renderRunChooser() {
    const { state } = this.session;
    const found = this.runs.getValue(state?.workflow ?? "", String(state?.last_run?.run), () =>
      fetchJson("runs", { workflow: state?.workflow, limit: LISTED_RUN_COUNT }),
    );
    const chosenRuns = splitList(getRoute().runs);
    /** @param {string} runs */
    const chooseRuns = (runs) => {
      const { mean, sort } = getRoute();
      const params = splitList(mean).filter((name) => name !== "run" || runs);
      updateRoute({ runs, mean: params.join(), sort: sort === "run" && !runs ? "" : sort });
    };
    return createElement(
      "div.buttons",
      { role: "group", "aria-label": "Runs" },
      createElement("button", { "aria-pressed": String(!chosenRuns.length), onclick: () => chooseRuns("") }, "Current"),
      createElement("span.muted", {}, "or runs"),
      found?.runs.map(({ run, started, request }) =>
        createElement(
          "button",
          {
            "aria-pressed": String(chosenRuns.includes(String(run))),
            title: [formatTimestamp(started), ...request.sets].join("\n"),
            onclick: () => chooseRuns(toggleListItem(getRoute().runs, String(run))),
          },
          run,
        ),
      ),
    );
  }

  render() {
    const tasks = this.session.tasks.filter(canHaveMetrics);
    const task = tasks.find(({ id }) => id === getRoute().task) ?? findDefaultTask(tasks);
    patchElement(
      getElementById("compare-tasks"),
      tasks.map((item) =>
        createElement(
          "a.entry.two-line",
          {
            href: buildRouteUrl({ view: "compare", task: item.id, runs: getRoute().runs }),
            "aria-current": item === task && "true",
          },
          renderStateIcon(getDominantState(item.counts)),
          createElement("span.path", {}, item.id),
          createElement("span.muted", {}, item.swept.join(", ") || item.outputs.join(", ")),
        ),
      ),
    );
    if (task) this.metricsTable.update(task.id);
    else this.#chart.hide();
    patchElement(
      getElementById("compare-plot"),
      task && [createElement("header", {}, createElement("h2", {}, task.id), this.#renderRunChooser()), this.#renderPlot(task)],
    );
    const isEmpty = !task || this.metricsTable.table?.count === 0;
    patchElement(
      getElementById("compare-table"),
      (task && this.metricsTable.render(task.id, true))
        ?? (isEmpty && renderEmptyState("No metrics yet", "Metrics are the numbers in JSON, JSON Lines and small CSV outputs.")),
    );
  }
}
