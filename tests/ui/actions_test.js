// Each action of the web UI does what it says.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import {
  clickButton, clickLink, defineBrowserTest, getEditorText, locateNode, locatePanel, openInstance, replaceEditorText,
  waitForNodeCounts, waitForStatusText,
} from "./browser_fixture.js";
import { waitUntil } from "./support.js";

const listAttempts = (project, run) =>
  JSON.parse(project.runXpflow("runs", String(run), "--json")).attempts.map((attempt) => attempt.path).sort();

defineBrowserTest("a retry and an acceptance stay within the targets and recipe of a terminal run", {
  "w.yaml": `recipes: [{id: small, uses: {n: [1, 2]}}, {id: large, uses: {n: [3]}}]
tasks:
  - {id: fit, command: "echo > {out.o}; cat data.txt", outputs: {o: o.txt}}
  - {id: use, command: "echo {n} > {out.o}; cat more.txt", inputs: {o: fit.o}, outputs: {o: o.txt}}
  - {id: costly, command: "cat {in.o}", inputs: {o: use.o}}
`,
}, async ({ project, page }) => {
  await project.spawnXpflow("run", "w.yaml", "use", "--recipe", "small", "-k").exitStatus;
  await page.reload();
  await page.getByLabel("Keep going").check();
  await locateNode(page, "fit").click();
  project.writeFile("data.txt", "");
  await clickButton(page, "Retry");
  await waitForStatusText(page, "Run 2 failed");
  assert.deepEqual(listAttempts(project, 2), ["fit", "use/n=1", "use/n=2"]);
  await page.reload();
  await openInstance(page, "use", "n=2");
  await clickButton(page, "Accept");
  await waitForStatusText(page, "Run 4 done");
  assert.deepEqual(listAttempts(project, 4), []);
});

defineBrowserTest("a retry with over 100 dependants leaves other failures alone", {
  "w.yaml": `params: {name: [a, b], i: {range: [1, 101]}}
tasks:
  - {id: fit, command: "cp {name}.txt {out.o}", outputs: {o: o.txt}}
  - {id: use, command: "cp {in.o} {out.o}", inputs: {o: fit.o}, outputs: {o: "{i}.txt"}}
`,
}, async ({ project, page }) => {
  await project.spawnXpflow("run", "w.yaml", "-k").exitStatus;
  project.writeFile("a.txt", "");
  await openInstance(page, "fit", "name=a");
  await clickButton(page, "Retry");
  await waitForStatusText(page, "Run 2 done");
  assert.deepEqual(listAttempts(project, 2).filter((name) => name.startsWith("fit")), ["fit/name=a"]);
  await waitForNodeCounts(page, "use", "101 succeeded, 101 would run");
});

defineBrowserTest("a retry after a script fix says what would run, and can accept the other instances", {
  "w.yaml": `params: {i: [1, 2, 3]}
tasks:
  - {id: fit, command: "sh fit.sh {i} > {out.o}", outputs: {o: o.txt}}
  - {id: total, command: "cat {in.o} > {out.o}", inputs: {o: fit.o}, outputs: {o: o.txt}, gather: i}
`,
  "fit.sh": "[ $1 != 2 ] && echo old\n",
}, async ({ project, page }) => {
  await project.spawnXpflow("run", "w.yaml", "-k").exitStatus;
  await openInstance(page, "fit", "i=2");
  await locatePanel(page).getByRole("button", { name: "Retry" }).waitFor();
  project.writeFile("fit.sh", "echo new\n");
  await clickButton(page, "Retry");
  await page.getByRole("dialog").getByText("fit, 2 instances: fit.sh changed").waitFor();
  await clickButton(page, "Accept the outdated results of fit instead");
  await waitForStatusText(page, "Run 3 done");
  assert.equal(project.readFile("results/w/total/o.txt"), "old\nnew\nold\n");
});

const WORKFLOW = "params:\n  seed: [1, 2]\ntasks:\n  - id: draw\n    command: echo {seed}\n";

defineBrowserTest("unsaved text survives a reload, a server restart and a deleted file", { "w.yaml": WORKFLOW },
  async ({ project, page }) => {
    await replaceEditorText(page, "1, 2", "7, 8, 9");
    await page.reload();
    await waitForNodeCounts(page, "draw", "3 would run");

    project.server.kill();
    await project.server.exitStatus;
    const url = await project.startServer("w.yaml", "--listen", new URL(page.url()).host);
    await page.reload();
    await page.getByRole("heading", { name: "This link has expired" }).waitFor();
    await page.goto(url);
    await waitForNodeCounts(page, "draw", "3 would run");

    fs.rmSync(path.join(project.directory, "w.yaml"));
    await page.reload();
    await page.getByText("This file has been deleted").waitFor();
    assert.match(await getEditorText(page), /7, 8, 9/);
    await clickButton(page, "Save");
    await waitUntil(() => project.hasFile("w.yaml"));
    assert.equal(project.readFile("w.yaml"), WORKFLOW.replace("1, 2", "7, 8, 9"));
    await page.getByText("This file has been deleted").waitFor({ state: "detached" });
  });

