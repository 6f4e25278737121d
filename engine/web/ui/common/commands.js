// Run, retry, accept and cancel.
import { sendRequest } from "./api.js";
import { showDialog } from "./dialog.js";
import { createElement, getElementById } from "./dom.js";
import { formatPlural } from "./format.js";

/**
 * Asks before instances run that the user did not choose.
 * @param {string} verb @param {string} instance @param {RetryPlan} plan
 * @returns {Promise<string>} "yes", "accept", or "" to cancel
 */
function confirmOtherInstances(verb, instance, { others }) {
  const acceptableTask = others.find(({ acceptable }) => acceptable)?.task;
  return showDialog(
    `${verb} ${instance}`,
    [
      createElement("p", {}, "These are not up to date, and would run too:"),
      createElement(
        "ul",
        {},
        others.map(({ task, count, reason }) =>
          createElement("li", {}, createElement("b", {}, task), `, ${formatPlural(count, "instance")}: ${reason}`),
        ),
      ),
      acceptableTask
        && createElement("button", { value: "accept" }, `Accept the outdated results of ${acceptableTask} instead`),
    ],
    "Run them too",
  );
}

export class Commands {
  #isSubmitting = false;

  /**
   * @param {import("./session.js").Session} session
   * @param {() => Promise<void>} saveFile called first, because commands read the workflow from disk
   */
  constructor(session, saveFile) {
    this.session = session;
    this.saveFile = saveFile;
    const keepGoingInput = /** @type {HTMLInputElement} */ (getElementById("keep-going"));
    keepGoingInput.checked = session.keepGoing;
    keepGoingInput.onchange = () => {
      session.keepGoing = keepGoingInput.checked;
      session.scheduleRender();
    };
  }

  /** @param {string} name @param {object} fields */
  #postCommand(name, fields) {
    const { state, keepGoing } = this.session;
    return sendRequest("POST", name, { draft: state?.draft, keep_going: keepGoing, ...fields });
  }

  /** Does nothing while another command is being submitted. @param {() => Promise<unknown>} submit */
  async #submitCommand(submit) {
    if (this.#isSubmitting) return;
    this.#isSubmitting = true;
    await this.session.runAction(async () => {
      await this.saveFile();
      await submit();
      await this.session.pollState();
    });
    this.#isSubmitting = false;
  }

  /** @param {"Retry" | "Accept"} verb @param {string} instance */
  #continueFromInstance(verb, instance) {
    const name = verb.toLowerCase();
    const fields = { instance, within_last_run: true };
    return this.#submitCommand(async () => {
      await this.session.refreshDryRun(); // a script may have been edited since the last one
      /** @type {RetryPlan} */
      const plan = await this.#postCommand(name, { ...fields, dry_run: true });
      const choice = plan.others.length ? await confirmOtherInstances(verb, instance, plan) : "yes";
      if (choice) await this.#postCommand(name, { ...fields, accept_others: choice === "accept" });
    });
  }

  /** @param {string[]} targets empty for the entire workflow */
  startRun(targets = []) {
    return this.#submitCommand(() => this.#postCommand("run", { targets }));
  }

  /** @param {string} instance */
  retryInstance(instance) {
    return this.#continueFromInstance("Retry", instance);
  }

  /** @param {string} instance */
  acceptInstance(instance) {
    return this.#continueFromInstance("Accept", instance);
  }

  cancelRun() {
    const run = this.session.state?.run;
    return this.session.runAction(async () => {
      await this.#postCommand("cancel", { run: run?.shown ? run.id : undefined });
      await this.session.pollState();
    });
  }
}
