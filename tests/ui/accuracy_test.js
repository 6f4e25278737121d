// What the web UI shows must be true.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import {
  clickButton, clickLink, defineBrowserTest, locateNode, locatePanel, openInstance, replaceEditorText, waitForLogText,
  waitForNodeCounts, waitForStatusText,
} from "./browser_fixture.js";

const FILES = {
  "w.yaml": `params: {lr: [1, 2]}
tasks:
  - {id: fit, command: "sh fit.sh {lr} > {out.m}", outputs: {m: metrics.json}}
  - {id: other, command: "sh other.sh > {out.o}", outputs: {o: o.txt}}
`,
  "fit.sh": "echo '{\"loss\": 0.00123'$1'}'\n",
  "other.sh": "echo other\n",
};

const readComparison = (page) => page.locator(".comparison").innerText();

defineBrowserTest("the history has only real changes, with the older run on the left", FILES, async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  project.runXpflow("run", "w.yaml", "--retry", "fit/lr=1");
  project.runXpflow("run", "w.yaml", "--set", "lr=1,3");
  await waitForStatusText(page, "Run 3 done");
  await clickLink(page, "History");
  await page.getByRole("cell", { name: "fit/lr=3/metrics.json" }).waitFor();
  assert.doesNotMatch(await readComparison(page), /other|fit\.sh/);
  await page.locator("#run-list").getByRole("link", { name: /Run 2/ }).click();
  await page.getByText("The two runs have the same").waitFor();

  await page.locator("#run-list").getByRole("link", { name: /Run 1/ }).click();
  await page.getByRole("heading", { name: "Run 1" }).waitFor();
  await page.getByLabel("Changes up to").selectOption("3");
  await page.getByRole("columnheader", { name: "run 3" }).waitFor();
  await page.reload();
  await page.getByRole("columnheader", { name: "run 3" }).waitFor();
  assert.match(await readComparison(page), /lr\s+1, 2 → 1, 3[^]*run 1\s+run 3/);
});

defineBrowserTest("a change of a metric is not hidden by rounding", FILES, async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  project.writeFile("fit.sh", FILES["fit.sh"].replace("123", "124"));
  project.runXpflow("run", "w.yaml");
  await clickLink(page, "History");
  await page.getByRole("row", { name: "fit/lr=1/metrics.json loss 0.001231 0.001241" }).waitFor();
});

defineBrowserTest("a failed rerun is shown with its own log", {
  "w.yaml": "tasks: [{id: flaky, command: 'read line < $BARRIERS/1; echo $line; $line > {out.o}', outputs: {o: o.txt}}]\n",
}, async ({ project, page }) => {
  for (const line of ["true", "false", "true"]) project.releaseBarrier(1, line);
  project.runXpflow("run", "w.yaml");
  await locateNode(page, "flaky").click();
  await clickButton(page, "Run again");
  await waitForStatusText(page, "1 rerun failed");
  await waitForNodeCounts(page, "flaky", "1 failed");
  await waitForLogText(page, "Output", "false");
  await clickButton(page, "Retry");
  await waitForStatusText(page, "Run 3 done");
  await waitForNodeCounts(page, "flaky", "1 succeeded");
});

defineBrowserTest("overrides, Keep going and a failed instance survive a reload", {
  "w.yaml": "params: {data: absent.txt, i: [1, 2]}\ntasks: [{id: t, command: 'grep {i} {in.d}', inputs: {d: '{data}'}}]\n",
  "present.txt": "3\n",
}, async ({ project, page, openNewPage }) => {
  await waitForStatusText(page, "cannot run with these values");
  await waitForNodeCounts(page, "t", "2 not checked");
  await page.close();
  project.runXpflow("run", "w.yaml", "--set", "data=present.txt", "--set", "i=3");
  const tab = await openNewPage();
  await waitForNodeCounts(tab, "t", "1 succeeded");

  await tab.getByLabel("Override a param").fill("i = 3, 4");
  await tab.keyboard.press("Enter");
  await tab.getByRole("button", { name: "--set i=3,4" }).waitFor();
  await tab.getByLabel("Keep going").check();
  await clickButton(tab, "Run");
  await waitForStatusText(tab, "Run 2 failed");
  await openInstance(tab, "t", "i=4");
  await tab.reload();
  await locatePanel(tab).getByRole("button", { name: "Retry" }).waitFor();
  assert.ok(await tab.getByLabel("Keep going").isChecked());
});

