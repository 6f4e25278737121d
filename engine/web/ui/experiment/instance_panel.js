// Details of one instance: state, command, output, resource usage, lineage and action buttons.
import { Resource } from "../common/api.js";
import { renderDefinitionList, createElement, ignoreRepeatedClicks, patchElement, renderSection } from "../common/dom.js";
import { capitalize, formatDuration, formatTimestamp, formatSize, getInstanceLabel } from "../common/format.js";
import { buildRouteUrl } from "../common/router.js";
import { isFailure, isSuccess, renderStateBadge } from "../common/states.js";
import { renderLineage } from "./lineage.js";
import { LogView } from "./log_view.js";
import {
  renderInstanceList,
  renderInstanceLink,
  renderPanelHeading,
  renderTaskButtons,
  renderTaskFeatures,
} from "./components.js";

/** @param {Attempt} attempt @param {string | null} worker the currently assigned worker */
function renderResourceUsage(attempt, worker) {
  if (attempt.state === "pulled")
    return renderDefinitionList([["Where", `taken from the remote cache in run ${attempt.run}`]]);
  const hasEnded = attempt.state !== "running" && attempt.state !== "killed";
  return renderDefinitionList([
    ["Exit code", attempt.exit_code],
    ["Time", hasEnded && `${formatDuration(attempt.seconds)} (${formatDuration(attempt.cpu_seconds)} of CPU)`],
    ["Memory", attempt.peak_memory > 0 && formatSize(attempt.peak_memory)],
    ["Where", attempt.executor ? `${attempt.executor}, on ${attempt.host}` : !hasEnded && worker],
    [
      "Started",
      [
        `${formatTimestamp(attempt.started)}, in `,
        createElement(
          "a",
          { href: buildRouteUrl({ view: "history", run: String(attempt.run) }) },
          `run ${attempt.run}`,
        ),
      ],
    ],
    ["Reason", attempt.reason],
  ]);
}

export class InstancePanel {
  #summaryElement = createElement("div");
  #logsElement = createElement("div");
  #relationsElement = createElement("div");
  element = createElement("div.scrollable", {}, this.#summaryElement, this.#logsElement, this.#relationsElement);
  /** @type {LogView[]} */
  #logs = [];
  /** 0 selects the last attempt. */
  #selectedAttemptId = 0;
  #isLineageOpen = false;

  /** @param {import("./components.js").Context} context @param {string} task @param {string} [instance] */
  constructor(context, task, instance) {
    this.context = context;
    this.task = task;
    this.instance = instance;
    /** @type {Resource<InstanceDetail>} */
    this.detail = new Resource(() => this.render());
    /** @type {Resource<Lineage>} */
    this.lineage = new Resource(() => this.render());
  }

  async #loadDetail() {
    const { session } = this.context;
    const instance =
      this.instance ?? (await session.queryDraft("instances", { task: this.task })).instances[0]?.instance;
    return session.queryDraft("instance", { instance });
  }

