// The modal dialog.
import { getElementById, createElement } from "./dom.js";

const getDialogElement = () => /** @type {HTMLDialogElement} */ (getElementById("dialog"));

/** The dialog may have opened under the second click of a double click. @param {MouseEvent} event */
function preventRepeatedClick(event) {
  if (event.detail > 1) event.preventDefault();
}

/**
 * Shows a form. Resolves to the value of the button that submitted it, or "" if it was dismissed.
 * @param {string} title @param {Child} body @param {string} [confirmLabel] label of the submit button
 * @returns {Promise<string>}
 */
export function showDialog(title, body, confirmLabel) {
  const dialog = getDialogElement();
  dialog.replaceChildren(
    createElement(
      "form",
      { method: "dialog", onclick: preventRepeatedClick },
      createElement("h2", {}, title),
      body,
      createElement(
        "footer",
        {},
        createElement("button", { type: "button", onclick: () => dialog.close("") }, "Cancel"),
        confirmLabel && createElement("button.primary", { value: "yes" }, confirmLabel),
      ),
    ),
  );
  dialog.setAttribute("aria-label", title);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
