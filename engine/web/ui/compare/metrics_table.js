// The table of params and metrics. The server filters, groups and sorts it, and its state is in the route.
import { Resource } from "../common/api.js";
import { createElement, getInputValue } from "../common/dom.js";
import { capitalize, formatCount, formatPlural } from "../common/format.js";
import { buildInstanceUrl, getRoute, updateRoute } from "../common/router.js";
import { buildMetricsQuery, isComparable, splitList, toggleListItem } from "./metrics_query.js";

const PAGE_SIZE = 200;
const EXPORT_FORMATS = { CSV: ["csv", "metrics.csv"], LaTeX: ["latex", "metrics.tex"] };
/** @type {Record<string, string>} */
const STATUS_HINTS = {
  outdated: "A run would replace this result.",
  missing: "It has no result yet.",
  failed: "Its last attempt failed.",
  malformed: "One of its files could not be read.",
  incomplete: "A value is NaN, missing or outdated, so this mean cannot be compared.",
};

/** @param {MetricValue} value @param {MetricColumn} column */
export function formatMetric(value, { decimals }) {
  return typeof value === "number" && decimals !== undefined ? value.toFixed(decimals) : String(value ?? "");
}

/** @param {MetricRow[]} rows @param {MetricColumn} column */
function computeRange(rows, column) {
  const values = rows.filter((row) => isComparable(row, column)).map((row) => Number(row[column.name]));
  const min = values.reduce((a, b) => Math.min(a, b), Infinity);
  return { min, span: values.reduce((a, b) => Math.max(a, b), -Infinity) - min };
}

/**
 * The columns of a mean's deviation, count and partial value follow its own.
 * @param {MetricRow} row @param {MetricColumn[]} columns @param {number} index
 * @param {ReturnType<typeof computeRange>} range
 */
function renderMetric(row, columns, index, { min, span }) {
  const column = columns[index];
  const value = row[column.name];
  const [deviation, count, partialMean] =
    columns[index + 1]?.kind === "sd" ? columns.slice(index + 1, index + 4).map(({ name }) => row[name]) : [];
  if (!isComparable(row, column)) {
    const shownValue = partialMean ?? value;
    const isNumber = typeof shownValue === "number";
    return createElement(
      "span.incomplete",
      { title: STATUS_HINTS[count === undefined ? String(row.status) : "incomplete"] },
      isNumber ? `(${formatMetric(shownValue, column)})` : shownValue,
      count !== undefined && createElement("small", {}, ` ${count} of ${row.instances}`),
    );
  }
  const barPercent = span > 0 ? 8 + (92 * (Number(value) - min)) / span : 0;
  return createElement(
    "span.metric-value",
    { title: value, style: { "--bar-width": `${barPercent.toFixed(1)}%` } },
    formatMetric(value, column),
    typeof deviation === "number" && createElement("small", {}, ` ± ${formatMetric(deviation, column)}`),
  );
}

/** @param {MetricColumn} column */
function renderHeader({ label: name, kind }) {
  const { sort, order } = getRoute();
  const isDescending = name === sort ? order !== "descending" : kind === "metric";
  return createElement(
    kind === "metric" ? "th.number" : "th",
    { scope: "col", "aria-sort": name === sort && (order ?? "ascending") },
    createElement(
      "button",
      { onclick: () => updateRoute({ sort: name, order: isDescending ? "descending" : undefined }) },
      name,
    ),
  );
}

/** @param {string} instance */
function renderCurveToggle(instance) {
  const { chosen } = getRoute();
  return createElement(
    "button.borderless",
    {
      "aria-pressed": String(splitList(chosen, "\n").includes(instance)),
      "aria-label": `Curves of ${instance}`,
      onclick: () => updateRoute({ chosen: toggleListItem(chosen, instance, "\n"), plot: "curves" }),
    },
    "Curves",
  );
}

/** @param {MetricTable} table @param {boolean} hasCurveToggles */
function renderRows({ columns, rows }, hasCurveToggles) {
  const hasSeveralTasks = rows.some((row) => row.task !== rows[0].task);
  const shownColumns = columns.filter(
    ({ kind }) => ["run", "param", "metric"].includes(kind) || (kind === "task" && hasSeveralTasks),
  );
  const ranges = shownColumns.map((column) => computeRange(rows, column));
  /** @param {MetricRow} row */
  const renderRow = (row) =>
    createElement(
      "tr",
      {},
      shownColumns.map((column, index) =>
        column.kind === "metric"
          ? createElement("td.number", {}, renderMetric(row, columns, columns.indexOf(column), ranges[index]))
          : createElement("td", {}, row[column.name]),
      ),
      createElement(
        "td.row-actions",
        {},
        row.instances !== undefined && createElement("span.muted", {}, formatPlural(row.instances, "instance")),
        row.status !== "current"
          && createElement("span.incomplete", { title: STATUS_HINTS[row.status] }, row.status),
        row.instance !== undefined
          && !row.run && [
            createElement("a", { href: buildInstanceUrl({ task: row.task, instance: row.instance }) }, "Details"),
            hasCurveToggles && renderCurveToggle(row.instance),
          ],
      ),
    );
  return createElement(
    "div.table",
    { tabindex: 0 },
    createElement(
      "table",
      {},
      createElement("thead", {}, createElement("tr", {}, shownColumns.map(renderHeader), createElement("td"))),
      createElement("tbody", {}, rows.map(renderRow)),
    ),
  );
}

