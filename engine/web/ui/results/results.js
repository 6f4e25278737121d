// The Results view: each task's metrics, figures and files.
import { Resource } from "../common/api.js";
import { getElementById, renderEmptyState, createElement, patchElement, renderSection } from "../common/dom.js";
import { capitalize, formatCount, formatPlural, formatSize } from "../common/format.js";
import { findReportTask } from "../common/app_shell.js";
import { buildRouteUrl, getRoute } from "../common/router.js";
import { getDominantState, renderStateIcon } from "../common/states.js";
import { MetricsTable } from "../compare/metrics_table.js";
import { Preview, isHtml, isImage } from "./preview.js";

const MAX_IMAGES = 60;
/** Value of the route's `result` that selects the file list instead of the default file. */
const ALL_FILES = "all";

/** @param {ResultFile} file whose path is returned relative to its instance's output directory */
function getRelativePath({ path, instance }) {
  return path
    .split("/")
    .slice(2 + instance.split("/").length)
    .join("/");
}

/** @param {ResultFile[]} files */
function groupByInstance(files) {
  /** @type {Map<string, ResultFile[]>} */
  const groups = new Map();
  for (const file of files) if (!groups.get(file.instance)?.push(file)) groups.set(file.instance, [file]);
  return [...groups];
}

/** The files are those in results/, which only a run updates. @param {Task} task */
function renderStaleNotice({ counts, reasons }) {
  const staleCount = (counts.run ?? 0) + (counts.maybe ?? 0) + reasons.restorable;
  return createElement(
    "p.notice",
    { hidden: !staleCount },
    `The files of ${formatPlural(staleCount, "instance")} are missing, or are from other code, inputs or values. `,
    "Run updates them.",
  );
}

export class Results {
  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.metrics = new MetricsTable(session);
    this.preview = new Preview(session);
    /** @type {Resource<{files: ResultFile[], more: boolean}>} */
    this.listing = new Resource(session.scheduleRender);
  }

  /** @param {Task} task @param {string} path @param {number} modified */
  #renderFile(task, path, modified) {
    const href = this.session.buildFileUrl(path, modified);
    return [
      createElement(
        "header",
        {},
        createElement(
          "h2",
          {},
          createElement("a", { href: buildRouteUrl({ view: "results", task: task.id, result: ALL_FILES }) }, task.id),
          createElement("small", {}, path),
        ),
        isHtml(path) && createElement("a.button", { href, target: "_blank", rel: "noopener" }, "Open in a new tab"),
        createElement("a.button", { href, download: path.split("/").pop() }, "Download"),
      ),
      this.preview.render(path, modified),
    ];
  }

  /** @param {Task} task @param {{files: ResultFile[], more: boolean}} listing */
  #renderTask(task, { files, more: isTruncated }) {
    if (task.swept.length) this.metrics.update(task.id);
    /** @param {ResultFile} file */
    const buildPreviewUrl = ({ path }) => buildRouteUrl({ view: "results", task: task.id, result: path });
    const images = files.filter(({ path }) => isImage(path)).slice(0, MAX_IMAGES);
    return [
      createElement(
        "header",
        {},
        createElement("h2", {}, task.id),
        task.swept.length > 0
          && createElement("a.button", { href: buildRouteUrl({ ...getRoute(), view: "compare", task: task.id }) }, "Plot"),
        createElement("a.button", { href: buildRouteUrl({ task: task.id }) }, "Show in the graph"),
      ),
      renderSection("Metrics across the sweep", task.swept.length > 0 && this.metrics.render(task.id, false)),
      renderSection(
        "Figures",
        images.length > 0
          && createElement(
            "div.gallery",
            {},
            images.map((file) =>
              createElement(
                "a",
                { href: buildPreviewUrl(file) },
                createElement("img", {
                  src: this.session.buildFileUrl(file.path, file.modified),
                  alt: "",
                  loading: "lazy",
                }),
                `${file.instance}/${getRelativePath(file)}`,
              ),
            ),
          ),
      ),
      renderSection(
        "Files",
        createElement(
          "div.files",
          {},
          groupByInstance(files).map(([instance, instanceFiles]) =>
            createElement(
              "p",
              {},
              createElement("span.path", {}, instance),
              instanceFiles.map((file) =>
                createElement(
                  "a",
                  { href: buildPreviewUrl(file) },
                  getRelativePath(file),
                  createElement("small", {}, formatSize(file.size)),
                ),
              ),
            ),
          ),
        ),
        isTruncated
          && createElement(
            "p.muted",
            {},
            `These are the first ${formatCount(files.length)}. An instance's panel links to its own.`,
          ),
      ),
    ];
  }

  /** @param {Task} task @returns {Child} */
  #renderBody(task) {
    const { state } = this.session;
    const version = JSON.stringify([state?.draft, state?.last_run?.run, task.counts]);
    const listing = this.listing.getValue(task.id, version, () =>
      this.session.queryDraft("results", { task: task.id }),
    );
    if (!listing) return createElement("p.muted", {}, capitalize(this.listing.error));
    const { files } = listing;
    const [htmlFiles, images] = [isHtml, isImage].map((matchesType) => files.filter(({ path }) => matchesType(path)));
    const candidateLists = task.swept.length
      ? []
      : [files, task === findReportTask(this.session.tasks) ? htmlFiles : images];
    const defaultFile = candidateLists.find((candidates) => candidates.length === 1)?.[0];
    const path = getRoute().result ?? defaultFile?.path;
    if (path && path !== ALL_FILES)
      return this.#renderFile(task, path, files.find((file) => file.path === path)?.modified ?? 0);
    return files.length
      ? this.#renderTask(task, listing)
      : renderEmptyState(`${task.id} has no results yet`, "They appear here as its instances finish.");
  }

  render() {
    const tasks = this.session.tasks.filter((task) => task.outputs.length);
    const task = tasks.find(({ id }) => id === getRoute().task) ?? findReportTask(tasks) ?? tasks.at(-1);
    patchElement(
      getElementById("result-tasks"),
      tasks.map((item) =>
        createElement(
          "a.entry.two-line",
          { href: buildRouteUrl({ view: "results", task: item.id }), "aria-current": item === task && "true" },
          renderStateIcon(getDominantState(item.counts)),
          createElement("span.path", {}, item.id),
          createElement("span.muted", {}, item.outputs.join(", ")),
        ),
      ),
    );
    patchElement(
      getElementById("result-body"),
      task
        ? [renderStaleNotice(task), this.#renderBody(task)]
        : renderEmptyState("Nothing to browse", "Results are the outputs that tasks declare."),
    );
  }
}
