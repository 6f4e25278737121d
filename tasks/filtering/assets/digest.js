// Stores ratings and reading times in the browser, and saves them as a file for the next run to read.

/** @typedef {{rating?: number, seconds?: number, time?: number, saved?: boolean}} Feedback */
/** @typedef {Record<string, Feedback>} ItemFeedback */

const NEUTRAL_RATING = 3;
// A longer absence is probably not reading time, and is ignored.
const MAX_READ_SECONDS = 1800;

const fileName = document.body.dataset.file ?? "";
const bar = /** @type {HTMLElement} */ (document.getElementById("bar"));
const statusText = /** @type {HTMLElement} */ (document.getElementById("status"));
const saveButton = /** @type {HTMLElement} */ (document.getElementById("save"));

/** @type {ItemFeedback} */
let itemFeedback = {};
/** @type {{item: string, startTime: number} | undefined} */
let reading;

// In the web UI's sandbox there is no localStorage, so the enclosing page stores the feedback.
const isFramed = window.parent !== window;

/** @param {string | null} storedText */
function mergeFeedback(storedText) {
  itemFeedback = { ...itemFeedback, ...JSON.parse(storedText ?? "{}") };
}

// If no storage is available, feedback persists only until the page is closed.
function loadFeedback() {
  try {
    if (!isFramed) mergeFeedback(localStorage.getItem(fileName));
  } catch (error) {
    console.warn(error);
  }
}

function storeFeedback() {
  const value = JSON.stringify(itemFeedback);
  try {
    if (isFramed) window.parent.postMessage({ xpflow: "store", key: fileName, value }, "*");
    else localStorage.setItem(fileName, value);
  } catch (error) {
    console.warn(error);
  }
}

function countUnsaved() {
  return Object.values(itemFeedback).filter((feedback) => !feedback.saved).length;
}

function renderFeedback() {
  for (const article of document.querySelectorAll("article")) {
    for (const button of article.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", String(itemFeedback[article.id]?.rating === Number(button.value)));
    }
  }
  const unsaved = countUnsaved();
  statusText.textContent = unsaved
    ? `Feedback on ${unsaved} item${unsaved === 1 ? "" : "s"} is not saved yet.`
    : Object.keys(itemFeedback).length
      ? "Saved. The next digest will have learned from it."
      : "";
  saveButton.textContent = unsaved ? "Save" : "Save again";
  bar.hidden = Object.keys(itemFeedback).length === 0;
}

/**
 * @param {string} item
 * @param {(feedback: Feedback) => Feedback} change
 */
function updateFeedback(item, change) {
  loadFeedback();
  const feedback = itemFeedback[item] ?? {};
  itemFeedback[item] = { ...feedback, ...change(feedback), saved: false };
  storeFeedback();
  renderFeedback();
}

// Each file contains all feedback, so the next file replaces a lost one.
function downloadFeedback() {
  loadFeedback();
  const rows = Object.entries(itemFeedback).map(([item, { rating, seconds, time }]) => [item, rating, seconds, time]);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([["item,rating,seconds,time", ...rows, ""].join("\n")], { type: "text/csv" }));
  link.download = `${fileName}-${Date.now()}.csv`;
  link.click();
  for (const feedback of Object.values(itemFeedback)) feedback.saved = true;
  storeFeedback();
  renderFeedback();
}

function finishReading() {
  if (!reading) return;
  const seconds = Math.round((Date.now() - reading.startTime) / 1000);
  if (seconds > 0 && seconds <= MAX_READ_SECONDS) {
    updateFeedback(reading.item, (feedback) => ({ seconds: (feedback.seconds ?? 0) + seconds }));
  }
  reading = undefined;
}

for (const article of document.querySelectorAll("article")) {
  for (const button of article.querySelectorAll("button")) {
    const rating = Number(button.value);
    button.addEventListener("click", () =>
      updateFeedback(article.id, (feedback) => ({
        rating: feedback.rating === rating ? NEUTRAL_RATING : rating,
        time: Math.max(Date.now(), (feedback.time ?? 0) + 1),
      })),
    );
  }
  // A link opened in the background is not being read.
  article.querySelector("a")?.addEventListener("click", (event) => {
    if (!event.ctrlKey && !event.metaKey) reading = { item: article.id, startTime: Date.now() };
  });
}

// A browser does not follow a file: link from a page that came over HTTP.
for (const link of location.protocol === "file:" ? [] : document.querySelectorAll("a[href^='file:']")) {
  const path = document.createElement("code");
  path.textContent = new URL(/** @type {HTMLAnchorElement} */ (link).href).pathname;
  try {
    path.textContent = decodeURIComponent(path.textContent);
  } catch (error) {
    console.warn(error);
  }
  link.closest("article")?.querySelector(".source")?.replaceChildren(path);
  link.replaceWith(...(link.closest("article") ? link.childNodes : []));
}

window.addEventListener("message", ({ source, data }) => {
  if (source !== window.parent || data?.xpflow !== "value") return;
  mergeFeedback(data.value);
  renderFeedback();
});
if (isFramed) window.parent.postMessage({ xpflow: "load", key: fileName }, "*");
saveButton.addEventListener("click", downloadFeedback);
window.addEventListener("focus", finishReading);
window.addEventListener("beforeunload", (event) => {
  if (countUnsaved() && !isFramed) event.preventDefault();
});
loadFeedback();
renderFeedback();
