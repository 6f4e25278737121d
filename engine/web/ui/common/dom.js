// Builds and updates elements. Strings only ever become text nodes or attribute values, never markup.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onkeydown", "ontoggle", "onsubmit"]);

/** @param {Child} child @returns {Node[]} */
function flattenChildren(child) {
  if (Array.isArray(child)) return child.flatMap(flattenChildren);
  if (child instanceof Node) return [child];
  return child === null || child === undefined || child === false ? [] : [document.createTextNode(String(child))];
}

/**
 * @param {string} name a tag and its classes, as in "button.borderless"
 * @param {Record<string, any>} [attributes] also handlers such as `onclick`, and `style` as an object
 * @param {Child[]} children
 */
export function createElement(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = /** @type {HTMLElement} */ (
    SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag)
  );
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") for (const property in value) element.style.setProperty(property, value[property]);
    else if (key.startsWith("on")) Object.assign(element, { [key]: value });
    else if (value !== false && value !== null && value !== undefined)
      element.setAttribute(key, value === true ? "" : String(value));
  }
  for (const node of flattenChildren(children)) element.append(node);
  return element;
}

/** @param {string} id */
export function getElementById(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLElement} current @param {HTMLElement} desired */
function copyAttributes(current, desired) {
  for (const name of current.getAttributeNames())
    if (!desired.hasAttribute(name) && name !== "open") current.removeAttribute(name);
  for (const { name, value } of desired.attributes) {
    if (current.getAttribute(name) === value || name === "open") continue;
    if (name === "style") current.style.cssText = value;
    else current.setAttribute(name, value);
  }
  for (const handler of HANDLERS) Object.assign(current, { [handler]: desired[handler] });
}

/**
 * Updates the children of `parent` to match `children`. Existing elements are reused, so that focus, selection,
 * scrolling and a click in progress survive. An element with a `data-key` is only reused for the same key.
 * @param {Element} parent @param {Child[]} children
 */
export function patchElement(parent, ...children) {
  const desired = flattenChildren(children);
  desired.forEach((node, index) => {
    const current = parent.childNodes[index];
    const [currentElement, desiredElement] = /** @type {HTMLElement[]} */ ([current, node]);
    if (!current) parent.append(node);
    else if (current.nodeName !== node.nodeName || currentElement.dataset?.key !== desiredElement.dataset?.key)
      current.replaceWith(node);
    else if (current instanceof Element) {
      copyAttributes(currentElement, desiredElement);
      patchElement(current, [...node.childNodes]);
    } else if (current.nodeValue !== node.nodeValue) current.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > desired.length) parent.lastChild?.remove();
}

/** @param {Event} event from an input or select */
export function getInputValue(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/** A section with a heading; hidden if `children` is empty. @param {string} title @param {Child[]} children */
export function renderSection(title, ...children) {
  const nodes = flattenChildren(children);
  return nodes.length
    ? createElement("section", {}, createElement("h3", {}, title), nodes)
    : createElement("section", { hidden: true });
}

/** Omits the pairs that have no value. @param {[string, Child][]} pairs */
export function renderDefinitionList(pairs) {
  const definedPairs = pairs.filter(([, value]) => value || value === 0);
  return (
    definedPairs.length > 0
    && createElement(
      "dl.definition-list",
      {},
      definedPairs.map(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]),
    )
  );
}

/** @param {string} title @param {Child} [hint] */
export function renderEmptyState(title, hint) {
  return createElement("div.empty", {}, createElement("strong", {}, title), createElement("p", {}, hint));
}

/**
 * Wraps a click handler so that it ignores the second click of a double click, which may hit another button.
 * @param {() => unknown} handler
 */
export function ignoreRepeatedClicks(handler) {
  return (/** @type {MouseEvent} */ event) => event.detail < 2 && handler();
}
