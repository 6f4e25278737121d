// Client-side state of the workflow. Submits the editor's text as a draft, and polls the server for its state.
import { ApiError, fetchJson, getErrorMessage, sendRequest } from "./api.js";
import { getRoute, replaceRoute } from "./router.js";
import { ProjectStorage } from "./storage.js";

const POLL_INTERVALS_MS = { checking: 100, running: 400, idle: 700, hidden: 4000 };
const [EXIT_TASK_FAILED, EXIT_BAD_INPUT] = [1, 2];

/** @returns {string[] | null} null if the URL has no valid list */
function readRouteOverrides() {
  try {
    const overrides = JSON.parse(getRoute().sets ?? "null");
    return Array.isArray(overrides) ? overrides.map(String) : null;
  } catch {
    return null;
  }
}

export class Session {
  /** @type {PageState | null} */
  state = null;
  /** The last graph that was valid. @type {Task[]} */
  tasks = [];
  /** Changes whenever an instance's state may have changed. */
  stateVersion = "";
  /** Error messages of the last poll and of the user's last action; empty on success. */
  connectionError = "";
  actionError = "";
  /** The editor's text, if it differs from the file's. @type {() => string | undefined} */
  getUnsavedText = () => undefined;
  /** The editor's text, once it has loaded. @type {() => string | undefined} */
  getEditorText = () => undefined;
  /** @type {Draft | null} */
  #submittedDraft = null;
  /** The last draft that had a graph. @type {Draft | null} */
  #validDraft = null;
  /** The id of the draft that `tasks` are from. @type {string | undefined} */
  #shownDraftId;
  /** True until the first state of a file arrives, unless its overrides were chosen. */
  #adoptsLastOverrides = false;
  #isDraftOutdated = true;
  /** Those of the URL, until the first file is open. */
  #initialOverrides = readRouteOverrides();
  #pollCount = 0;
  #timer = 0;
  #lastSeenRunId = 0;
  /** Separate from #lastSeenRunId, as a run that is starting can be listed as `last_run` before it is shown. */
  #ignoredRunId = 0;
  #isRenderScheduled = false;

  /** @param {ProjectInfo} project @param {() => void} render */
  constructor(project, render) {
    this.project = project;
    this.storage = new ProjectStorage(project.root);
    this.file = project.file;
    this.overrides = this.#initialOverrides ?? project.sets;
    this.#adoptsLastOverrides = !this.#initialOverrides && !project.sets.length;
    this.keepGoing = getRoute().keep ? getRoute().keep === "1" : project.keep_going;
    this.render = render;
  }

