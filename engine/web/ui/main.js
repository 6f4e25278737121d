// Entry point of the web UI: creates the components, and renders the view of the current route.
import { fetchJson, getErrorMessage } from "./common/api.js";
import { Commands } from "./common/commands.js";
import { getElementById, createElement, patchElement } from "./common/dom.js";
import { VIEWS, renderAppShell, setUpTheme } from "./common/app_shell.js";
import { getRoute } from "./common/router.js";
import { Session } from "./common/session.js";
import { Compare } from "./compare/compare.js";
import { setUpSplitter } from "./experiment/splitter.js";
import { FilePane } from "./experiment/file_pane.js";
import { Graph } from "./experiment/graph.js";
import { Panel } from "./experiment/panel.js";
import { History } from "./history/history.js";
import { Results } from "./results/results.js";

async function startApp() {
  const session = new Session(await fetchJson("project"), renderApp);
  session.pollState(); // the graph need not wait for the editor
  const filePane = new FilePane(session);
  const commands = new Commands(session, () => filePane.saveIfModified());
  /** @type {Record<string, {render(): void}[]>} */
  const views = {
    experiment: [new Graph(session), new Panel(session, commands, (line) => filePane.editor.revealLine(line))],
    results: [new Results(session)],
    compare: [new Compare(session)],
    history: [new History(session)],
  };

  function renderApp() {
    const view = VIEWS.find((name) => name === getRoute().view) ?? VIEWS[0];
    for (const name of VIEWS) getElementById(name).hidden = name !== view;
    renderAppShell(session, commands, view);
    filePane.render();
    for (const component of views[view]) component.render();
  }

  addEventListener("hashchange", session.scheduleRender);
  document.addEventListener("visibilitychange", () => session.pollState());
  addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || !["s", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "s") session.runAction(() => filePane.saveIfModified());
    else if (!session.isBusy) commands.startRun();
  });
  await session.runAction(() =>
    filePane.openFile(getRoute().file ?? session.file).catch(async (error) => {
      await filePane.openFile(session.file);
      throw error;
    }),
  );
}

setUpTheme();
setUpSplitter();
startApp().catch((error) =>
  patchElement(getElementById("alerts"), createElement("p.notice.error", {}, getErrorMessage(error))),
);
