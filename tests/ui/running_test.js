import assert from "node:assert/strict";
import {
  clickLink, waitForLogText, locateNode, waitForNodeCounts, openInstance, locatePanel, clickButton, defineBrowserTest,
  waitForStatusText,
} from "./browser_fixture.js";
import { buildBarrierCommand, waitUntil } from "./support.js";

const BLOCKING_WORKFLOW = `params:
  size: [1, 2]
tasks:
  - id: prepare
    command: echo ready > {out.data}; echo deprecated >&2
    outputs: {data: data.txt}
  - id: train
    command: echo epoch 1; ${buildBarrierCommand("{size}")}; echo epoch 2; cat {in.data} > {out.model}
    inputs: {data: prepare.data}
    outputs: {model: model.txt}
  - id: total
    command: cat {in.models} > {out.all}
    inputs: {models: train.model}
    outputs: {all: all.txt}
    gather: [size]
`;

/** An instance of `fit` fails until the file of its name exists. */
const FAILING_WORKFLOW = `params:
  name: [a, b]
tasks:
  - id: fit
    command: echo partial > {out.model}; cat {name}.txt
    outputs: {model: model.txt}
  - id: use
    command: cat {in.model} > {out.copy}; echo {name}
    inputs: {model: fit.model}
    outputs: {copy: copy.txt}
`;

defineBrowserTest("a run's states and output update while it is active", { "w.yaml": BLOCKING_WORKFLOW },
  async ({ project, page }) => {
  await waitForNodeCounts(page, "train", "2 would run");
  await clickButton(page, "Run");
  await waitForNodeCounts(page, "prepare", "1 succeeded with error output");
  await waitForNodeCounts(page, "train", "2 running");
  await waitForNodeCounts(page, "total", "1 waiting");
  await waitForStatusText(page, "1 of 4");
  await locatePanel(page).getByText("1 succeeded", { exact: true }).waitFor();

  await openInstance(page, "train", "size=1");
  await waitForLogText(page, "Output", "epoch 1");
  project.releaseBarrier(1);
  await waitForLogText(page, "Output", "epoch 1 epoch 2");
  await waitForNodeCounts(page, "train", "1 succeeded, 1 running");
  project.releaseBarrier(2);
  await waitForStatusText(page, "Run 1 done");
  await waitForStatusText(page, "Everything is up to date");

  await locateNode(page, "prepare").click();
  await waitForLogText(page, "Error output", "deprecated");
  assert.match(await locatePanel(page).innerText(),
    /succeeded with error output[^]*echo ready[^]*Exit code\s+0\s+Time[^]*Memory\s+[\d.]+ [KM]B/);
  await locateNode(page, "total").click();
  await locatePanel(page).getByRole("heading", { name: "total" }).waitFor();
  await locatePanel(page).getByText("Lineage").click();
  await locatePanel(page).locator("details").getByRole("link", { name: "prepare" }).waitFor();
});

defineBrowserTest("a run outlives its tab and its server", { "w.yaml": BLOCKING_WORKFLOW },
  async ({ project, page, openNewPage }) => {
  await clickButton(page, "Run");
  await waitForNodeCounts(page, "train", "2 running");
  await page.close();
  project.releaseBarrier(1);
  const reopened = await openNewPage();
  await waitForNodeCounts(reopened, "train", "1 succeeded, 1 running");
  await waitForNodeCounts(reopened, "prepare", "1 succeeded with error output");

  project.server.kill("SIGKILL");
  await reopened.getByRole("alert").getByText("The server is not responding").waitFor();
  project.releaseBarrier(2);
  await waitUntil(() => project.hasFile("results/w/total/all.txt"));
});

defineBrowserTest("a run from the terminal is shown with its own overrides, and can be cancelled",
  { "w.yaml": BLOCKING_WORKFLOW },
  async ({ project, page }) => {
    const run = project.spawnXpflow("run", "w.yaml", "-j", "2", "--set", "size=5,6,7");
    await waitForNodeCounts(page, "train", "2 running, 1 waiting");
    await clickButton(page, "Cancel");
    assert.equal(await run.exitStatus, 130);
    await waitForStatusText(page, "Run 1 interrupted");
    await waitForNodeCounts(page, "train", "3 would run");
  });

defineBrowserTest("running up to a task does not run its dependants", { "w.yaml": BLOCKING_WORKFLOW },
  async ({ project, page }) => {
  await locateNode(page, "prepare").click();
  await clickButton(page, "Run up to here");
  await waitForStatusText(page, "Run 1 done");
  await waitForNodeCounts(page, "train", "2 would run");
  assert.ok(project.hasFile("results/w/prepare/data.txt") && !project.hasFile("results/w/train"));
});