defineBrowserTest("a double click gives no false conflict and no second run",
  { "w.yaml": WORKFLOW.replace("echo", "read line < $BARRIERS/1; echo") }, async ({ project, page }) => {
    const doubleClick = (name) => page.getByRole("button", { name, exact: true }).dblclick();
    await replaceEditorText(page, "1, 2", "3");
    await doubleClick("Save");
    await replaceEditorText(page, "[3]", "[4]");
    await doubleClick("Run");
    await waitForNodeCounts(page, "draw", "1 running");
    await clickButton(page, "Cancel");
    await waitForStatusText(page, "Run 1 interrupted");
    // The second click of a slow double click on Cancel lands on Run.
    await page.getByRole("button", { name: "Run", exact: true }).dispatchEvent("click", { detail: 2 });
    await replaceEditorText(page, "[4]", "[5, 6]");
    await waitForNodeCounts(page, "draw", "2 would run");
    assert.equal(await page.getByRole("alert").innerText(), "");
    assert.equal(JSON.parse(project.runXpflow("runs", "--json")).runs.length, 1);
  });

defineBrowserTest("an unclosed bracket or quote is marked where it opens, and the cursor stays visible",
  { "w.yaml": `${WORKFLOW}  - id: b\n    command: "echo b"\n${"#\n".repeat(80)}#last` }, async ({ page }) => {
    const errorBar = page.locator("#workflow-error");
    await replaceEditorText(page, "2]", "2");
    await errorBar.getByText("Line 2: this [ is never closed").waitFor();
    await replaceEditorText(page, "1, 2", "1, 2]");
    await replaceEditorText(page, "echo {seed}", "\"echo {seed}");
    await errorBar.getByText("Line 5: this \" is never closed").waitFor();
    await replaceEditorText(page, "{seed}", "{seed}\"");
    await errorBar.getByRole("button").waitFor({ state: "detached" });
    await replaceEditorText(page, "#last", "oops: 1");
    await errorBar.getByText("oops").waitFor();
    await page.waitForFunction(() => document.querySelector(".CodeMirror").CodeMirror.cursorCoords(null, "window").bottom
      <= document.getElementById("workflow-error").getBoundingClientRect().top);
  });

defineBrowserTest("the filter matches what rows show, and keeps its text and scroll position",
  { "w.yaml": "params: {i: {range: [1, 300]}, hidden: zebra}\ntasks: [{id: many, command: 'echo {i} {hidden}'}]\n" },
  async ({ page }) => {
    const waitForTotal = (text) => locatePanel(page).getByText(text, { exact: true }).waitFor();
    const filter = page.getByLabel("Filter");
    await locateNode(page, "many").click();
    await filter.fill("zebra");
    await waitForTotal("0 instances");
    await filter.fill("would run 7");
    await waitForTotal("57 instances");
    await page.locator(".rows").evaluate((rows) => (rows.scrollTop = 1500));
    await locatePanel(page).getByTitle("many/i=197", { exact: true }).click();
    await locatePanel(page).getByRole("link", { name: "many", exact: true }).click();
    await waitForTotal("57 instances");
    await page.waitForFunction(() => document.querySelector(".rows").scrollTop >= 1400);
    await page.reload();
    await waitForTotal("57 instances");
    assert.equal(await filter.inputValue(), "would run 7");
  });

defineBrowserTest("a digest in Results has working links and keeps its ratings", {
  "w.yaml": "tasks: [{id: digest, builtin: digest, with: {reader: me, inbox: inbox}}]\n",
  "me/sources.txt": "notes\nfeed.xml\n",
  "me/notes/a.md": "---\ndate: 2024-01-01\ntitle: \"Sparse matrices\"\n---\nCompressed rows save memory in solvers.\n",
  "me/notes/paper.pdf": "%PDF",
  "me/ratings/shopping.txt": "milk\nbread\n",
  "me/feed.xml": "<rss><channel><item><title>Linked story</title><link>http://story.invalid/1</link>"
    + `<description>${"Rivers flood the valley in spring. ".repeat(20)}</description></item></channel></rss>`,
}, async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await clickLink(page, "Report");
  const frame = page.frameLocator("iframe");
  await frame.getByRole("heading", { name: "Sparse matrices", exact: true }).waitFor();
  assert.match(await frame.locator("details").textContent(), /shopping\.txt[^]*skipped paper\.pdf/);
  assert.doesNotMatch(await frame.locator("#status").textContent(), /Saved/);

  await page.context().route("http://story.invalid/*", (route) => route.fulfill({ body: "the story" }));
  const [popup] = await Promise.all([page.context().waitForEvent("page"), frame.getByText("Linked story").first().click()]);
  await popup.getByText("the story").waitFor();
  await popup.close();

  await frame.getByRole("button", { name: "More like this" }).first().click();
  await page.waitForFunction(() => Object.values(localStorage).some((value) => value.includes("rating")));
  await page.reload();
  await frame.getByRole("button", { name: "More like this", pressed: true }).waitFor();
});
