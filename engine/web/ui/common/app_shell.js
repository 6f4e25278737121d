// The elements common to all views: tabs, run buttons, progress bar and alerts.
import { getElementById, createElement, ignoreRepeatedClicks, patchElement } from "./dom.js";
import { capitalize, formatElapsedTime, formatCount, formatDuration, formatPlural } from "./format.js";
import { buildRouteUrl, getRoute } from "./router.js";
import {
  STATES,
  listStateCounts,
  renderIcon,
  isSuccess,
  renderStateBadge,
  renderStateBar,
  sumCounts,
} from "./states.js";

/** @typedef {import("./session.js").Session} Session */

export const VIEWS = ["experiment", "results", "compare", "history"];

export function setUpTheme() {
  const root = document.documentElement;
  root.style.colorScheme = localStorage.getItem("theme") ?? "";
  getElementById("theme").append(renderIcon("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v12M8 5.5h5.4M8 8h6M8 10.5h5.4"));
  getElementById("theme").onclick = () => {
    const systemScheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.style.colorScheme = root.style.colorScheme ? "" : systemScheme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.style.colorScheme);
  };
}

/** The last task that has produced an HTML file and has no dependants. @param {Task[]} tasks */
export function findReportTask(tasks) {
  return tasks.findLast(
    (task) =>
      task.outputs.some((file) => file.endsWith(".html"))
      && !tasks.some(({ needs: dependencies }) => dependencies.some((dependency) => dependency.task === task.id))
      && listStateCounts(task.counts).some(([state]) => isSuccess(state)),
  );
}

/** @param {PageState} state */
function formatPendingSummary({ to_run: toRun = 0, maybe = 0, tasks }) {
  if (toRun) return `${formatPlural(toRun, "instance")} would run${maybe ? `, and ${formatCount(maybe)} more may` : ""}`;
  const { failed = 0, unstarted = 0 } = sumCounts(tasks ?? []);
  if (failed + unstarted) return `${formatPlural(failed + unstarted, "rerun")} failed; the earlier results are kept`;
  const absentCount = (tasks ?? []).reduce((sum, { reasons }) => sum + reasons.restorable, 0);
  return absentCount
    ? `Run restores ${formatPlural(absentCount, "result")} from the cache into results/`
    : "Everything is up to date";
}

/** @param {Session} session @returns {[string, string]} a headline and its detail */
function formatRunStatus({ state, isBusy }) {
  if (state?.run?.shown) {
    const {
      id,
      settled: finishedCount,
      wanted: selectedCount,
      seconds,
      seconds_left: remainingSeconds,
      stopping,
    } = state.run;
    return [
      `Run ${id} is ${stopping ? "stopping" : "running"}`,
      [
        `${formatCount(finishedCount)} of ${formatCount(selectedCount)}`,
        formatElapsedTime(seconds),
        remainingSeconds && !stopping && `about ${formatElapsedTime(remainingSeconds)} left`,
      ]
        .filter(Boolean)
        .join(" · "),
    ];
  }
  if (isBusy) return ["Starting", ""];
  if (state?.problem)
    return state.tasks
      ? ["The workflow cannot run with these values", state.problem.message.split("\n")[0]]
      : ["The workflow has an error", ""];
  if (!state || state.checking) return ["Checking what is up to date", ""];
  const lastRun = state.last_run;
  if (!lastRun) return ["Not run yet", formatPendingSummary(state)];
  return [
    `Run ${lastRun.run} ${lastRun.status}${lastRun.ended ? ` in ${formatDuration(lastRun.ended - lastRun.started)}` : ""}`,
    formatPendingSummary(state),
  ];
}

/** @param {Session} session */
function renderStatus(session) {
  const [headline, detail] = formatRunStatus(session);
  const counts = sumCounts(session.tasks);
  const run = session.state?.run;
  patchElement(getElementById("announcer"), headline);
  patchElement(
    getElementById("status"),
    createElement("p", {}, createElement("strong", {}, headline), createElement("span", {}, detail)),
    createElement(
      "div.counts",
      {},
      listStateCounts(counts).map(([state, count]) =>
        createElement(
          "a",
          { href: buildRouteUrl({ state }) },
          renderStateBadge(state, [createElement("b", {}, formatCount(count)), ` ${STATES[state].label}`]),
        ),
      ),
    ),
    renderStateBar(counts),
  );
  const progress = run?.shown && run.wanted ? `${Math.floor((100 * run.settled) / run.wanted)}% · ` : "";
  document.title = `${progress}${session.state?.workflow ?? ""} · xpflow`;
}

/** @param {Session} session @param {import("./commands.js").Commands} commands @param {string} view */
export function renderAppShell(session, commands, view) {
  const { state } = session;
  const report = findReportTask(session.tasks);
  patchElement(getElementById("project"), session.project.name);
  patchElement(
    getElementById("views"),
    VIEWS.map((name) =>
      createElement(
        "a",
        {
          href: buildRouteUrl({ view: name, task: name === "history" ? "" : getRoute().task }),
          "aria-current": name === view && "page",
        },
        capitalize(name),
      ),
    ),
  );
  patchElement(
    getElementById("run-buttons"),
    createElement(
      "a.button",
      { hidden: !report, href: buildRouteUrl({ view: "results", task: report?.id }) },
      "Report",
    ),
    session.isBusy
      ? createElement(
          "button.danger",
          {
            disabled: state?.run?.stopping,
            onclick: ignoreRepeatedClicks(() => commands.cancelRun()),
          },
          renderIcon("M4 4h8v8H4z"),
          "Cancel",
        )
      : createElement(
          "button.primary",
          {
            title: "Save and run (Ctrl+Enter)",
            disabled: !state || (state.problem && !state.tasks),
            onclick: ignoreRepeatedClicks(() => commands.startRun()),
          },
          renderIcon(STATES.running.path),
          "Run",
        ),
  );
  renderStatus(session);
  patchElement(
    getElementById("alerts"),
    session.connectionError && createElement("p.notice.error", {}, capitalize(session.connectionError)),
    session.actionError
      && createElement(
        "p.notice.error",
        {},
        createElement("span", {}, session.actionError),
        createElement("button", { onclick: () => session.runAction(async () => {}) }, "Dismiss"),
      ),
  );
}
