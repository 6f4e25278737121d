// The panel beside the graph: an overview, a list of instances, or one instance.
import { getElementById } from "../common/dom.js";
import { getRoute } from "../common/router.js";
import { getTotalCount } from "../common/states.js";
import { InstancePanel } from "./instance_panel.js";
import { ListPanel } from "./list_panel.js";
import { Overview } from "./overview.js";

export class Panel {
  #key = "";
  /** @type {{element: HTMLElement, render(): void} | null} */
  #content = null;

  /**
   * @param {import("../common/session.js").Session} session
   * @param {import("../common/commands.js").Commands} commands
   * @param {(line: number) => void} revealLine scrolls the editor to a line
   */
  constructor(session, commands, revealLine) {
    this.context = { session, commands, revealLine };
  }

  render() {
    const { task: id, state, instance } = getRoute();
    const task = this.context.session.tasks.find((candidate) => candidate.id === id);
    const isSingleInstance = task && (instance || (getTotalCount(task.counts) === 1 && !task.swept.length));
    const key = JSON.stringify([task?.id, state, instance, isSingleInstance]);
    if (key !== this.#key) {
      const panel = getElementById("panel");
      const hadFocus = panel.contains(document.activeElement);
      this.#content = isSingleInstance
        ? new InstancePanel(this.context, task.id, instance)
        : task || state
          ? new ListPanel(this.context, task?.id, state)
          : new Overview(this.context);
      panel.replaceChildren(this.#content.element);
      if (hadFocus) panel.focus();
      if (this.#key && (task || state)) panel.scrollIntoView({ block: "nearest" });
      this.#key = key;
    }
    this.#content?.render();
  }
}
