// A temporary project with `xpflow serve` in it, and helpers for headless Chromium.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const XPFLOW = process.env.XPFLOW ?? path.join(ROOT, "build/bin/xpflow");
const TIMEOUT_MS = 30000;

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM
    ?? execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath: executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until `condition` returns a truthy value. */
export async function waitUntil(condition) {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await condition()); await sleep(25))
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${condition}`);
}

const BARRIER_COUNT = 7;

/** Shell code that waits for `project.releaseBarrier(number)`. A FIFO is not a cache dependency. */
export function buildBarrierCommand(number) {
  return `read line < $BARRIERS/${number}`;
}

export class TestProject {
  #children = [];
  #barriers;

  /** `files` maps paths to contents. */
  constructor(files) {
    this.temporaryRoot = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "xpflow-page-")));
    this.directory = path.join(this.temporaryRoot, "study");
    this.barriers = path.join(this.temporaryRoot, "gates");
    fs.mkdirSync(this.barriers);
    const pipes = Array.from({ length: BARRIER_COUNT }, (_, index) => path.join(this.barriers, String(index + 1)));
    execFileSync("mkfifo", pipes);
    this.#barriers = pipes.map((pipe) => fs.openSync(pipe, "r+"));
    for (const [name, text] of Object.entries(files)) this.writeFile(name, text);
  }

  writeFile(name, text) {
    fs.mkdirSync(path.dirname(path.join(this.directory, name)), { recursive: true });
    fs.writeFileSync(path.join(this.directory, name), text.replaceAll("$BARRIERS", this.barriers));
  }

  readFile(name) {
    return fs.readFileSync(path.join(this.directory, name), "utf8");
  }

  hasFile(name) {
    return fs.existsSync(path.join(this.directory, name));
  }

  releaseBarrier(number, line = "") {
    fs.writeSync(this.#barriers[number - 1], `${line}\n`);
  }

  /** Runs xpflow synchronously, and returns its standard output. */
  runXpflow(...args) {
    return execFileSync(XPFLOW, args, { cwd: this.directory, encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] });
  }

  /** Starts xpflow; the child's `exitStatus` is a promise of its exit status. */
  spawnXpflow(...args) {
    const child = spawn(XPFLOW, args, { cwd: this.directory, stdio: ["ignore", "pipe", "ignore"] });
    child.exitStatus = once(child, "exit").then(([status]) => status);
    this.#children.push(child);
    return child;
  }

  /** Returns the URL of the web UI. */
  async startServer(...args) {
    this.server = this.spawnXpflow("serve", "--listen", "127.0.0.1:0", ...args);
    const failed = this.server.exitStatus.then((status) => [new Error(`xpflow serve ended with ${status}`)]);
    const [url] = await Promise.race([once(createInterface(this.server.stdout), "line"), failed]);
    if (url instanceof Error) throw url;
    return url;
  }

  async cleanUp() {
    for (const child of this.#children) child.kill();
    await Promise.all(this.#children.map((child) => child.exitStatus));
    fs.rmSync(this.barriers, { recursive: true });
    for (const pipe of this.#barriers) fs.closeSync(pipe);
    await waitUntil(() => !this.hasFile(".xpflow/live"));
    fs.rmSync(this.temporaryRoot, { recursive: true, maxRetries: 10 });
  }
}

/** Opens a page. `page.errors` collects uncaught exceptions and requests to other origins. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(TIMEOUT_MS);
  page.errors = [];
  page.failedRequests = [];
  page.on("requestfailed", (request) =>
    page.failedRequests.push(`${new URL(request.url()).pathname}: ${request.failure()?.errorText}`));
  page.on("pageerror", (error) => page.errors.push(error.stack));
  page.on("request", (request) => request.url().startsWith("http") && !request.url().startsWith(new URL(url).origin)
    && page.errors.push(request.url()));
  await page.goto(url);
  return page;
}