  /** @param {InstanceDetail} detail @param {Task} task */
  #renderButtons({ instance, state, attempts }, task) {
    const { session, commands, revealLine } = this.context;
    const queuedSuffix = session.state?.run?.shown ? ", when this run ends" : "";
    const queued = session.state?.launches.find(
      (command) => command.state === "waiting" && command.title.endsWith(` ${instance}`),
    );
    /** @param {string} name @param {string} title @param {() => void} onclick */
    const renderButton = (name, title, onclick) =>
      createElement(
        "button",
        { title: title + queuedSuffix, disabled: Boolean(queued), onclick: ignoreRepeatedClicks(onclick) },
        name,
      );
    const retryInstance = () => commands.retryInstance(instance);
    const isFinished = isSuccess(state) || isFailure(state);
    return [
      createElement(
        "div.buttons",
        {},
        isFailure(state) && renderButton("Retry", "Rerun this instance, then its dependants", retryInstance),
        isSuccess(state)
          && renderButton("Run again", "Rerun this instance despite its cached result, then its dependants", retryInstance),
        (isFailure(state) || (state === "run" && attempts.length > 0))
          && renderButton("Accept", "Mark this instance as succeeded, then run its dependants", () =>
            commands.acceptInstance(instance),
          ),
        isFinished
          ? createElement("button", { onclick: () => revealLine(task.line) }, "Edit")
          : renderTaskButtons(this.context, task, instance),
      ),
      createElement("p.notice", { hidden: !(queued && queuedSuffix) }, `Queued: ${queued?.title}${queuedSuffix}.`),
    ];
  }

  /** @param {InstanceDetail} detail @param {Task} task @param {Attempt | undefined} attempt */
  #renderSummary(detail, task, attempt) {
    const { state, reason, reason_code: reasonCode, attempts } = detail;
    const selectAttempt = (/** @type {number} */ id) => {
      this.#selectedAttemptId = id;
      this.render();
    };
    const isPending = !isSuccess(state) && !isFailure(state) && state !== "running";
    // For an instance that the active run has attempted, the attempt's details below give the reason.
    const isFromAttempt =
      state === "running"
      || (isSuccess(state)
        && !["restored", "restorable", "pulled"].includes(reasonCode ?? "")
        && Boolean(this.context.session.state?.running));
    const shouldShowReason = reasonCode !== null && reasonCode !== "up_to_date" && !isFromAttempt;
    patchElement(
      this.#summaryElement,
      renderPanelHeading(
        this.instance && task.swept.length
          ? [
              createElement("a", { href: buildRouteUrl({ task: task.id }) }, task.id),
              createElement("small", {}, getInstanceLabel(detail)),
            ]
          : task.id,
      ),
      createElement(
        "p.instance-status",
        {},
        renderStateBadge(state),
        (shouldShowReason || isPending) && createElement("span", {}, capitalize(reason ?? "")),
      ),
      this.#renderButtons(detail, task),
      renderTaskFeatures(task),
      renderSection(
        "Command",
        createElement("pre.command", { tabindex: 0 }, (detail.command ?? attempt?.command)?.trim()),
      ),
      renderSection(
        isPending ? "When it last ran" : "Attempt",
        attempts.length > 1
          && createElement(
            "div.buttons",
            {},
            attempts.map((item) =>
              createElement(
                "button",
                { "aria-pressed": String(item === attempt), onclick: () => selectAttempt(item.id) },
                `${item.attempt}: ${item.state}`,
              ),
            ),
          ),
        attempt && renderResourceUsage(attempt, detail.worker),
      ),
    );
  }

  /** @param {Attempt | undefined} attempt */
  #renderLogs(attempt) {
    if (attempt?.id !== this.#logs[0]?.query.attempt) {
      this.#logs = attempt
        ? [new LogView(attempt.id, "stdout", "Output"), new LogView(attempt.id, "stderr", "Error output")]
        : [];
      this.#logsElement.replaceChildren(...this.#logs.map((log) => log.element));
    }
    for (const log of this.#logs) log.fetchOutput(attempt?.state !== "running");
  }

  /** @param {InstanceDetail} detail @param {Attempt | undefined} attempt */
  #renderRelations({ instance, state, params, outputs, needs: dependencies, needed_by: dependants }, attempt) {
    const lineage = this.#isLineageOpen
      ? this.lineage.getValue(instance, `${state} ${attempt?.id}`, () =>
          this.context.session.queryDraft("lineage", { instance }),
        )
      : null;
    const ontoggle = (/** @type {Event} */ event) => {
      this.#isLineageOpen = /** @type {HTMLDetailsElement} */ (event.target).open;
      this.render();
    };
    patchElement(
      this.#relationsElement,
      renderSection(
        "Params",
        renderDefinitionList(Object.entries(params).map(([name, value]) => [name, createElement("code", {}, value)])),
      ),
      renderSection(
        "Results",
        renderDefinitionList(
          Object.entries(outputs).map(([name, path]) => [
            name,
            createElement(
              "a",
              { href: buildRouteUrl({ view: "results", task: this.task, result: path.endsWith("/") ? "" : path }) },
              path.split("/").findLast(Boolean),
            ),
          ]),
        ),
      ),
      renderSection("Needs", renderInstanceList(dependencies, renderInstanceLink)),
      renderSection("Needed by", renderInstanceList(dependants, renderInstanceLink)),
      createElement(
        "details",
        { ontoggle, hidden: !attempt },
        createElement("summary", {}, "Lineage"),
        lineage ? renderLineage(lineage) : createElement("p.muted", {}, capitalize(this.lineage.error) || "Tracing…"),
      ),
    );
  }

  render() {
    const { session } = this.context;
    const task = session.tasks.find(({ id }) => id === this.task);
    const detail = this.detail.getValue("detail", session.stateVersion, () => this.#loadDetail());
    const attempt = detail?.attempts.find(({ id }) => id === this.#selectedAttemptId) ?? detail?.attempts.at(-1);
    this.#renderLogs(attempt);
    if (detail && task) {
      this.#renderSummary(detail, task, attempt);
      this.#renderRelations(detail, attempt);
    } else {
      patchElement(
        this.#summaryElement,
        renderPanelHeading(this.task),
        createElement("p.muted", {}, capitalize(this.detail.error)),
      );
      patchElement(this.#relationsElement);
    }
  }
}
