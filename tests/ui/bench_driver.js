// For tests/bench/bench_page.py. It keeps a browser open, and for each line of input prints one:
//   LINK TASK   opens the page and that task's instances; prints the seconds until it has the graph, and the list
//   LINK TASK compare   the same for its metrics; prints the seconds to show them, to sort them and to group them
//   (empty)     closes the tab
import { createInterface } from "node:readline";
import { launchBrowser } from "./support.js";

/** Runs in the page: the seconds until the table is shown, and then until each click has replaced its rows. */
async function timeComparison() {
  const readRows = () => document.querySelector("#compare-table tbody")?.textContent;
  const waitForNewRows = async (oldRows) => {
    while (readRows() === oldRows) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  };
  await waitForNewRows(undefined);
  const seconds = [performance.now() / 1000];
  for (const selector of ["th.number button", '[aria-label="Average over"] button']) {
    const [oldRows, startTime] = [readRows(), performance.now()];
    document.querySelector(`#compare-table ${selector}`).click();
    await waitForNewRows(oldRows);
    seconds.push((performance.now() - startTime) / 1000);
  }
  return seconds;
}

const browser = await launchBrowser();
let page = null;
for await (const line of createInterface(process.stdin)) {
  await page?.close();
  const [url, task, view] = line.split(" ");
  page = url ? await browser.newPage({ viewport: { width: 1440, height: 900 } }) : null;
  if (view) {
    await page.goto(`${url}#view=${view}&task=${task}`);
    console.log((await page.evaluate(timeComparison)).join(" "));
    continue;
  }
  // Timed within the page, from the start of its navigation, so that the driver's own delays do not count.
  await page?.addInitScript(() => {
    const marks = [".node", ".rows a"].map((selector) => new Promise((resolve) => {
      const pollSelector = () => {
        const isReady = document.querySelector(selector) &&
          (selector === ".node" || !document.querySelector('[data-state="checking"]'));
        if (isReady) resolve(performance.now() / 1000);
        else requestAnimationFrame(pollSelector);
      };
      pollSelector();
    }));
    globalThis.marks = Promise.all(marks);
  });
  await page?.goto(`${url}#task=${task}`, { waitUntil: "commit" });
  console.log(page ? (await page.evaluate(() => globalThis.marks)).join(" ") : "");
}
await browser.close();
