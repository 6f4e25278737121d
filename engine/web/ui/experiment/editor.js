// CodeMirror, set up for workflows.
import { createElement } from "../common/dom.js";

const BYTE_ORDER_MARK = "\ufeff";

/** Highlights placeholders, which the YAML mode treats as plain text. */
const placeholderOverlay = {
  /** @param {CodeMirror.StringStream} stream */
  token(stream) {
    if (stream.match(/^(\$\{|\{\{)/)) return null;
    if (stream.match(/^\{[A-Za-z_][\w.:-]*\}/)) return "placeholder";
    stream.next();
    stream.eatWhile(/[^{$]/);
    return null;
  },
};

export class Editor {
  /** The file's byte order mark and line ending, which are preserved on save. */
  #byteOrderMark = "";
  #newline = "\n";
  #savedText = "";
  #markedErrorKey = "";
  #clearErrorMarks = () => {};

  /** @param {HTMLElement} parent @param {() => void} onChange */
  constructor(parent, onChange) {
    this.codeMirror = CodeMirror(parent, {
      mode: "yaml",
      lineNumbers: true,
      lineWrapping: true,
      indentUnit: 2,
      tabSize: 2,
      matchBrackets: true,
      styleActiveLine: true,
      gutters: ["error-gutter", "CodeMirror-linenumbers"],
      screenReaderLabel: "Workflow file. Press Escape to leave the editor.",
      extraKeys: {
        Tab: (codeMirror) => codeMirror.execCommand(codeMirror.somethingSelected() ? "indentMore" : "insertSoftTab"),
        "Shift-Tab": "indentLess",
        "Ctrl-/": "toggleComment",
        "Cmd-/": "toggleComment",
        Esc: () => document.getElementById("override")?.focus(),
      },
    });
    this.codeMirror.addOverlay(placeholderOverlay);
    this.codeMirror.on("changes", (_, changes) => changes.some(({ origin }) => origin !== "setValue") && onChange());
    this.codeMirror.on("renderLine", (codeMirror, line, element) => {
      const indent = (line.text.search(/[^ ]|$/) + 2) * codeMirror.defaultCharWidth();
      Object.assign(element.style, { textIndent: `-${indent}px`, paddingLeft: `${indent + 4}px` });
    });
    new ResizeObserver(() => {
      this.codeMirror.refresh();
      this.#revealCursor();
    }).observe(parent);
  }

  /** The error bar and the error's message take space from the text while the user types. */
  #revealCursor() {
    if (this.codeMirror.hasFocus()) this.codeMirror.scrollIntoView(null, this.codeMirror.defaultTextHeight());
  }

  /** Replaces the text as an edit would, so that it can be undone. @param {string} text */
  restoreText(text) {
    this.codeMirror.setValue(text.replace(BYTE_ORDER_MARK, ""));
  }

  /** @param {string | null} text null if the file is not valid UTF-8 @param {boolean} isSameFile */
  loadText(text, isSameFile) {
    const [cursor, scroll] = [this.codeMirror.getCursor(), this.codeMirror.getScrollInfo()];
    this.#byteOrderMark = text?.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
    this.#newline = text?.includes("\r\n") ? "\r\n" : "\n";
    this.codeMirror.setOption("readOnly", text === null);
    this.codeMirror.setValue(
      text?.slice(this.#byteOrderMark.length) ?? "# This file is not UTF-8, so it cannot be edited here.",
    );
    this.markSaved(this.text);
    this.showError(null);
    if (!isSameFile) return this.codeMirror.clearHistory();
    this.codeMirror.setCursor(cursor);
    this.codeMirror.scrollTo(scroll.left, scroll.top);
  }

  get text() {
    return this.#byteOrderMark + this.codeMirror.getValue(this.#newline);
  }

  get isModified() {
    return this.text !== this.#savedText;
  }

  /** @param {string} text */
  markSaved(text) {
    this.#savedText = text;
  }

  /** @param {number} line @param {number} column both are 1-based */
  revealLine(line, column = 1) {
    const position = { line: line - 1, ch: column - 1 };
    this.codeMirror.setCursor(position);
    this.codeMirror.scrollIntoView(position, this.codeMirror.getScrollInfo().clientHeight / 3);
    this.codeMirror.focus();
  }

  /** @param {ValidationError | null} error */
  showError(error) {
    if (JSON.stringify(error) === this.#markedErrorKey) return;
    this.#markedErrorKey = JSON.stringify(error);
    this.#clearErrorMarks();
    this.#clearErrorMarks = () => {};
    if (!error?.line) return;
    const line = Math.min(error.line - 1, this.codeMirror.lastLine());
    const characters = [...this.codeMirror.getLine(line)];
    const ch = characters.slice(0, error.column - 1).join("").length;
    const token = /^(\{[^\s{}]*\}|.?[^\s,:\]}]*)/.exec(characters.slice(error.column - 1).join(""))?.[0] ?? "";
    const mark = this.codeMirror.markText({ line, ch }, { line, ch: ch + token.length }, { className: "error-text" });
    const handle = this.codeMirror.addLineClass(line, "background", "error-line");
    const widget = this.codeMirror.addLineWidget(
      line,
      createElement("div.error-message", {}, error.message.split("\n")[0]),
    );
    this.codeMirror.setGutterMarker(
      line,
      "error-gutter",
      createElement("span.error-marker", { title: error.message }, "!"),
    );
    this.#revealCursor();
    this.#clearErrorMarks = () => {
      mark.clear();
      widget.clear();
      this.codeMirror.removeLineClass(handle, "background", "error-line");
      this.codeMirror.clearGutter("error-gutter");
    };
  }
}