defineBrowserTest("a retry continues from that instance, and an accepted one counts as succeeded",
  { "w.yaml": FAILING_WORKFLOW },
  async ({ project, page }) => {
    await page.getByLabel("Keep going").check();
    await clickButton(page, "Run");
    await waitForStatusText(page, "Run 1 failed");
    await waitForNodeCounts(page, "fit", "2 failed");
    await openInstance(page, "fit", "name=a");
    await waitForLogText(page, "Error output", "a.txt: No such file");
    assert.match(await locatePanel(page).innerText(), /Exit code\s+1/);

    project.writeFile("a.txt", "fixed");
    await clickButton(page, "Retry");
    await waitForLogText(page, "Output", "fixed");
    await waitForStatusText(page, "Run 2 done");
    await waitForNodeCounts(page, "fit", "1 succeeded, 1 failed");
    await waitForNodeCounts(page, "use", "1 succeeded, 1 would run");

    await openInstance(page, "fit", "name=b");
    await clickButton(page, "Accept");
    await waitForStatusText(page, "Everything is up to date");
    await waitForNodeCounts(page, "fit", "1 up to date, 1 accepted");
    assert.equal(project.readFile("results/w/use/name=b/copy.txt"), "partial\n");
  });

defineBrowserTest("a retry during a run is queued",
  { "w.yaml": `${FAILING_WORKFLOW}  - id: slow\n    command: ${buildBarrierCommand(1)}; echo > {out.done}\n    outputs: {done: done.txt}\n`, "b.txt": "" },
  async ({ project, page }) => {
    await page.getByLabel("Keep going").check();
    await clickButton(page, "Run");
    await waitForNodeCounts(page, "fit", "1 succeeded, 1 failed");
    await waitForNodeCounts(page, "slow", "1 running");
    project.writeFile("a.txt", "fixed");
    await openInstance(page, "fit", "name=a");
    await clickButton(page, "Retry");
    await locatePanel(page).getByText("Queued: Retry fit/name=a, when this run ends").waitFor();
    project.releaseBarrier(1);
    await waitForStatusText(page, "Run 2 done");
    await waitForStatusText(page, "Everything is up to date");
  });

defineBrowserTest("a missing executable is reported as 'could not run'",
  { "w.yaml": "tasks:\n  - {id: typo, command: no-such-program}\n" },
  async ({ page }) => {
    await clickButton(page, "Run");
    await waitForNodeCounts(page, "typo", "1 could not run");
  });

defineBrowserTest("a rejected accept command shows its error",
  { "w.yaml": "tasks:\n  - {id: never, command: 'exit 3', cache: false}\n" }, async ({ page }) => {
    await clickButton(page, "Run");
    await waitForNodeCounts(page, "never", "1 failed");
    await locateNode(page, "never").click();
    await clickButton(page, "Accept");
    await page.getByRole("alert").getByText("never cannot be accepted").waitFor();
  });

defineBrowserTest("the history has a timeline, and the changes between two runs",
  { "w.yaml": FAILING_WORKFLOW, "a.txt": "", "b.txt": "", "c.txt": "" },
  async ({ project, page }) => {
    await waitForStatusText(page, "Not run yet");
    project.runXpflow("run", "w.yaml", "-j", "1");
    project.writeFile("w.yaml", FAILING_WORKFLOW.replace("echo partial", "echo whole"));
    project.runXpflow("run", "w.yaml", "-j", "1", "--set", "name=a,c");
    await clickLink(page, "History");
    await page.getByRole("heading", { name: "Run 2" }).waitFor();
    await page.locator(".patch ins", { hasText: "echo whole" }).waitFor();
    assert.match(await page.locator(".comparison").innerText(), /name\s+a, b → a, c/);
    await page.locator(".lane").getByTitle(/^fit\/name=c: ran/).click();
    await locatePanel(page).getByText("cat c.txt").waitFor();
  });

defineBrowserTest("100,000 instances can be scrolled and filtered, with only a few in the page",
  { "w.yaml": "params: {a: {range: [1, 1000]}, b: {range: [1, 100]}}\ntasks:\n  - {id: many, command: 'echo {a} {b}'}\n" },
  async ({ page }) => {
    await waitForNodeCounts(page, "many", "100,000 would run");
    await locateNode(page, "many").click();
    await locatePanel(page).getByText("100,000 instances").waitFor();
    await page.locator(".rows").evaluate((rows) => (rows.scrollTop = rows.scrollHeight));
    await locatePanel(page).getByTitle("many/a=1000,b=100", { exact: true }).waitFor();
    assert.ok(await page.locator(".rows a").count() < 200);
    await page.getByLabel("Filter").fill("a=7 b=10");
    await locatePanel(page).getByText("1 instance", { exact: true }).waitFor();
    await locatePanel(page).getByTitle("many/a=7,b=10", { exact: true }).click();
    await locatePanel(page).getByText("echo 7 10").waitFor();
  });
