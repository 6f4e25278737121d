// Previews one result file by type: HTML, image, table or text.
import { Resource, fetchJson } from "../common/api.js";
import { renderEmptyState, createElement } from "../common/dom.js";
import { capitalize, formatSize, formatPlural } from "../common/format.js";
import { Table } from "../common/table.js";
import { parseTable } from "./csv.js";

/** Without allow-same-origin. A link may open its target in an ordinary tab. */
const SANDBOX = "allow-scripts allow-downloads allow-popups allow-popups-to-escape-sandbox";
const MAX_STORED_LENGTH = 256 * 1024;

/** @param {string} path */
export const isImage = (path) => /\.(svg|png|jpe?g|gif|webp)$/i.test(path);
/** @param {string} path */
export const isHtml = (path) => /\.html?$/i.test(path);

/** @param {string} path @returns {Promise<TextChunk & {header?: string[], rows?: string[][]}>} */
async function loadContent(path) {
  /** @type {TextChunk} */
  const chunk = await fetchJson("text", { path });
  if (!/\.[ct]sv$/i.test(path)) return chunk;
  const [header, ...rows] = parseTable(chunk.text);
  return { ...chunk, header, rows: chunk.end < chunk.size ? rows.slice(0, -1) : rows };
}

export class Preview {
  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.table = new Table(session.scheduleRender);
    /** @type {Resource<Awaited<ReturnType<typeof loadContent>>>} */
    this.content = new Resource(session.scheduleRender);
    addEventListener("message", (event) => this.#handleStorageRequest(event));
  }

  /**
   * A sandboxed page, such as a digest, has no storage of its own. Each path gets one value, under the page's key.
   * @param {MessageEvent} event
   */
  #handleStorageRequest({ source, data }) {
    const frame = document.querySelector("iframe");
    if (!frame?.contentWindow || source !== frame.contentWindow || typeof data?.key !== "string") return;
    const { storage } = this.session;
    const storageKey = ["page", frame.title];
    if (data.xpflow === "load") {
      const stored = storage.loadValue(storageKey);
      frame.contentWindow.postMessage({ xpflow: "value", value: stored?.key === data.key ? stored.value : null }, "*");
    } else if (data.xpflow === "store" && typeof data.value === "string") {
      if (data.key.length + data.value.length <= MAX_STORED_LENGTH)
        storage.storeValue(storageKey, { key: data.key, value: data.value });
    }
  }

  /** @param {string} path @param {number} modified @returns {Child} */
  render(path, modified) {
    const src = this.session.buildFileUrl(path, modified);
    if (isHtml(path))
      return createElement("iframe", { sandbox: SANDBOX, src, title: path, "data-key": src });
    if (isImage(path)) return createElement("img.image", { src, alt: path });
    const content = this.content.getValue(path, String(modified), () => loadContent(path));
    if (!content) return createElement("p.muted", {}, capitalize(this.content.error));
    const { text, header, rows, end, size } = content;
    if (/\.pdf$/i.test(path) || text.slice(0, 2000).split("\ufffd").length > 20)
      return renderEmptyState("No preview for this kind of file", `Download it to open it (${formatSize(size)}).`);
    const extent = end < size ? `the first ${formatSize(end)} of ${formatSize(size)}` : formatSize(size);
    return [
      createElement("p.muted", {}, rows ? `${formatPlural(rows.length, "row")}, ${extent}` : capitalize(extent)),
      header && rows ? this.table.render(header, rows) : createElement("pre.text", { tabindex: 0 }, text),
    ];
  }
}
