// The editor pane: opening, saving, changes on disk, errors and overrides.
import { ApiError, fetchJson, sendRequest } from "../common/api.js";
import { showDialog } from "../common/dialog.js";
import { getElementById, createElement, ignoreRepeatedClicks, patchElement, getInputValue } from "../common/dom.js";
import { replaceRoute } from "../common/router.js";
import { Editor } from "./editor.js";

const DEBOUNCE_DELAY_MS = 180;

/** Removes the spaces around the name and the values, as in "i = 3, 4". @param {string} text */
export function normalizeOverride(text) {
  return text
    .trim()
    .replace(/\s*=\s*/, "=")
    .replace(/\s*(?<!\\),\s*/g, ",");
}

export class FilePane {
  /** @type {WorkflowFile | null} */
  #currentFile = null;
  #timer = 0;
  /** While an open or save request is pending, the revision that the server reports may be stale. */
  #pendingRequestCount = 0;
  #lastSave = Promise.resolve();
  #isBackedUp = true;
  #hasBackup = false;

  /** @param {import("../common/session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.editor = new Editor(getElementById("editor"), () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => session.resubmitDraft(), DEBOUNCE_DELAY_MS);
      this.#backUpText();
      this.#renderBar();
    });
    session.getUnsavedText = () => (this.#isUnsaved ? this.editor.text : undefined);
    session.getEditorText = () => (typeof this.#currentFile?.text === "string" ? this.editor.text : undefined);
    addEventListener("beforeunload", (event) => !this.#isBackedUp && event.preventDefault());
    getElementById("override").onchange = (event) => {
      const override = normalizeOverride(getInputValue(event));
      const name = override.split("=")[0];
      /** @type {HTMLInputElement} */ (event.target).value = "";
      if (override)
        session.setOverrides([...session.overrides.filter((other) => other.split("=")[0] !== name), override]);
    };
  }

  get #isDeleted() {
    return typeof this.#currentFile?.text === "string" && (!this.#currentFile.revision || this.session.state?.revision === null);
  }

  get #isUnsaved() {
    return this.editor.isModified || this.#isDeleted;
  }

  /** Keeps unsaved text in the browser, with the revision that it is based on. Leaves another tab's text alone. */
  #backUpText() {
    if (!this.#currentFile || !(this.#isUnsaved || this.#hasBackup)) return;
    const { file, revision } = this.#currentFile;
    this.#hasBackup = this.#isUnsaved;
    const backup = this.#hasBackup ? { text: this.editor.text, revision } : null;
    this.#isBackedUp = this.session.storage.storeValue(["text", file], backup);
  }

  #resubmitDraft() {
    clearTimeout(this.#timer);
    return this.session.resubmitDraft();
  }

  /** @param {() => Promise<WorkflowFile>} requestFile */
  async #switchFile(requestFile) {
    this.#pendingRequestCount++;
    try {
      const { file } = (this.#currentFile = await requestFile());
      this.session.file = file;
      replaceRoute({ file: file === this.session.project.file ? "" : file });
      await this.#resubmitDraft();
      this.#backUpText();
    } finally {
      this.#pendingRequestCount--;
    }
  }

  /** @param {string} file */
  openFile(file) {
    const { session } = this;
    const wasModified = this.editor.isModified;
    return this.#switchFile(async () => {
      const isSameFile = file === this.#currentFile?.file;
      /** @type {{text: string, revision: string} | null} */
      const backup = isSameFile ? null : session.storage.loadValue(["text", file]);
      /** @type {WorkflowFile} */
      const opened = await fetchJson("workflow", { file }).catch((error) => {
        if (!backup || !(error instanceof ApiError) || error.status !== 404) throw error;
        return { file, text: "", revision: "", writable: true };
      });
      if (isSameFile && this.#currentFile && this.editor.isModified && !wasModified)
        return this.#currentFile; // edited during the request
      if (this.#currentFile && this.#hasBackup) session.storage.storeValue(["text", this.#currentFile.file], null);
      session.switchFile(file);
      this.editor.loadText(opened.text, isSameFile);
      this.#hasBackup = Boolean(backup);
      if (!backup || backup.text === opened.text) return opened;
      this.editor.restoreText(backup.text);
      return { ...opened, revision: opened.revision && backup.revision };
    });
  }

  /** @param {string} file @param {string | null | undefined} revision the expected revision on disk; null for a new file */
  #saveFile(file, revision) {
    const { text } = this.editor;
    return this.#switchFile(async () => {
      const saved = await sendRequest("PUT", "workflow", { file, text, revision: revision || null });
      this.editor.markSaved(text);
      if (this.#currentFile) this.session.storage.storeValue(["text", this.#currentFile.file], null);
      return { file, text, revision: saved.revision, writable: true };
    });
  }

  /** Saves run in turn, as one that overlapped another would be refused for its outdated revision. */
  saveIfModified() {
    const save = () =>
      this.#isUnsaved ? this.#saveFile(this.session.file, this.#currentFile?.revision) : this.#resubmitDraft();
    return (this.#lastSave = this.#lastSave.then(save, save));
  }

  async #saveCopy() {
    const name = /** @type {HTMLInputElement} */ (
      createElement("input", {
        value: this.session.file.split("/").pop(),
        required: true,
        "aria-label": "File name",
        spellcheck: "false",
      })
    );
    if (await showDialog("Save a copy in the project", name, "Save")) await this.#saveFile(name.value.trim(), null);
  }

  async #selectFile() {
    /** @type {Set<string>} */
    const files = new Set([this.session.project.file, ...(await fetchJson("workflows")).workflows]);
    const file = await showDialog(
      "Open a workflow",
      createElement(
        "div.choices",
        {},
        [...files].map((name) => createElement("button", { value: name }, name)),
      ),
    );
    if (file && (await this.#confirmDiscard())) await this.openFile(file);
  }

  async #confirmDiscard() {
    return (
      !this.editor.isModified
      || Boolean(
        await showDialog(
          "Discard your edits?",
          createElement("p", {}, `${this.session.file} has unsaved changes.`),
          "Discard",
        ),
      )
    );
  }

  /** @param {string} label @param {() => Promise<unknown>} action @param {Record<string, unknown>} [attributes] */
  #renderButton(label, action, attributes) {
    const onclick = ignoreRepeatedClicks(() => this.session.runAction(action));
    return createElement("button", { onclick, ...attributes }, label);
  }

  #renderBar() {
    const isModified = this.#isUnsaved;
    const readOnly = this.#currentFile?.writable === false;
    patchElement(
      getElementById("file-bar"),
      createElement("span.file-name", { title: this.session.file }, this.session.file.split("/").pop()),
      createElement("span.muted.fill", {}, isModified ? "edited" : readOnly && "read-only"),
      this.#renderButton("Open", () => this.#selectFile()),
      this.#renderButton("Save as", () => this.#saveCopy(), { disabled: this.#currentFile?.text === null }),
      this.#renderButton("Save", () => this.saveIfModified(), { disabled: !isModified || readOnly, title: "Ctrl+S" }),
    );
  }

  #renderDiskNotice() {
    const diskRevision = this.session.state?.revision;
    if (this.#pendingRequestCount || !this.#currentFile) return;
    const isChangedOnDisk = Boolean(diskRevision) && diskRevision !== this.#currentFile?.revision;
    if (isChangedOnDisk && !this.editor.isModified) this.openFile(this.session.file).catch(() => {});
    if (this.#isUnsaved !== this.#hasBackup) this.#backUpText();
    patchElement(
      getElementById("disk-notice"),
      !diskRevision && this.#isDeleted && createElement("p.notice", {}, "This file has been deleted. Save restores it."),
      isChangedOnDisk
        && this.editor.isModified
        && createElement(
          "p.notice",
          {},
          createElement("span", {}, "This file has changed on disk."),
          this.#renderButton("Load that version", () => this.openFile(this.session.file)),
          this.#renderButton("Replace it with mine", () => this.#saveFile(this.session.file, diskRevision)),
        ),
    );
  }

  render() {
    const { state, overrides } = this.session;
    const error = state?.problem ?? null;
    this.#renderBar();
    this.#renderDiskNotice();
    if (error || !state?.checking) {
      this.editor.showError(error);
      patchElement(
        getElementById("workflow-error"),
        error
          && createElement(
            "button",
            { onclick: () => error.line && this.editor.revealLine(error.line, error.column) },
            error.line > 0 && createElement("b", {}, `Line ${error.line}: `),
            error.message,
          ),
      );
    }
    patchElement(
      getElementById("override-list"),
      overrides.map((override) =>
        createElement(
          "button.chip",
          {
            title: "Remove this override",
            onclick: () => this.session.setOverrides(overrides.filter((other) => other !== override)),
          },
          createElement("span", {}, `--set ${override}`),
          "×",
        ),
      ),
    );
  }
}
