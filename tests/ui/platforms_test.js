// The web UI with a real worker, and in Firefox.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import {
  clickButton, defineBrowserTest, locatePanel, openInstance, waitForLogText, waitForStatusText,
} from "./browser_fixture.js";
import { TestProject } from "./support.js";

process.env.XPFLOW_TOKEN = "0123456789abcdef0123456789abcdef";

const FILES = {
  "w.yaml": `params: {seed: [1, 2]}
tasks:
  - {id: fit, command: "echo training; echo 0.{seed} > {out.loss}", outputs: {loss: loss.txt}}
`,
};

defineBrowserTest("a run from the web UI executes on a worker", FILES, async ({ project, page }) => {
  const worker = project.spawnXpflow(
    "worker", "--listen", "127.0.0.1:0", "--dir", path.join(project.temporaryRoot, "worker"), "--json");
  const [line] = await once(createInterface(worker.stdout), "line");
  const { url } = JSON.parse(line);
  const address = new URL(page.url()).host;
  project.server.kill();
  await project.server.exitStatus;
  await page.goto(await project.startServer("w.yaml", "-j", "0", "--worker", url, "--listen", address));
  await clickButton(page, "Run");
  await waitForStatusText(page, "Run 1 done");
  await openInstance(page, "fit", "seed=2");
  await waitForLogText(page, "Output", "training");
  await locatePanel(page).getByText(`:${new URL(url).port}`).waitFor();
  assert.equal(project.readFile("results/w/fit/seed=2/loss.txt"), "0.2\n");
});

// Playwright needs its own build of Firefox, and Puppeteer drives the distribution's.
test("editing, running and browsing work in Firefox", async () => {
  const executablePath = process.env.FIREFOX
    ?? execFileSync("sh", ["-c", "command -v firefox-esr || command -v firefox"], { encoding: "utf8" }).trim();
  const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: 120000 });
  const project = new TestProject(FILES);
  try {
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    const waitForText = (selector, text) => page.waitForFunction(
      (target, expected) => document.querySelector(target)?.innerText.includes(expected), { polling: 100 }, selector, text);
    await page.setViewport({ width: 1440, height: 900 });
    await page.goto(await project.startServer("w.yaml"));
    await waitForText(".CodeMirror", "seed");
    await page.$eval(".CodeMirror", ({ CodeMirror: codeMirror }) => {
      codeMirror.focus();
      codeMirror.setCursor(codeMirror.posFromIndex(codeMirror.getValue().indexOf("]")));
    });
    await page.keyboard.type(", 3");
    await waitForText("#status", "3 instances would run");
    await page.click("#run-buttons button");
    await waitForText("#status", "Run 1 done");
    for (const [view, text] of [["results", "0.3"], ["compare", "0.3"], ["history", "3 ran"]]) {
      await page.click(`#views a[href*="view=${view}"]`);
      await waitForText(`#${view}`, text);
    }
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
    await project.cleanUp();
  }
});