  /** Schedules a render. Consecutive calls are coalesced. */
  scheduleRender = () => {
    if (this.#isRenderScheduled) return;
    this.#isRenderScheduled = true;
    queueMicrotask(() => {
      this.#isRenderScheduled = false;
      this.#storeSettings();
      this.render();
    });
  };

  /** Puts the overrides and Keep going in the URL, unless a reload would choose the same. */
  #storeSettings() {
    if (!this.state || this.#adoptsLastOverrides) return;
    const hasOverrides = [this.overrides, this.project.sets, this.state.last_run?.request.sets].some(
      (overrides) => overrides?.length,
    );
    replaceRoute({
      sets: hasOverrides ? JSON.stringify(this.overrides) : "",
      keep: this.keepGoing === this.project.keep_going ? "" : String(Number(this.keepGoing)),
    });
  }

  /** @param {string} file */
  switchFile(file) {
    const routeOverrides = this.#initialOverrides;
    this.#initialOverrides = null;
    if (file === this.file) return;
    [this.file, this.tasks, this.#validDraft, this.#lastSeenRunId] = [file, [], null, 0];
    this.overrides = routeOverrides ?? (file === this.project.file ? this.project.sets : []);
    this.#adoptsLastOverrides = !routeOverrides && !this.overrides.length;
  }

  /** Call it when the file, its text or the overrides have changed. */
  resubmitDraft() {
    this.#isDraftOutdated = true;
    return this.pollState();
  }

  /** @param {string[]} overrides */
  setOverrides(overrides) {
    [this.overrides, this.#adoptsLastOverrides] = [overrides, false];
    return this.resubmitDraft();
  }

  /** Resolves once the states reflect the files as they are now, or a run is active. */
  async refreshDryRun() {
    /** @type {PageState} */
    let state = await fetchJson("state", { draft: this.state?.draft, refresh: 1 });
    while (state.checking && !state.running) {
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVALS_MS.checking));
      state = await fetchJson("state", { draft: state.draft });
    }
  }

  /** @returns {Promise<void>} */
  async pollState() {
    clearTimeout(this.#timer);
    const pollId = ++this.#pollCount;
    try {
      const draft = { file: this.file, text: this.getUnsavedText(), sets: this.overrides };
      const isSubmitted = this.#isDraftOutdated || !this.state;
      if (isSubmitted) this.#submittedDraft = { ...draft, text: this.getEditorText() };
      /** @type {PageState} */
      const state = isSubmitted
        ? await sendRequest("POST", "draft", draft)
        : await fetchJson("state", { draft: this.state?.draft });
      // While the text has an error, the last valid graph stays on screen, and its states must not freeze.
      /** @type {PageState | null} */
      const validState = state.tasks
        ? state
        : this.#validDraft && state.problem && (await sendRequest("POST", "draft", this.#validDraft));
      if (pollId !== this.#pollCount) return;
      if (state.tasks && !state.running) this.#validDraft = this.#submittedDraft;
      this.#applyState(state, validState);
    } catch (error) {
      if (pollId !== this.#pollCount) return;
      if (error instanceof ApiError && error.status === 410) return this.resubmitDraft();
      this.connectionError = getErrorMessage(error);
    }
    this.#timer = setTimeout(() => this.pollState(), this.#getPollInterval());
    this.scheduleRender();
  }

  #getPollInterval() {
    if (document.hidden || this.connectionError) return POLL_INTERVALS_MS.hidden;
    if (this.#isDraftOutdated || (this.state?.checking && !this.state.running)) return POLL_INTERVALS_MS.checking;
    return this.isBusy ? POLL_INTERVALS_MS.running : POLL_INTERVALS_MS.idle;
  }

  /** @param {PageState} state @param {PageState | null} validState */
  #applyState(state, validState) {
    const serializeCommands = (/** @type {PageState | null} */ pageState) => JSON.stringify(pageState?.launches);
    // Ignore the request of a finished run that predates the opening of this file, or that this server spawned.
    const isKnownRun =
      this.state?.workflow !== state.workflow || serializeCommands(this.state) !== serializeCommands(state);
    if (this.state) this.#recordCommandError(this.state.launches, state);
    [this.state, this.connectionError, this.#isDraftOutdated] = [state, "", false];
    this.tasks = validState?.tasks ?? this.tasks;
    this.#shownDraftId = validState?.tasks ? validState.draft : state.draft;
    this.stateVersion = JSON.stringify([
      state.draft,
      state.checking,
      state.last_run?.run,
      state.run?.workers,
      state.run?.running.map((entry) => entry.worker),
      state.run?.settled,
      this.tasks.map((task) => task.counts),
    ]);
    const isAdopting = this.#adoptsLastOverrides;
    this.#adoptsLastOverrides = false;
    if (state.run?.shown) this.#applyRunRequest(state.run.id, state.run.request);
    else if (state.last_run && isAdopting) this.#applyRunRequest(state.last_run.run, state.last_run.request);
    else if (state.last_run && isKnownRun) this.#ignoredRunId = state.last_run.run;
    else if (state.last_run && state.last_run.run !== this.#ignoredRunId)
      this.#applyRunRequest(state.last_run.run, state.last_run.request);
  }

  /**
   * Sets `actionError` if a command failed without a failed task, which the graph would not show.
   * @param {QueuedCommand[]} previousCommands @param {PageState} now
   */
  #recordCommandError(previousCommands, { launches, last_run: lastRun }) {
    const ended = launches.find(
      ({ id, state }) =>
        state === "ended" && !previousCommands.some((previous) => previous.id === id && previous.state === "ended"),
    );
    if (
      ended?.messages
      && (ended.exit_code === EXIT_BAD_INPUT || (ended.exit_code === EXIT_TASK_FAILED && lastRun && !lastRun.failed))
    )
      this.actionError = `${ended.title}: ${ended.messages.trim()}`;
  }

  /**
   * Copies the overrides of `run`; with different overrides, its instances would not be listed after it ends.
   * @param {number} run @param {RunRequest} request
   */
  #applyRunRequest(run, { sets: overrides }) {
    if (run === this.#lastSeenRunId) return;
    this.#lastSeenRunId = run;
    this.#isDraftOutdated = JSON.stringify(overrides) !== JSON.stringify(this.overrides);
    this.overrides = overrides;
  }

  /** Whether this workflow is running, or about to. */
  get isBusy() {
    return Boolean(this.state?.running || this.state?.launches.some((command) => command.state !== "ended"));
  }

  /** Sends a GET request for the current draft. @param {string} name @param {Record<string, any>} query */
  queryDraft(name, query) {
    return fetchJson(name, { draft: this.#shownDraftId, ...query });
  }

  /** Runs `action`, and stores any error message in `actionError`. @param {() => Promise<unknown>} action */
  async runAction(action) {
    this.actionError = "";
    await action().catch((error) => (this.actionError = getErrorMessage(error)));
    this.scheduleRender();
  }

  /** @param {string} path relative to the project root @param {number} [modified] */
  buildFileUrl(path, modified = 0) {
    return `${this.project.files}${path.split("/").map(encodeURIComponent).join("/")}?${modified}`;
  }
}
