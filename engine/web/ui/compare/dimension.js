// A column of the metrics table as an axis of a plot.
import { isComparable } from "./metrics_query.js";
import { formatMetric } from "./metrics_table.js";

/** Positive values that span more than this ratio get a logarithmic axis. */
const MIN_LOGARITHMIC_RATIO = 100;
const collator = new Intl.Collator("en", { numeric: true });

export class Dimension {
  /** @param {MetricColumn} column @param {MetricRow[]} rows */
  constructor(column, rows) {
    this.column = column;
    const values = [...new Set(rows.filter((row) => this.hasValue(row)).map((row) => String(row[column.name])))];
    const numbers = values.map((value) => (value.trim() ? Number(value) : NaN));
    /** In order; for numbers too, as few of them can be told apart by colour. */
    this.categories = values.sort(numbers.every(Number.isFinite) ? (a, b) => Number(a) - Number(b) : collator.compare);
    this.indexes = new Map(this.categories.map((value, index) => [value, index]));
    this.isNumeric = column.kind !== "run" && numbers.every(Number.isFinite);
    this.min = this.isNumeric ? Number(values[0]) : 0;
    this.max = this.isNumeric ? Number(values.at(-1)) : values.length - 1;
    this.isLogarithmic = this.isNumeric && this.min > 0 && this.max >= MIN_LOGARITHMIC_RATIO * this.min;
  }

  /** @param {MetricRow} row */
  hasValue(row) {
    return this.column.kind === "metric" ? isComparable(row, this.column) : row[this.column.name] !== undefined;
  }

  /** @param {MetricRow} row */
  getCategoryIndex(row) {
    return this.indexes.get(String(row[this.column.name])) ?? 0;
  }

  /** @param {MetricRow} row */
  getPosition(row) {
    return this.isNumeric ? Number(row[this.column.name]) : this.getCategoryIndex(row);
  }

  /** From 0 to 1. @param {number} position */
  normalizePosition(position) {
    const [value, min, max] = [position, this.min, this.max].map(this.isLogarithmic ? Math.log : Number);
    return max > min ? (value - min) / (max - min) : 0.5;
  }

  /** @param {MetricRow} row */
  formatValue(row) {
    return `${this.column.label}: ${formatMetric(row[this.column.name], this.column)}`;
  }

  get title() {
    return `${this.column.label}${this.isLogarithmic ? " (log)" : ""}`;
  }
}

/** @param {MetricTable} table */
export function listPlotColumns({ columns }) {
  return {
    params: columns.filter(({ kind }) => kind === "param" || kind === "run"),
    metrics: columns.filter(({ kind }) => kind === "metric"),
  };
}
