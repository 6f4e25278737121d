// The History view: the workflow's runs, with the timeline of one and its difference from another.
import { Resource, fetchJson } from "../common/api.js";
import {
  getElementById,
  renderEmptyState,
  renderDefinitionList,
  createElement,
  patchElement,
  renderSection,
  getInputValue,
} from "../common/dom.js";
import { capitalize, formatGitStatus, formatCount, formatDuration, formatTimestamp } from "../common/format.js";
import { buildRouteUrl, getRoute, navigateTo } from "../common/router.js";
import { STATES, renderIcon, renderStateBadge } from "../common/states.js";
import { DiffView } from "./diff_view.js";
import { renderTimeline } from "./timeline.js";

/** Maps the status of a run to the instance state whose icon it uses. */
const STATUS_ICONS = /** @type {Record<string, StateName>} */ ({
  done: "ran",
  failed: "failed",
  running: "running",
  accepted: "accepted",
  killed: "unstarted",
});

/** @param {RecordedRun} run */
function getStatusIcon(run) {
  return STATUS_ICONS[run.status] ?? "skipped";
}

/** @param {RecordedRun} run */
function formatTotals(run) {
  return /** @type {const} */ (["ran", "cached", "failed", "skipped"])
    .filter((name) => run[name])
    .map((name) => `${formatCount(run[name] ?? 0)} ${name}`)
    .join(", ");
}

/** @param {RecordedRun} run */
function renderRunDetails(run) {
  return renderDefinitionList([
    ["Started", `${formatTimestamp(run.started)}, on ${run.host}`],
    ["Duration", run.ended && formatDuration(run.ended - run.started)],
    ["Instances", formatTotals(run)],
    ["Commit", formatGitStatus(run)],
    ["Overrides", run.request.sets.length > 0 && createElement("code", {}, run.request.sets.join(" "))],
    [
      "Targets",
      run.request.targets.length > 0 && createElement("code", {}, run.request.targets.slice(0, 20).join(" ")),
    ],
  ]);
}

export class History {
  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.diffView = new DiffView(session.scheduleRender);
    /** @type {Resource<{runs: RecordedRun[]}>} */
    this.runs = new Resource(session.scheduleRender);
    /** @type {Resource<Timeline>} */
    this.timeline = new Resource(session.scheduleRender);
    /** @type {Resource<RunDiff>} */
    this.diff = new Resource(session.scheduleRender);
  }

  /** @param {RecordedRun} run @param {RecordedRun[]} runs */
  #renderComparison({ run: selected, status }, runs) {
    const others = runs.filter(({ run }) => run !== selected && run !== this.session.state?.run?.id);
    if (!others.length || status === "running") return null;
    const { run: base } =
      others.find(({ run }) => String(run) === getRoute().base)
      ?? others.find(({ run }) => run < selected)
      ?? others[others.length - 1];
    const [before, after] = [Math.min(base, selected), Math.max(base, selected)];
    const diff = this.diff.getValue(`${before} ${after}`, "once", () => fetchJson("diff", { before, after }));
    const onchange = (/** @type {Event} */ event) => navigateTo({ ...getRoute(), base: getInputValue(event) });
    return createElement(
      "div.comparison",
      {},
      createElement(
        "h2",
        {},
        createElement(
          "label",
          {},
          base < selected ? "Changes from " : "Changes up to ",
          createElement(
            "select",
            { onchange, "data-key": `${selected} ${base} ${others.length}` },
            others.map(({ run, started }) =>
              createElement(
                "option",
                { value: run, selected: run === base },
                `run ${run}, ${formatTimestamp(started)}`,
              ),
            ),
          ),
        ),
      ),
      diff ? this.diffView.render(diff) : createElement("p.muted", {}, capitalize(this.diff.error) || "Comparing…"),
    );
  }

  /** @param {RecordedRun} run @param {RecordedRun[]} runs */
  #renderRun(run, runs) {
    const version = run.status === "running" ? String(Math.floor(Date.now() / 1000)) : run.status;
    const timeline = this.timeline.getValue(String(run.run), version, () => fetchJson("timeline", { run: run.run }));
    return [
      createElement(
        "header",
        {},
        createElement("h2", {}, `Run ${run.run} `, renderStateBadge(getStatusIcon(run), run.status)),
      ),
      createElement("div", {}, renderRunDetails(run)),
      renderSection("Timeline by slot", timeline && renderTimeline(timeline)),
      this.#renderComparison(run, runs),
    ];
  }

  render() {
    const { state } = this.session;
    if (!state) return;
    const version = JSON.stringify([state.last_run, state.running, state.run?.id]);
    const runs = this.runs.getValue(state.workflow, version, () =>
      fetchJson("runs", { workflow: state.workflow }),
    )?.runs;
    if (!runs) return;
    const selected = runs.find(({ run }) => String(run) === getRoute().run) ?? runs.at(0);
    patchElement(
      getElementById("run-list"),
      runs.map((run) =>
        createElement(
          "a.entry.two-line",
          {
            href: buildRouteUrl({ view: "history", run: String(run.run) }),
            "aria-current": run === selected && "true",
          },
          renderIcon(STATES[getStatusIcon(run)].path, {
            "data-state": getStatusIcon(run),
            role: "img",
            "aria-label": run.status,
          }),
          createElement("span.path", {}, `Run ${run.run} `, createElement("small", {}, formatTimestamp(run.started))),
          createElement("span.muted", {}, (run.status !== "accepted" && formatTotals(run)) || run.status),
        ),
      ),
    );
    patchElement(
      getElementById("run-body"),
      selected
        ? this.#renderRun(selected, runs)
        : renderEmptyState("No runs yet", "Runs from this page and from the terminal are both listed here."),
    );
  }
}