/**
 * Keys the user's columns by position, so that a param called "status" or "task" is not taken for xpflow's own.
 * @param {MetricTable} table
 */
function separateUserColumns(table) {
  const names = table.columns.map(({ name }) => name);
  table.columns.forEach((column, index) => {
    const isOwn = ["instance", "instances", "task", "run", "status"].includes(column.kind);
    Object.assign(column, { label: column.name, name: isOwn ? column.kind : `#${index}` });
  });
  table.rows = table.rows.map((row) =>
    /** @type {MetricRow} */ (Object.fromEntries(table.columns.map(({ name }, index) => [name, row[names[index]]]))),
  );
  return table;
}

/** @param {import("../common/session.js").Session} session @param {object} query @returns {Promise<MetricTable>} */
export async function fetchMetricsTable(session, query) {
  return separateUserColumns(await session.queryDraft("metrics", query));
}

export class MetricsTable {
  #rowLimit = PAGE_SIZE;
  /** The last table that loaded; it stays while a filter has an error. @type {MetricTable | null} */
  table = null;
  #selection = "";
  #typedFilter = "";
  #filterKey = 0;

  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    /** @type {Resource<MetricTable>} */
    this.resource = new Resource(session.scheduleRender, Infinity);
  }

  /** @param {string | undefined} task @param {string[]} format its name in the API, and a file name */
  async #downloadTable(task, [format, fileName]) {
    const { text } = await this.session.queryDraft("metrics", { ...buildMetricsQuery(task), format });
    const href = URL.createObjectURL(new Blob([text]));
    createElement("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  /** @param {string | undefined} task @param {string[]} params */
  #renderControls(task, params) {
    const route = getRoute();
    // Back changes the route's text; typing must not replace the field.
    if (this.#typedFilter !== (route.where ?? "")) [this.#typedFilter, this.#filterKey] = [route.where ?? "", this.#filterKey + 1];
    const groupNames = [...params, ...(splitList(route.runs).length > 1 ? ["run"] : [])];
    return createElement(
      "div.buttons",
      {},
      createElement("input.filter", {
        "data-key": this.#filterKey,
        value: route.where ?? "",
        placeholder: "Filter: model=knn loss<0.5",
        "aria-label": "Filter the rows",
        spellcheck: "false",
        oninput: (/** @type {Event} */ event) => {
          this.#typedFilter = getInputValue(event);
          updateRoute({ where: this.#typedFilter }, true);
        },
      }),
      createElement(
        "span.buttons",
        { role: "group", "aria-label": "Average over" },
        createElement("span.muted", {}, "Average over"),
        [...new Set([...groupNames, ...splitList(route.mean)])].map((param) =>
          createElement(
            "button",
            {
              "aria-pressed": String(splitList(route.mean).includes(param)),
              onclick: () =>
                updateRoute({
                  mean: toggleListItem(route.mean, param),
                  sort: route.sort === param ? undefined : route.sort,
                }),
            },
            param,
          ),
        ),
      ),
      createElement("span.fill"),
      createElement(
        "button",
        {
          "aria-pressed": String(route.columns !== "all"),
          onclick: () => updateRoute({ columns: route.columns ? undefined : "all" }),
        },
        "Only columns that vary",
      ),
      Object.entries(EXPORT_FORMATS).map(([label, format]) =>
        createElement(
          "button",
          { onclick: () => this.session.runAction(() => this.#downloadTable(task, format)) },
          `Export ${label}`,
        ),
      ),
    );
  }

  /** Requests the table. Call it before render(). @param {string | undefined} task */
  update(task) {
    const { session } = this;
    const query = { ...buildMetricsQuery(task), limit: this.#rowLimit };
    // The numbers of other values, or of another task, must not stay on the screen.
    const selection = JSON.stringify([task, query.runs, session.state?.draft]);
    const isSameSelection = selection === this.#selection;
    if (!isSameSelection) [this.#selection, this.table] = [selection, null];
    if (!session.state || (session.state.checking && !session.state.running && !this.table)) return;
    const key = JSON.stringify([selection, query]);
    const loadTable = () => fetchMetricsTable(session, query);
    this.table = this.resource.getValue(key, session.stateVersion, loadTable, this.table !== null) ?? this.table;
  }

  /** @param {string | undefined} task @param {boolean} hasCurveToggles @returns {Child} */
  render(task, hasCurveToggles) {
    const { table } = this;
    const { error } = this.resource;
    if (!error && !table?.count && !getRoute().where) return null;
    const showMoreRows = () => {
      this.#rowLimit += 5 * PAGE_SIZE;
      this.session.scheduleRender();
    };
    return [
      this.#renderControls(task, table?.params ?? []),
      createElement(
        "div",
        {},
        error && createElement("p.notice.error", {}, capitalize(error)),
        !error && table?.warnings.map((warning) => createElement("p.notice", {}, warning)),
      ),
      !error
        && table && [
          renderRows(table, hasCurveToggles),
          createElement(
            "p.muted",
            {},
            table.count > table.rows.length && `${formatCount(table.rows.length)} of `,
            `${formatPlural(table.count, "row")}. `,
            table.count > table.rows.length && createElement("button", { onclick: showMoreRows }, "Show more"),
          ),
        ],
    ];
  }
}