defineBrowserTest("states follow the project while the editor has an error", FILES, async ({ project, page }) => {
  await waitForNodeCounts(page, "fit", "2 would run");
  await replaceEditorText(page, "{lr} >", "{rl} >");
  await waitForStatusText(page, "The workflow has an error");
  project.runXpflow("run", "w.yaml");
  await waitForNodeCounts(page, "fit", "2 succeeded");
  await openInstance(page, "fit", "lr=2");
  await locatePanel(page).getByText("sh fit.sh 2").waitFor();
});

defineBrowserTest("the messages of another workflow are not shown",
  { "w.yaml": "tasks: [{id: bad, command: 'exit 7'}]\n", "calm.yaml": "tasks: [{id: calm, command: 'true'}]\n" },
  async ({ page }) => {
    await clickButton(page, "Run");
    await locatePanel(page).getByText("Messages from").waitFor();
    await clickButton(page, "Open");
    await clickButton(page, "calm.yaml");
    await locatePanel(page).getByRole("heading", { name: "calm" }).waitFor();
    assert.equal(await locatePanel(page).getByText("Messages from").count(), 0);
  });

defineBrowserTest("the files of other values are marked, and a table keeps every cell", {
  "w.yaml": "params: {name: a}\ntasks: [{id: t, command: 'cp {name}.csv {out.o}', outputs: {o: o.csv}}]\n",
  "a.csv": "x\n1\n",
  "b.csv": "Results\nmodel;loss\nknn;0,5;note\n",
}, async ({ project, page }) => {
  await waitForStatusText(page, "Not run yet");
  project.runXpflow("run", "w.yaml");
  project.runXpflow("run", "w.yaml", "--set", "name=b");
  await clickLink(page, "Results");
  await page.getByRole("row", { name: "knn 0,5 note" }).waitFor();
  await clickLink(page, "Experiment");
  await page.getByRole("button", { name: "--set name=b" }).click();
  await waitForStatusText(page, "Run restores 1 result");
  await clickLink(page, "Results");
  await page.getByText("are from other code, inputs or values").waitFor();
});

defineBrowserTest("growth, includes, checkpoints, environments and remote hits are visible", {
  "w.yaml": `remote_cache: ../remote
params: {shard: {from: list.names}}
tasks:
  - {id: list, command: "seq 3 > {out.names}", outputs: {names: names.txt}}
  - {id: train, command: "echo {shard} > {out.o}", outputs: {o: o.txt}, checkpoint: true}
  - {id: study, workflow: lib.yaml}
`,
  "lib.yaml": "\n".repeat(20) + "tasks: [{id: inner, command: 'echo > {out.o}', outputs: {o: o.txt}}]\n",
  "environment.yml": "dependencies: [python]\n",
}, async ({ project, page }) => {
  const waitForFeature = (task, name) => locateNode(page, task).getByText(name, { exact: true }).waitFor();
  await waitForFeature("train", "checkpoint");
  await waitForFeature("train", "grows");
  await locateNode(page, "study:inner").click();
  await locatePanel(page).getByText("from lib.yaml").waitFor();
  await clickButton(page, "Edit");
  assert.equal(await page.locator(".CodeMirror").evaluate((element) => element.CodeMirror.getCursor().line), 5);
  project.runXpflow("run", "w.yaml", "--push");
  await waitForNodeCounts(page, "train", "3 succeeded");
  for (const directory of [".xpflow", "results"]) fs.rmSync(path.join(project.directory, directory), { recursive: true });
  project.runXpflow("run", "w.yaml");
  await waitForFeature("study:inner", "remote");
  await locatePanel(page).getByText("taken from the remote cache").waitFor();
  await replaceEditorText(page, "checkpoint: true", "environment: {conda: environment.yml}");
  await waitForFeature("train", "conda");
});
