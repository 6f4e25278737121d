import assert from "node:assert/strict";
import {
  getEditorText, locateNode, waitForNodeCounts, locatePanel, clickButton, replaceEditorText, defineBrowserTest,
  waitForStatusText,
} from "./browser_fixture.js";
import { waitUntil } from "./support.js";

const WORKFLOW = `params:
  seed: [1, 2]
tasks:
  - id: draw
    command: echo {seed} > {out.number}
    outputs: {number: number.txt}
  - id: total
    command: cat {in.numbers} > {out.all}
    inputs: {numbers: draw.number}
    outputs: {all: all.txt}
    gather: [seed]
`;

defineBrowserTest("an error is marked at its line, and fixing it renders the graph",
  { "w.yaml": WORKFLOW.replace("{seed} >", "{sede} >") },
  async ({ project, page }) => {
    await page.locator(".error-message", { hasText: "did you mean 'seed'" }).waitFor();
    assert.equal(await page.locator(".error-text").allTextContents().then((parts) => parts.join("")), "{sede}");
    assert.match(await page.locator("#workflow-error").textContent(), /^Line 5: /);
    assert.ok(await page.getByRole("button", { name: "Run", exact: true }).isDisabled());

    await replaceEditorText(page, "sede", "seed");
    await waitForNodeCounts(page, "draw", "2 would run");
    assert.equal(await page.locator(".error-text, .error-message, #workflow-error button").count(), 0);
    assert.match(project.readFile("w.yaml"), /sede/);
    await page.keyboard.press("Control+s");
    await waitUntil(() => project.readFile("w.yaml") === WORKFLOW);
  });

defineBrowserTest("editing updates the dry run and its reasons before the file is saved", { "w.yaml": WORKFLOW },
  async ({ project, page }) => {
  project.runXpflow("run", "w.yaml");
  await waitForNodeCounts(page, "draw", "2 succeeded");
  await replaceEditorText(page, "1, 2", "1, 2, 3");
  await waitForNodeCounts(page, "draw", "2 succeeded, 1 would run");
  await replaceEditorText(page, "echo", "printf");
  await waitForNodeCounts(page, "draw", "3 would run");
  await locatePanel(page).getByRole("link", { name: /draw.*command/ }).waitFor();
  assert.equal(project.readFile("w.yaml"), WORKFLOW);
});

defineBrowserTest("a save never overwrites a change made on disk", { "w.yaml": WORKFLOW }, async ({ project, page }) => {
  const externalText = `${WORKFLOW}# theirs\n`;
  await replaceEditorText(page, "1, 2", "7");
  project.writeFile("w.yaml", externalText);
  await clickButton(page, "Save");
  await page.getByRole("alert").getByText("has changed on disk").waitFor();
  await clickButton(page, "Run");
  await page.getByRole("alert").getByText("has changed on disk").waitFor();
  assert.equal(project.readFile("w.yaml"), externalText);
  assert.match(await getEditorText(page), /seed: \[7\]/);

  await clickButton(page, "Replace it with mine");
  await waitUntil(() => project.readFile("w.yaml").includes("seed: [7]"));
  await page.getByText("This file has changed on disk").waitFor({ state: "detached" });
});

defineBrowserTest("an unmodified editor reloads a file that changed on disk", { "w.yaml": WORKFLOW },
  async ({ project, page }) => {
  await waitForNodeCounts(page, "draw", "2 would run");
  project.writeFile("w.yaml", WORKFLOW.replace("1, 2", "1, 2, 3, 4"));
  await waitForNodeCounts(page, "draw", "4 would run");
  assert.match(await getEditorText(page), /1, 2, 3, 4/);
});

const WINDOWS_WORKFLOW = `\ufeff# Média\n${WORKFLOW}`.replaceAll("\n", "\r\n");
defineBrowserTest("a file from Windows preserves its line endings and its byte order mark", { "w.yaml": WINDOWS_WORKFLOW },
  async ({ project, page }) => {
  await replaceEditorText(page, "1, 2", "5");
  await clickButton(page, "Save");
  await waitUntil(() => project.readFile("w.yaml") === WINDOWS_WORKFLOW.replace("1, 2", "5"));
});

defineBrowserTest("another workflow can be opened, and saved under a new name",
  { "w.yaml": WORKFLOW, "more/other.yaml": "tasks:\n  - {id: lonely, command: 'true'}\n" }, async ({ project, page }) => {
    await clickButton(page, "Open");
    await clickButton(page, "more/other.yaml");
    await locateNode(page, "lonely").waitFor();
    for (const name of ["w.yaml", "copy.yaml"]) {
      await clickButton(page, "Save as");
      await page.getByLabel("File name").fill(name);
      await page.keyboard.press("Enter");
      if (name === "w.yaml") await page.getByRole("alert").getByText("w.yaml already exists").waitFor();
    }
    await waitUntil(() => project.hasFile("copy.yaml"));
    assert.equal(project.readFile("w.yaml"), WORKFLOW);
    await page.locator(".file-name", { hasText: "copy.yaml" }).waitFor();
    await page.reload();
    await locateNode(page, "lonely").waitFor();
  });

defineBrowserTest("the keyboard alone can leave the editor, run, and reach an instance", { "w.yaml": WORKFLOW },
  async ({ page }) => {
  const waitForFocus = (selector) => page.locator(`${selector}:focus`).waitFor();
  await replaceEditorText(page, "1, 2", "3, 4");
  await page.keyboard.press("Control+Enter");
  await waitForStatusText(page, "Run 1 done");
  for (const key of ["Escape", "Tab", "Tab"]) await page.keyboard.press(key);
  await waitForFocus('.node[data-task="draw"]');
  await page.keyboard.press("ArrowDown");
  await waitForFocus('.node[data-task="total"]');
  for (const key of ["ArrowUp", "Enter"]) await page.keyboard.press(key);
  await locatePanel(page).getByTitle("draw/seed=3").waitFor();
  await waitUntil(async () => (await page.keyboard.press("Tab"), page.locator(".rows a:focus").count()));
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await locatePanel(page).getByText("echo 4 >").waitFor();
});
