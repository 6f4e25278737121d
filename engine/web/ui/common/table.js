// A table that can be sorted by any column.
import { createElement } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";

const ROW_BATCH_SIZE = 200;
const collator = new Intl.Collator("en", { numeric: true });

/** @param {Cell} cell */
function parseCellNumber(cell) {
  return typeof cell === "number" ? cell : cell?.trim() ? Number(cell) : NaN;
}

/**
 * Sorts `rows` by `column`, with empty cells last.
 * @param {Cell[][]} rows
 * @param {number} column
 * @param {number} direction
 */
export function sortRows(rows, column, direction) {
  const keyed = rows.map((row) => ({ row, text: String(row[column] ?? ""), number: parseCellNumber(row[column]) }));
  keyed.sort(
    (a, b) =>
      Number(!a.text) - Number(!b.text)
      || Number(Number.isNaN(a.number)) - Number(Number.isNaN(b.number))
      || direction * (Number.isNaN(a.number) ? collator.compare(a.text, b.text) : a.number - b.number),
  );
  return keyed.map(({ row }) => row);
}

/** @param {Cell[][]} rows @param {number} column */
function computeColumnRange(rows, column) {
  let [min, max] = [Infinity, -Infinity];
  for (const { [column]: cell } of rows)
    if (typeof cell === "number") [min, max] = [Math.min(min, cell), Math.max(max, cell)];
  return { min, span: max - min };
}

/**
 * A number gets a bar that is scaled to its column's range.
 * @param {Cell} cell
 * @param {ReturnType<typeof computeColumnRange>} range
 */
function renderCell(cell, { min, span }) {
  if (typeof cell !== "number") return cell;
  const barPercent = span > 0 ? 8 + (92 * (cell - min)) / span : 0;
  return createElement(
    "span.metric-value",
    { title: cell, style: { "--bar-width": `${barPercent.toFixed(1)}%` } },
    formatNumber(cell),
  );
}

export class Table {
  #sortColumn = -1;
  #sortDirection = 1;
  #visibleRowCount = ROW_BATCH_SIZE;
  /** @type {Cell[][]} */
  #sourceRows = [];
  /** @type {Cell[][] | null} */
  #sortedRows = null;
  #header = "";

  /** @param {() => void} scheduleRender */
  constructor(scheduleRender) {
    this.scheduleRender = scheduleRender;
  }

  /** @param {number} column @param {boolean} isDescending */
  #sortByColumn(column, isDescending) {
    this.#sortDirection = column === this.#sortColumn ? -this.#sortDirection : isDescending ? -1 : 1;
    [this.#sortColumn, this.#sortedRows] = [column, null];
    this.scheduleRender();
  }

  /** @param {string[]} columns @param {Cell[][]} rows @param {(row: Cell[]) => Child} [renderLastCell] */
  render(columns, rows, renderLastCell) {
    if (columns.join("\n") !== this.#header)
      [this.#header, this.#sortColumn, this.#visibleRowCount] = [columns.join("\n"), -1, ROW_BATCH_SIZE];
    if (rows !== this.#sourceRows) [this.#sourceRows, this.#sortedRows] = [rows, null];
    this.#sortedRows ??= this.#sortColumn < 0 ? rows : sortRows(rows, this.#sortColumn, this.#sortDirection);
    const visibleRows = this.#sortedRows.slice(0, this.#visibleRowCount);
    const ranges = columns.map((_, column) => computeColumnRange(rows, column));
    const columnClasses = columns.map((_, column) =>
      visibleRows.every(({ [column]: cell }) => !cell || !Number.isNaN(parseCellNumber(cell))) ? ".number" : "",
    );
    const showMoreRows = () => {
      this.#visibleRowCount += 5 * ROW_BATCH_SIZE;
      this.scheduleRender();
    };
    return [
      createElement(
        "div.table",
        { tabindex: 0 },
        createElement(
          "table",
          {},
          createElement(
            "thead",
            {},
            createElement(
              "tr",
              {},
              columns.map((name, column) =>
                createElement(
                  `th${columnClasses[column]}`,
                  {
                    scope: "col",
                    "aria-sort": column === this.#sortColumn && (this.#sortDirection > 0 ? "ascending" : "descending"),
                  },
                  createElement(
                    "button",
                    { onclick: () => this.#sortByColumn(column, ranges[column].span >= 0) },
                    name,
                  ),
                ),
              ),
              renderLastCell && createElement("td"),
            ),
          ),
          createElement(
            "tbody",
            {},
            visibleRows.map((row) =>
              createElement(
                "tr",
                {},
                columns.map((_, column) =>
                  createElement(`td${columnClasses[column]}`, {}, renderCell(row[column], ranges[column])),
                ),
                renderLastCell && createElement("td", {}, renderLastCell(row)),
              ),
            ),
          ),
        ),
      ),
      rows.length > visibleRows.length
        && createElement(
          "p.muted",
          {},
          `${formatCount(visibleRows.length)} of ${formatCount(rows.length)} rows. `,
          createElement("button", { onclick: showMoreRows }, "Show more"),
        ),
    ];
  }
}
