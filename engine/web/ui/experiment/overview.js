// The panel when nothing is selected: running instances, workers, failures and the dry run.
import { Resource } from "../common/api.js";
import { renderDefinitionList, createElement, patchElement, renderSection } from "../common/dom.js";
import {
  formatGitStatus,
  formatElapsedTime,
  formatCount,
  formatTimestamp,
  getInstanceLabel,
  formatPlural,
} from "../common/format.js";
import { buildRouteUrl, buildInstanceUrl } from "../common/router.js";
import { isFailure, renderStateIcon, sumCounts, getTotalCount } from "../common/states.js";
import { renderInstanceList } from "./components.js";

const MAX_FAILURES = 8;
const MAX_REASONS = 30;

/** @param {string} href @param {StateName} state @param {Child} name @param {Child} reason */
function renderReasonRow(href, state, name, reason) {
  return createElement(
    "a.entry.two-line",
    { href },
    renderStateIcon(state),
    createElement("span.path", {}, name),
    createElement("span.muted", {}, reason),
  );
}

/** @param {ActiveRun} run @param {number} runningCount */
function renderActivity(run, runningCount) {
  return [
    renderSection(
      "Running now",
      run.running.map((entry) =>
        renderReasonRow(
          buildInstanceUrl(entry),
          "running",
          [entry.task, createElement("small", {}, ` ${formatElapsedTime(entry.seconds)}`)],
          [entry.instance.includes("/") && getInstanceLabel(entry), entry.worker && ` on ${entry.worker}`],
        ),
      ),
      runningCount > run.running.length
        && createElement("p.muted", {}, `and ${formatCount(runningCount - run.running.length)} more`),
    ),
    renderSection(
      "Workers",
      run.workers.map(({ name, succeeded, failed }) =>
        createElement(
          "p.entry",
          {},
          createElement("span.path", {}, name),
          createElement(
            "span.muted",
            {},
            `${formatCount(succeeded)} succeeded${failed ? `, ${formatCount(failed)} did not` : ""}`,
          ),
        ),
      ),
    ),
    renderSection(
      "Notes",
      run.notices.map((notice) => createElement("p.notice", {}, notice)),
    ),
  ];
}

export class Overview {
  element = createElement("div.scrollable");

  /** @param {import("./components.js").Context} context */
  constructor({ session }) {
    this.session = session;
    /** @type {Resource<InstanceList>} */
    this.failures = new Resource(session.scheduleRender);
  }

  /** @param {RecordedRun} lastRun */
  #renderLastRun(lastRun) {
    const { sets: overrides } = lastRun.request;
    const differs = JSON.stringify(overrides) !== JSON.stringify(this.session.overrides);
    return renderSection(
      "Last run",
      renderDefinitionList([
        [
          "Run",
          createElement(
            "a",
            { href: buildRouteUrl({ view: "history", run: String(lastRun.run) }) },
            `${lastRun.run}, ${lastRun.status}`,
          ),
        ],
        ["Started", formatTimestamp(lastRun.started)],
        ["Commit", formatGitStatus(lastRun)],
        [
          "Overrides",
          overrides.length > 0 && [
            createElement("code", {}, overrides.join(" ")),
            " ",
            differs && createElement("button", { onclick: () => this.session.setOverrides(overrides) }, "Use these"),
          ],
        ],
      ]),
    );
  }

  #renderDryRun() {
    const pendingTasks = this.session.tasks.filter((task) => task.counts.run || task.counts.maybe);
    return renderSection(
      "What would run, and why",
      pendingTasks.slice(0, MAX_REASONS).map(({ id, counts, reason }) => {
        const count = counts.run ?? counts.maybe ?? 0;
        return renderReasonRow(
          buildRouteUrl({ task: id }),
          counts.run ? "run" : "maybe",
          [id, count > 1 && createElement("small", {}, ` ×${formatCount(count)}`)],
          reason,
        );
      }),
      pendingTasks.length > MAX_REASONS
        && createElement("p.muted", {}, `and ${formatPlural(pendingTasks.length - MAX_REASONS, "more task")}`),
    );
  }

  render() {
    const { state, tasks } = this.session;
    if (!state) return;
    const counts = sumCounts(tasks);
    const hasFailures = Object.keys(counts).some((name) => isFailure(/** @type {StateName} */ (name)));
    const failures = hasFailures
      ? this.failures.getValue("failures", this.session.stateVersion, () =>
          this.session.queryDraft("instances", { state: "failed,unstarted", limit: MAX_FAILURES }),
        )
      : null;
    const queued = state.run?.shown ? state.launches.filter((command) => command.state === "waiting") : [];
    const commandWithMessages = state.launches.find((command) => command.messages);
    patchElement(
      this.element,
      createElement("header", {}, createElement("h2", {}, state.workflow)),
      createElement(
        "p.muted",
        {},
        `${formatPlural(tasks.length, "task")}, ${formatPlural(getTotalCount(counts), "instance")}`,
      ),
      renderSection(
        "Failed",
        renderInstanceList(failures, (item) =>
          renderReasonRow(buildInstanceUrl(item), item.state, item.instance, item.reason),
        ),
      ),
      renderSection(
        "Queued until this run ends",
        queued.map((command) => createElement("p.entry", {}, renderStateIcon("waiting"), command.title)),
      ),
      state.run?.shown ? renderActivity(state.run, counts.running ?? 0) : this.#renderDryRun(),
      state.last_run && this.#renderLastRun(state.last_run),
      commandWithMessages
        && renderSection(
          `Messages from “${commandWithMessages.title}”`,
          createElement("pre.log.no-wrap", { tabindex: 0 }, commandWithMessages.messages),
        ),
    );
  }
}
