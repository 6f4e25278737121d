// Parses CSV and TSV files for display.

const SAMPLE_LENGTH = 8192;

/**
 * The rows of CSV text. Blank lines are skipped.
 * @param {string} text @param {string} separator one character
 */
export function parseRows(text, separator) {
  const field = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of text.replace(/^\ufeff/, "").matchAll(field)) {
    rows[rows.length - 1].push(quoted?.replaceAll('""', '"') ?? plain);
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.length > 1 || row[0]);
}

/**
 * Parses a table with any common separator. The header is padded, so that no cell of a longer row is dropped.
 * @param {string} text @returns {string[][]} the header, then the rows
 */
export function parseTable(text) {
  const sample = text.slice(0, SAMPLE_LENGTH);
  const countSplitRows = (/** @type {string} */ separator) =>
    parseRows(sample, separator).filter((row) => row.length > 1).length;
  // A comma comes last, since it is also a decimal mark.
  const separator = ["\t", ";", ","].reduce((best, other) => (countSplitRows(other) > countSplitRows(best) ? other : best));
  const [header = [], ...rows] = parseRows(text, separator);
  const width = rows.reduce((maxWidth, row) => Math.max(maxWidth, row.length), header.length);
  return [Array.from({ length: width }, (_, column) => header[column] ?? ""), ...rows];
}
