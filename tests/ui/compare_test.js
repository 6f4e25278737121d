import assert from "node:assert/strict";
import fs from "node:fs";
import { clickButton, clickLink, defineBrowserTest, waitForStatusText } from "./browser_fixture.js";
import { buildBarrierCommand, waitUntil } from "./support.js";

const SWEEP_WORKFLOW = `params:
  model: [knn, svd, mlp]
  fold: [1, 2]
  seed: 7
tasks:
  - {id: measure, command: "cp {model}{fold}.json {out.m} # {seed}", env: {SEED: "{seed}"}, outputs: {m: metrics.json}}
`;
const LOSSES = { knn1: "0.00123", knn2: "0.00123", svd1: "0.00124", svd2: "0.00124", mlp1: "0.0001", mlp2: "NaN" };
const SWEEP_FILES = {
  "w.yaml": SWEEP_WORKFLOW,
  ...Object.fromEntries(Object.entries(LOSSES).map(([name, loss]) => [`${name}.json`, `{"val loss": ${loss}, "users": 9}`])),
};

const readRows = (page) => page.locator("tbody tr:visible").allInnerTexts()
  .then((rows) => rows.map((row) => row.replace(/Details|Curves/g, "").split(/\s+/).join(" ").trim()));

async function waitForRows(page, expected) {
  await waitUntil(async () => JSON.stringify(await readRows(page)) === JSON.stringify(expected))
    .catch(async () => assert.deepEqual(await readRows(page), expected));
}

/** The label and the points of each data set of the chart. */
const readChart = (page) => page.evaluate(() => {
  const canvas = document.querySelector("#compare-chart:not([hidden]) canvas");
  return (canvas && window.Chart.getChart(canvas)?.data.datasets.map(({ label, data }) =>
    [label ?? "", data.map((point) => (typeof point === "object" && point ? [point.x, point.y] : point))])) ?? null;
});

async function waitForChart(page, expected) {
  await waitUntil(async () => JSON.stringify(await readChart(page)) === JSON.stringify(expected))
    .catch(async () => assert.deepEqual(await readChart(page), expected));
}

async function openComparison(project, page, ...options) {
  project.runXpflow("run", "w.yaml", ...options);
  await waitForStatusText(page, "Everything is up to date");
  await clickLink(page, "Compare");
}

const averageOver = (page, param) =>
  page.getByRole("group", { name: "Average over" }).getByRole("button", { name: param }).click();

defineBrowserTest("an incomplete mean is marked and never first, and close values differ", SWEEP_FILES,
  async ({ project, page }) => {
  await openComparison(project, page);
  await averageOver(page, "fold");
  await clickButton(page, "val loss");
  await page.locator('th[aria-sort="descending"] button').click();
  const expected = ["knn 0.001230 ± 0.000000 2 instances", "svd 0.001240 ± 0.000000 2 instances",
    "mlp (0.000100) 1 of 2 2 instancesincomplete"];
  await waitForRows(page, expected);
  await page.reload();
  await waitForRows(page, expected);
});

defineBrowserTest("rows of an older script are marked, and so is their mean", SWEEP_FILES, async ({ project, page }) => {
  await openComparison(project, page);
  project.writeFile("knn1.json", '{"val loss": 1, "users": 9}');
  await page.getByLabel("Filter the rows").fill("model=knn");
  await waitForRows(page, ["1 (0.001230) outdated", "2 0.001230"]);
  await averageOver(page, "fold");
  await waitForRows(page, ["(0.001230) 1 of 2 2 instancesincomplete"]);
});

defineBrowserTest("the table filters, shows constant columns on request, and exports", SWEEP_FILES,
  async ({ project, page }) => {
  await openComparison(project, page);
  await page.getByLabel("Filter the rows").pressSequentially('"val loss>0.001235" fold = 2');
  await waitForRows(page, ["0.001240"]);
  await clickButton(page, "Only columns that vary");
  await waitForRows(page, ["svd 2 7 0.001240 9"]);
  for (const [label, pattern] of [["CSV", /^model,fold,seed,val loss,users\nsvd,2,7,0.00124,9\n$/], ["LaTeX", /svd & 2 & 7 & /]]) {
    const [download] = await Promise.all([page.waitForEvent("download"), clickButton(page, `Export ${label}`)]);
    assert.match(fs.readFileSync(await download.path(), "utf8"), pattern);
  }
  await page.getByLabel("Filter the rows").fill("modle=knn");
  await page.getByText("did you mean 'model'").waitFor();
});

