// The lineage of a result, as reported by `xpflow why`.
import { renderDefinitionList, createElement } from "../common/dom.js";
import { formatGitStatus, formatCount } from "../common/format.js";
import { buildInstanceUrl } from "../common/router.js";

const MAX_LIST_ITEMS = 40;

/** @template T @param {T[]} items @param {(item: T) => Child} renderItem */
function renderTruncatedList(items, renderItem) {
  return (
    items.length > 0
    && createElement(
      "ul",
      {},
      items.slice(0, MAX_LIST_ITEMS).map((item) => createElement("li", {}, renderItem(item))),
      items.length > MAX_LIST_ITEMS
        && createElement("li.muted", {}, `and ${formatCount(items.length - MAX_LIST_ITEMS)} more`),
    )
  );
}

/** @param {Lineage} lineage */
export function renderLineage(lineage) {
  return renderDefinitionList([
    ["Commit", formatGitStatus(lineage) ?? "none"],
    [
      "Made from",
      renderTruncatedList(lineage.results.slice(1), ({ task, path, run, accepted }) => [
        createElement("a", { href: buildInstanceUrl({ task, instance: path }) }, path),
        createElement("span.muted", {}, ` run ${run}${accepted ? ", accepted" : ""}`),
      ]),
    ],
    [
      "Sources",
      renderTruncatedList(lineage.sources, ({ path, digest, now }) => [
        path,
        createElement(
          "span.muted",
          { title: digest },
          ` ${digest.slice(0, 8)}${now === "same" ? "" : `, since ${now}`}`,
        ),
      ]),
    ],
    [
      "Packages",
      renderTruncatedList(lineage.packages, ({ name, version, now }) => [
        `${name} ${version}`,
        now && createElement("span.muted", {}, ` → ${now} since`),
      ]),
    ],
    ["Programs", renderTruncatedList(lineage.programs, ({ path }) => path)],
  ]);
}
