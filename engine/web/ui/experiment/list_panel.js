// The instances of a task, or of a state. Only the visible rows are fetched and rendered.
import { Resource } from "../common/api.js";
import { createElement, patchElement, getInputValue } from "../common/dom.js";
import { capitalize, formatCount, getInstanceLabel, formatPlural } from "../common/format.js";
import { navigateTo, buildRouteUrl, buildInstanceUrl, getRoute, replaceRoute } from "../common/router.js";
import { STATES, listStateCounts, isSuccess, renderStateBadge, renderStateIcon, sumCounts } from "../common/states.js";
import { renderPanelHeading, renderTaskButtons, renderTaskFeatures } from "./components.js";

const ROW_HEIGHT = 44;
const FETCH_BLOCK_ROWS = 25;
/** Browsers limit the height of an element; for longer lists the scroll offset is scaled. */
const MAX_SCROLL_HEIGHT = 15e6;
const KEY_STEPS = /** @type {Record<string, number>} */ ({ ArrowDown: 1, ArrowUp: -1 });

/** The server matches the filter against the text that rows show. */
const STATE_LABELS = JSON.stringify(Object.fromEntries(Object.entries(STATES).map(([name, { label }]) => [name, label])));

/** By task, so that both survive a visit to an instance. @type {Map<string, {filter: string, scrollTop: number, state?: string}>} */
const savedViews = new Map();

export class ListPanel {
  #head = createElement("div.head");
  #total = createElement("p.muted.total");
  #rows = createElement("div.rows", { tabindex: 0, role: "group", "aria-label": "Instances" });
  #view;

  /** @param {import("./components.js").Context} context @param {string} [task] @param {string} [state] */
  constructor(context, task, state) {
    this.context = context;
    this.task = task;
    this.state = /** @type {StateName | undefined} */ (state && Object.hasOwn(STATES, state) ? state : undefined);
    /** @type {Resource<InstanceList & {offset: number}>} */
    this.visibleInstances = new Resource(() => this.#renderRows());
    const saved = savedViews.get(task ?? "");
    const filter = getRoute().filter ?? saved?.filter ?? "";
    const isSameList = saved?.filter === filter && saved.state === state;
    this.#view = { filter, state, scrollTop: isSameList ? saved.scrollTop : 0 };
    savedViews.set(task ?? "", this.#view);
    const oninput = (/** @type {Event} */ event) => {
      this.#view.filter = getInputValue(event);
      this.#view.scrollTop = this.#rows.scrollTop = 0;
      this.#renderRows();
    };
    const search = createElement("input", {
      type: "search",
      placeholder: "Filter, as in fold=2",
      "aria-label": "Filter",
      value: filter,
      oninput,
    });
    this.#rows.onscroll = () => {
      if (this.#rows.clientHeight && this.visibleInstances.value) this.#view.scrollTop = this.#rows.scrollTop;
      this.#renderRows();
    };
    this.#rows.onkeydown = (event) => this.#moveFocus(event);
    this.element = createElement(
      "div.list",
      {},
      this.#head,
      createElement("div.search", {}, search, this.#total),
      this.#rows,
    );
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const links = [...this.#rows.querySelectorAll("a")];
    const index = links.findIndex((link) => link === event.target);
    if (index < 0 || !KEY_STEPS[event.key]) return;
    event.preventDefault();
    links[index + KEY_STEPS[event.key]]?.focus();
  }

  /** @param {InstanceSummary} summary */
  #renderRow(summary) {
    const reason = !isSuccess(summary.state) && summary.state !== "running" && summary.reason;
    return createElement(
      "a.entry.two-line",
      { href: buildInstanceUrl(summary), title: summary.instance },
      renderStateIcon(summary.state),
      createElement("span.path", {}, this.task ? getInstanceLabel(summary) : summary.instance),
      createElement("span.muted", {}, STATES[summary.state].label, reason && `: ${reason}`),
    );
  }

  #renderRows() {
    const { session } = this.context;
    if (!this.#rows.clientHeight && this.visibleInstances.value) return; // another view is shown
    const { clientHeight } = this.#rows;
    const { scrollTop, filter } = this.#view;
    if (clientHeight) replaceRoute({ filter });
    const total = this.visibleInstances.value?.total ?? 0;
    const height = Math.min(total * ROW_HEIGHT, MAX_SCROLL_HEIGHT);
    const scrollScale = height < MAX_SCROLL_HEIGHT ? 1 : (total * ROW_HEIGHT - clientHeight) / (height - clientHeight);
    const offset =
      Math.max(Math.floor((scrollTop * scrollScale) / ROW_HEIGHT / FETCH_BLOCK_ROWS) - 1, 0) * FETCH_BLOCK_ROWS;
    const query = {
      task: this.task,
      state: this.state,
      filter,
      labels: filter ? STATE_LABELS : undefined,
      offset,
      limit: 3 * FETCH_BLOCK_ROWS + Math.ceil(innerHeight / ROW_HEIGHT),
    };
    const list = this.visibleInstances.getValue(
      JSON.stringify(query),
      session.stateVersion,
      async () => ({ ...(await session.queryDraft("instances", query)), offset }),
      true,
    );
    if (!list) return;
    const wasEmpty = !this.#rows.firstChild;
    const focusedUrl = this.#rows.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    patchElement(this.#total, formatPlural(list.total, "instance"));
    patchElement(
      this.#rows,
      createElement(
        "div",
        { style: { height: `${height}px` } },
        createElement(
          "div",
          { style: { transform: `translateY(${list.offset * ROW_HEIGHT - scrollTop * (scrollScale - 1)}px)` } },
          list.instances.map((summary) => this.#renderRow(summary)),
        ),
      ),
    );
    if (wasEmpty) this.#rows.scrollTop = scrollTop;
    // Row elements are reused, so restore the focus to the same instance.
    if (focusedUrl)
      [...this.#rows.querySelectorAll("a")]
        .find((link) => link.getAttribute("href") === focusedUrl)
        ?.focus({ preventScroll: true });
  }

  render() {
    const { tasks } = this.context.session;
    const task = tasks.find(({ id }) => id === this.task);
    const counts = task ? task.counts : sumCounts(tasks);
    patchElement(
      this.#head,
      renderPanelHeading(task?.id ?? capitalize(this.state ? STATES[this.state].label : "instances")),
      task
        && createElement(
          "p.muted",
          {},
          task.builtin ? ["Built-in ", createElement("code", {}, task.builtin)] : "A command",
          task.swept.length > 0 && `, for each ${task.swept.join(" × ")}`,
        ),
      task
        && createElement(
          "div.buttons",
          {},
          renderTaskButtons(this.context, task),
          task.outputs.length > 0
            && createElement("a.button", { href: buildRouteUrl({ view: "results", task: task.id }) }, "Results"),
        ),
      task && renderTaskFeatures(task),
      createElement(
        "div.counts",
        {},
        listStateCounts(counts).map(([state, count]) =>
          createElement(
            "button",
            {
              "aria-pressed": String(state === this.state),
              onclick: () => navigateTo({ task: this.task, state: state === this.state && task ? "" : state }),
            },
            renderStateBadge(state, [createElement("b", {}, formatCount(count)), ` ${STATES[state].label}`]),
          ),
        ),
        task && this.state && createElement("a", { href: buildRouteUrl({ task: task.id }) }, "Show all"),
      ),
    );
    this.#renderRows();
  }
}