const SCALED_WORKFLOW = `params: {n: [1, 2], scale: 1}
tasks:
  - {id: t, command: 'echo "{{\\"size\\": $(( {n} * {scale} ))}}" > {out.m}', outputs: {m: m.json}}
`;

defineBrowserTest("results are those of the values on screen, and runs can be compared", { "w.yaml": SCALED_WORKFLOW },
  async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await waitForStatusText(page, "Everything is up to date");
  project.writeFile("w.yaml", SCALED_WORKFLOW.replace("scale: 1", "scale: 10"));
  project.runXpflow("run", "w.yaml");
  await clickLink(page, "Results");
  await waitForRows(page, ["1 10", "2 20"]);
  project.writeFile("w.yaml", SCALED_WORKFLOW);
  await waitForRows(page, ["1 1", "2 2"]);
  await clickLink(page, "Compare");
  for (const run of ["1", "2"]) await page.getByRole("group", { name: "Runs" }).getByRole("button", { name: run }).click();
  await waitForRows(page, ["1 1 1 1", "1 2 1 2", "2 1 10 10", "2 2 10 20"]);
});

defineBrowserTest("scatter and parallel plots leave out values that cannot be compared", SWEEP_FILES,
  async ({ project, page }) => {
  await openComparison(project, page);
  await waitForChart(page, [["model = knn", [[1, 0.00123], [2, 0.00123]]], ["model = mlp", [[1, 0.0001]]],
    ["model = svd", [[1, 0.00124], [2, 0.00124]]]]);
  await page.getByText("5 of 6 rows are plotted").waitFor();
  await averageOver(page, "fold");
  await clickButton(page, "Parallel coordinates");
  await waitForChart(page, [["", [0, 0]], ["", [1, 1]]]);
});

const TRAINING_WORKFLOW = `params: {rate: [1, 2]}
tasks:
  - id: train
    command: |
      printf '%s\\n' '{"epoch": 1, "loss": 9}' '{"epoch": 2, "loss": {rate}}' > {out.log}
      printf '{"epoch": 3, "lo' >> {out.log}
      [ {rate} = 2 ] || ${buildBarrierCommand(1)}
      echo 'ss": 0.5}' >> {out.log}
      echo "{{\\"best epoch\\": 3, \\"history\\": [$(seq -s, 150)]}}" > {out.summary}
    outputs: {log: log.jsonl, summary: summary.json}
`;

defineBrowserTest("curves are drawn while a task writes them", { "w.yaml": TRAINING_WORKFLOW }, async ({ project, page }) => {
  const run = project.spawnXpflow("run", "w.yaml", "-j", "2");
  await clickLink(page, "Compare");
  await clickButton(page, "Curves");
  const finishedCurve = (rate) => [`rate=${rate}`, [[1, 9], [2, rate], [3, 0.5]]];
  await waitForChart(page, [["rate=1 (running)", [[1, 9], [2, 1]]], finishedCurve(2)]);
  project.releaseBarrier(1);
  assert.equal(await run.exitStatus, 0);
  await waitForChart(page, [finishedCurve(1), finishedCurve(2)]);
  await clickButton(page, "Curves of train/rate=2");
  await waitForChart(page, [finishedCurve(2)]);
  await clickButton(page, "Only columns that vary");
  await page.getByRole("columnheader", { name: "best epoch" }).waitFor();
});

const SEARCH_WORKFLOW = `params:
  hp: {search: {space: {x: "1..4"}, minimize: "fit.m:loss", trials: 4, sampler: grid}}
tasks:
  - {id: fit, command: 'echo "{{\\"loss\\": $(( ({hp.x} - 3) ** 2 ))}}" > {out.m}', outputs: {m: m.json}}
`;

defineBrowserTest("a search shows its progress and its best trial", { "w.yaml": SEARCH_WORKFLOW }, async ({ project, page }) => {
  await openComparison(project, page);
  await page.getByText("4 of 4", { exact: true }).waitFor();
  await page.getByText("loss 0 at x=3").waitFor();
  await waitUntil(() => readChart(page));
  const [[, trials], [, bestValues]] = await readChart(page);
  assert.deepEqual(trials.map(([, loss]) => loss).sort(), [0, 1, 1, 4]);
  assert.equal(bestValues.at(-1)[1], 0);
});
