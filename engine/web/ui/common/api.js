// Client of the JSON API.

const token = new URLSearchParams(location.search).get("token") ?? "";

export class ApiError extends Error {
  /** @param {string} message @param {number} status HTTP status, or 0 for a network error */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} method @param {string} route @param {object} [body] @returns {Promise<any>} */
export async function sendRequest(method, route, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${route}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError("The server is not responding. Active runs are not affected.", 0);
  });
  const payload = await response.json();
  if (!response.ok) throw new ApiError(payload.error, response.status);
  return payload;
}

/** @param {string} name @param {Record<string, string | number | null | undefined>} [query] */
export function fetchJson(name, query = {}) {
  const definedEntries = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return sendRequest(
    "GET",
    `${name}?${new URLSearchParams(definedEntries.map(([key, value]) => [key, String(value)]))}`,
  );
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

/** The delay before a reload, as a multiple of the last load's duration. Limits the CPU time taken from a run. */
const BACKOFF_FACTOR = 15;
const MAX_BACKOFF_MS = 2000;

/**
 * A cached API response that is reloaded when its key or version changes.
 * @template T
 */
export class Resource {
  /** @type {T | null} */
  value = null;
  error = "";
  #key = "";
  #version = "";
  #loadCount = 0;
  #nextLoadTime = 0;

  /** @param {() => void} onChange @param {number} [maxBackoffMs] */
  constructor(onChange, maxBackoffMs = MAX_BACKOFF_MS) {
    this.onChange = onChange;
    this.maxBackoffMs = maxBackoffMs;
  }

  /**
   * @param {string} key identifies the request; a new key is loaded immediately
   * @param {string} version changes whenever the response may have changed
   * @param {() => Promise<T>} loadValue
   * @param {boolean} [keepStaleValue] return the previous value until the new key has loaded
   */
  getValue(key, version, loadValue, keepStaleValue = false) {
    if (key === this.#key && (version === this.#version || performance.now() < this.#nextLoadTime)) return this.value;
    if (key !== this.#key && !keepStaleValue) [this.value, this.error] = [null, ""];
    [this.#key, this.#version, this.#nextLoadTime] = [key, version, Infinity];
    const [loadId, startTime] = [++this.#loadCount, performance.now()];
    /** @param {T | null} value @param {string} error */
    const storeResult = (value, error) => {
      if (loadId !== this.#loadCount) return;
      [this.value, this.error] = [value, error];
      this.#nextLoadTime =
        performance.now() + Math.min((performance.now() - startTime) * BACKOFF_FACTOR, this.maxBackoffMs);
      this.onChange();
    };
    loadValue().then(
      (value) => storeResult(value, ""),
      (error) => {
        if (error.status === 0 || error.status === 410) this.#version = "";
        storeResult(null, getErrorMessage(error));
      },
    );
    return this.value;
  }
}
