// The current route. It is stored in the URL fragment, so that Back, reloading and bookmarks work.

/**
 * @typedef {{view?: string, task?: string, instance?: string, state?: string, result?: string, run?: string,
 *            file?: string, runs?: string, where?: string, mean?: string, sort?: string, order?: string,
 *            columns?: string, plot?: string, x?: string, y?: string, color?: string, chosen?: string,
 *            curve?: string, scale?: string, search?: string,
 *            sets?: string, keep?: string, filter?: string, base?: string}} Route
 */

/** @returns {Route} */
export function getRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** Preserves the file, the overrides and Keep going, unless `route` sets them. @param {Route} route */
export function buildRouteUrl(route) {
  const { file, sets, keep } = getRoute();
  const definedEntries = Object.entries({ file, sets, keep, ...route }).filter(([, value]) => value);
  return `#${new URLSearchParams(/** @type {string[][]} */ (definedEntries))}`;
}

/** @param {Route} route */
export function navigateTo(route) {
  location.hash = buildRouteUrl(route);
}

/**
 * Changes some fields of the route. With `isReplacement`, as for each typed character, Back skips the change.
 * @param {Route} changes
 */
export function updateRoute(changes, isReplacement = false) {
  const url = buildRouteUrl({ ...getRoute(), ...changes });
  if (isReplacement) location.replace(url);
  else location.hash = url;
}

/** @param {{task: string, instance: string}} summary */
export function buildInstanceUrl({ task, instance }) {
  return buildRouteUrl({ task, instance });
}

/** Changes fields of the route without a navigation or a history entry. @param {Route} changes */
export function replaceRoute(changes) {
  const route = getRoute();
  if (Object.entries(changes).some(([key, value]) => (route[/** @type {keyof Route} */ (key)] ?? "") !== value))
    history.replaceState(null, "", buildRouteUrl({ ...route, ...changes }));
}
