// Fixture that creates a project, a server and a browser page for each test, and shared test steps.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { TestProject, launchBrowser, openPage } from "./support.js";

let browser = null;
after(() => browser?.close());

/** The workflow among `files` is w.yaml. `runSteps` receives the project, a page, and a function that opens another. */
export function defineBrowserTest(name, files, runSteps) {
  test(name, async () => {
    browser ??= await launchBrowser();
    const project = new TestProject(files);
    const tabs = [];
    try {
      const url = await project.startServer("w.yaml", "-j", "2");
      const openNewPage = async (options) => tabs[tabs.push(await openPage(browser, url, options)) - 1];
      await runSteps({ project, openNewPage, page: await openNewPage() });
      assert.deepEqual(tabs.flatMap((page) => page.errors), []);
    } catch (error) {
      for (const line of tabs.flatMap((page) => [...page.errors, ...page.failedRequests])) console.error(line);
      throw error;
    } finally {
      await Promise.all(tabs.map((page) => page.close()));
      await project.cleanUp();
    }
  });
}

export const clickButton = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const clickLink = (page, name) => page.getByRole("link", { name, exact: true }).click();
export const locateNode = (page, task) => page.locator(`.node[data-task="${task}"]`);
export const locatePanel = (page) => page.locator("#panel");

/** Waits until the accessible name of the node of `task` has `counts`. */
export function waitForNodeCounts(page, task, counts) {
  return page.getByRole("link", { name: `${task}: ${counts}`, exact: true }).waitFor();
}

export function waitForStatusText(page, text) {
  return page.locator("#status").getByText(text).waitFor();
}

export function waitForLogText(page, stream, text) {
  return page.getByRole("log", { name: stream, exact: true }).filter({ hasText: text }).waitFor();
}

export async function openInstance(page, task, label) {
  await locateNode(page, task).click();
  await locatePanel(page).getByTitle(`${task}/${label}`, { exact: true }).click();
}

export function getEditorText(page) {
  return page.locator(".CodeMirror").evaluate((element) => element.CodeMirror.getValue());
}

/** Selects the first `oldText` in the editor, and types `text` over it. */
export async function replaceEditorText(page, oldText, text) {
  await page.waitForFunction((expected) =>
    document.querySelector(".CodeMirror")?.CodeMirror.getValue().includes(expected), oldText);
  await page.locator(".CodeMirror").evaluate(({ CodeMirror: codeMirror }, expected) => {
    const offset = codeMirror.getValue().indexOf(expected);
    codeMirror.focus();
    codeMirror.setSelection(codeMirror.posFromIndex(offset), codeMirror.posFromIndex(offset + expected.length));
  }, oldText);
  await page.keyboard.type(text);
}
