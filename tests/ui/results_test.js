import assert from "node:assert/strict";
import { clickLink, waitForLogText, locateNode, locatePanel, defineBrowserTest } from "./browser_fixture.js";

const SWEEP_WORKFLOW = `params:
  model: [knn, svd]
  fold: [1, 2]
tasks:
  - id: measure
    command: cp {model}{fold}.csv {out.summary}
    outputs: {summary: summary.csv}
`;
const SCORES = Object.fromEntries(Object.entries({ knn1: 0.25, knn2: 0.75, svd1: 0.5, svd2: 0.125 })
  .map(([name, value]) => [`${name}.csv`, `metric,value,users\nndcg,${value},9\n`]));

const readTableRows = (page) =>
  page.locator("tbody tr").allInnerTexts().then((rows) => rows.map((row) => row.split(/\s+/).join(" ").trim()));

defineBrowserTest("metrics across the sweep can be sorted and averaged", { "w.yaml": SWEEP_WORKFLOW, ...SCORES },
  async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await locateNode(page, "measure").and(page.locator('[data-state="ran"]')).waitFor();
  await clickLink(page, "Results");
  await page.getByRole("button", { name: "ndcg" }).click();
  await page.locator("tbody tr:first-child", { hasText: "0.7500" }).waitFor();
  assert.deepEqual((await readTableRows(page)).map((row) => row.replace(" Details", "")),
    ["knn 2 0.7500", "svd 1 0.5000", "knn 1 0.2500", "svd 2 0.1250"]);
  await page.getByRole("group", { name: "Average over" }).getByRole("button", { name: "fold" }).click();
  await page.getByText("2 instances").first().waitFor();
  assert.deepEqual(await readTableRows(page), ["knn 0.5000 ± 0.3536 2 instances", "svd 0.3125 ± 0.2652 2 instances"]);
  await page.getByRole("link", { name: "summary.csv" }).last().click();
  await page.getByRole("columnheader", { name: "users" }).waitFor();
  assert.deepEqual(await readTableRows(page), ["ndcg 0.125 9"]);
});

const REPORT_WORKFLOW = `tasks:
  - {id: ratings, builtin: synthesize, with: {users: 60, items: 40}}
  - {id: split, builtin: folds, inputs: {ratings: ratings.ratings}, with: {fold: 1}}
  - {id: lists, builtin: recommend, inputs: {train: split.train}, with: {model: "{model}"}}
  - {id: measure, builtin: evaluate, inputs: {lists: lists.lists, train: split.train, test: split.test}, with: {metrics: [ndcg@10]}}
  - {id: ci, builtin: ci, inputs: {per_user: measure.per_user}, gather: [model]}
  - {id: report, builtin: report, inputs: {intervals: ci.intervals}}
params: {model: [popular, random]}
`;

defineBrowserTest("the report opens in the page", { "w.yaml": REPORT_WORKFLOW }, async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await clickLink(page, "Report");
  await page.frameLocator("iframe").getByRole("cell", { name: "popular" }).first().waitFor();
});

const MARKUP = "<img src=x onerror=document.title='taken'><script>document.title='taken'</script><b>bold</b>";

defineBrowserTest("markup in logs, names, params and tables stays text", {
  "w.yaml": JSON.stringify({
    params: { text: [MARKUP, "plain"] },
    tasks: [{ id: "<b>task</b>", outputs: { table: "table.csv" },
      command: "echo {text}; echo {text} >&2; printf '%s,value\\n%s,1\\n' {text} {text} > {out.table}" }],
  }),
}, async ({ project, page }) => {
  const assertNoInjectedElements = async () =>
    assert.equal(await page.locator("main :is(img, script), main b:text-is('bold'), main b b").count(), 0);
  project.runXpflow("run", "w.yaml");
  await page.getByRole("link", { name: "<b>task</b>: 2 succeeded with error output" }).click();
  await page.locator(".rows a").first().click();
  await waitForLogText(page, "Output", MARKUP);
  await waitForLogText(page, "Error output", MARKUP);
  await locatePanel(page).locator("dd", { hasText: MARKUP }).waitFor();
  await assertNoInjectedElements();
  await clickLink(page, "table.csv");
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  await assertNoInjectedElements();
  await clickLink(page, "Results");
  await page.getByRole("heading", { name: "Metrics across the sweep" }).waitFor();
  await page.getByRole("cell", { name: MARKUP }).waitFor();
  await assertNoInjectedElements();
  assert.equal(await page.title(), "w · xpflow");
});

/** Writes the names of the resources that it can access into #out. */
const SANDBOX_PROBE_SCRIPT =
  `const probe = async (name, attempt) => { try { await attempt(); return name; } catch { return ""; } };
Promise.all([probe("parent", () => { if (parent === self) throw 0; return parent.location.href; }),
  probe("storage", () => localStorage.length), probe("server", () => fetch("/assets/icon.svg"))]).then((reached) =>
    (document.getElementById("out").textContent = "reached: " + (reached.filter(Boolean).join() || "nothing")));`;

defineBrowserTest("a task's HTML and SVG are sandboxed from the web UI's origin", {
  "w.yaml": "tasks:\n  - {id: make, command: 'cp a.html {out.page}; cp a.svg {out.plot}', outputs: {page: a.html, plot: a.svg}}\n",
  "a.html": `<p id="out"></p><script>${SANDBOX_PROBE_SCRIPT}</script>`,
  "a.svg": `<svg xmlns="http://www.w3.org/2000/svg"><text id="out" y="20"/><script><![CDATA[${SANDBOX_PROBE_SCRIPT}]]></script></svg>`,
}, async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await clickLink(page, "Report");
  const readProbeResult = (frame) => frame.locator("#out", { hasText: "reached" }).textContent();
  assert.equal(await readProbeResult(page.frameLocator("iframe")), "reached: nothing");
  const frameUrl = await page.locator("iframe").evaluate((frame) => frame.src);
  assert.ok(!frameUrl.includes(new URL(page.url()).searchParams.get("token")));
  for (const url of [frameUrl, frameUrl.replace("a.html", "a.svg")]) {
    await page.goto(url);
    assert.equal(await readProbeResult(page), "reached: nothing");
  }
});
