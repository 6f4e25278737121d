// One stream of an attempt's output, which grows as the attempt writes it.
import { fetchJson } from "../common/api.js";
import { createElement, patchElement } from "../common/dom.js";
import { formatSize } from "../common/format.js";

const MAX_TAIL_BYTES = 256 * 1024;

/** Removes ANSI escape sequences, and text overwritten after a carriage return. @param {string} text */
export function stripTerminalControls(text) {
  // eslint-disable-next-line no-control-regex
  const stripped = text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, "");
  return stripped
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
}

export class LogView {
  #statusElement = createElement("p.muted");
  #text = "";
  #endOffset = -MAX_TAIL_BYTES;
  #isTruncated = false;
  #isFetching = false;
  #isComplete = false;

  /** @param {number} attempt @param {"stdout" | "stderr"} stream @param {string} title */
  constructor(attempt, stream, title) {
    this.query = { attempt, stream, limit: MAX_TAIL_BYTES };
    this.log = createElement("pre.log", {
      tabindex: 0,
      role: "log",
      "aria-live": "off",
      "aria-label": title,
      hidden: true,
    });
    this.element = createElement("section", {}, createElement("h3", {}, title), this.log, this.#statusElement);
  }

  /** @param {boolean} hasEnded whether the attempt has finished */
  async fetchOutput(hasEnded) {
    if (this.#isFetching || this.#isComplete) return;
    this.#isFetching = true;
    try {
      /** @type {TextChunk} */
      let chunk = await fetchJson("log", { ...this.query, offset: this.#endOffset });
      if (chunk.size - chunk.offset > MAX_TAIL_BYTES)
        chunk = await fetchJson("log", { ...this.query, offset: -MAX_TAIL_BYTES });
      this.#appendChunk(chunk, hasEnded);
      this.#isComplete = hasEnded;
    } catch {
      // Session reports the connection error, and the next poll retries.
    }
    this.#isFetching = false;
  }

  /** @param {TextChunk} chunk @param {boolean} hasEnded */
  #appendChunk({ text, offset, end, size }, hasEnded) {
    const combinedText = (offset === this.#endOffset ? this.#text : "") + text;
    this.#isTruncated ||= offset > Math.max(this.#endOffset, 0) || combinedText.length > MAX_TAIL_BYTES;
    [this.#text, this.#endOffset] = [combinedText.slice(-MAX_TAIL_BYTES), end];
    patchElement(
      this.#statusElement,
      this.#isTruncated
        ? [`The end of ${formatSize(size)}; `, createElement("code", {}, "xpflow log"), " prints it all."]
        : !size && (hasEnded ? "None." : "None so far."),
    );
    if (!text) return;
    const isScrolledToEnd = this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 8;
    this.log.hidden = false;
    patchElement(this.log, stripTerminalControls(this.#text));
    if (isScrolledToEnd) this.log.scrollTop = this.log.scrollHeight;
  }
}
