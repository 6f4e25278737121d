// Components shared by the panels.
import { createElement, ignoreRepeatedClicks, renderDefinitionList } from "../common/dom.js";
import { capitalize, formatCount } from "../common/format.js";
import { buildRouteUrl, buildInstanceUrl } from "../common/router.js";
import { renderIcon, renderStateIcon } from "../common/states.js";

/** @typedef {import("./panel.js").Panel["context"]} Context */

/** @param {Child[]} title */
export function renderPanelHeading(...title) {
  return createElement(
    "header",
    {},
    createElement("h2", {}, title),
    createElement(
      "a.button.borderless.square",
      { href: buildRouteUrl({}), "aria-label": "Close", title: "Close" },
      renderIcon("M4 4l8 8M12 4l-8 8"),
    ),
  );
}

/** @param {Context} context @param {Task} task @param {string} [target] */
export function renderTaskButtons({ commands, revealLine }, task, target = task.id) {
  return [
    createElement(
      "button",
      { onclick: ignoreRepeatedClicks(() => commands.startRun([target])), title: "Run this and its dependencies" },
      "Run up to here",
    ),
    createElement("button", { onclick: () => revealLine(task.line) }, "Edit"),
  ];
}

/** @param {Task} task @returns {[string, string][]} a short name and a description for each of its features */
export function listTaskFeatures({ included_from: file, environment, checkpoint, grows, reasons }) {
  const resumeSuffix = reasons.resumable ? `; ${formatCount(reasons.resumable)} will resume` : "";
  const features = [
    ["included", file && `from ${file}`],
    ["environment", environment],
    ["checkpoint", checkpoint && `kept between attempts${resumeSuffix}`],
    ["grows", grows && "its instances are created during a run"],
    ["remote", reasons.remote > 0 && `${formatCount(reasons.remote)} from the remote cache`],
  ];
  return /** @type {[string, string][]} */ (features.filter(([, description]) => description));
}

/** @param {Task} task */
export function renderTaskFeatures(task) {
  const features = listTaskFeatures(task);
  return createElement("div", {}, renderDefinitionList(features.map(([name, text]) => [capitalize(name), text])));
}

/** @param {InstanceSummary} summary */
export function renderInstanceLink(summary) {
  return createElement(
    "a.entry",
    { href: buildInstanceUrl(summary), title: summary.instance },
    renderStateIcon(summary.state),
    createElement("span.path", {}, summary.instance),
  );
}

/** @param {InstanceList | null} list @param {(summary: InstanceSummary) => Child} renderItem */
export function renderInstanceList(list, renderItem) {
  const omittedCount = list ? list.total - list.instances.length : 0;
  return [
    list?.instances.map(renderItem),
    omittedCount > 0 && createElement("p.muted", {}, `and ${formatCount(omittedCount)} more`),
  ];
}
