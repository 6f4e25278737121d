// Human-readable numbers, sizes and times.

const countFormat = new Intl.NumberFormat("en-US");
const compactCountFormat = new Intl.NumberFormat("en-US", { notation: "compact" });

/** @param {number} count */
export function formatCompactCount(count) {
  return compactCountFormat.format(count);
}

/** @param {number} count */
export function formatCount(count) {
  return countFormat.format(count);
}

/** @param {number} count @param {string} noun */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function formatElapsedTime(seconds) {
  const roundedSeconds = Math.max(Math.round(seconds), 0);
  if (roundedSeconds < 60) return `${roundedSeconds} s`;
  if (roundedSeconds < 3600) return `${Math.floor(roundedSeconds / 60)} min ${roundedSeconds % 60} s`;
  return `${Math.floor(roundedSeconds / 3600)} h ${Math.floor(roundedSeconds / 60) % 60} min`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 60 ? `${Number(seconds.toPrecision(3))} s` : formatElapsedTime(seconds);
}

/** @param {number} bytes */
export function formatSize(bytes) {
  const unitIndex = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const size = bytes / 1024 ** unitIndex;
  return `${unitIndex && size < 100 ? size.toFixed(1) : Math.round(size)} ${["B", "KB", "MB", "GB", "TB"][unitIndex]}`;
}

/** @param {number} seconds Unix time */
export function formatTimestamp(seconds) {
  return new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {number} value */
export function formatNumber(value) {
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e15) return String(value);
  return size < 1e-3 || size >= 1e9 ? value.toExponential(3) : value.toFixed(size < 100 ? 4 : 2);
}

/** @param {{commit: string | null, branch: string | null, dirty: boolean | null}} checkout */
export function formatGitStatus({ commit, branch, dirty }) {
  return commit && `${commit.slice(0, 8)}${branch ? ` on ${branch}` : ""}${dirty ? ", with uncommitted changes" : ""}`;
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The params that distinguish an instance within its task. @param {{instance: string}} summary */
export function getInstanceLabel({ instance }) {
  return instance.slice(instance.indexOf("/") + 1).replaceAll(",", ", ");
}
