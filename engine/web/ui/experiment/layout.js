// Lays a graph out in rows, top to bottom, after Sugiyama, Tagawa and Toda (1981): rank the nodes, give long
// edges a waypoint in each row that they cross, order the rows to reduce crossings, then assign coordinates.

export const NODE_SIZE = { width: 168, height: 54 };
const ROW_GAP = 36;
const NODE_GAP = 14;
const MARGIN = 16;
const SWEEP_COUNT = 8;
/** The maximum distance, in pixels, that a node moves to align with a neighbour. */
const SNAP_DISTANCE = 48;
/** Denser graphs are replaced by their transitive reduction. */
const MAX_EDGES_PER_NODE = 1.25;

/**
 * A node, or a waypoint of an edge, with width 0.
 * @typedef {{row: number, x: number, width: number, above: LayoutNode[], below: LayoutNode[]}} LayoutNode
 */

/** @param {number[][]} dependencies */
function reduceTransitiveEdges(dependencies) {
  /** @type {bigint[]} */
  const ancestors = [];
  return dependencies.map((parents, node) => {
    const implied = parents.reduce((mask, parent) => mask | ancestors[parent], 0n);
    ancestors[node] = parents.reduce((mask, parent) => mask | (1n << BigInt(parent)), implied);
    return parents.filter((parent) => !((implied >> BigInt(parent)) & 1n));
  });
}

/** Longest-path ranking; a node with more children than parents then moves down. @param {number[][]} dependencies */
function assignRanks(dependencies) {
  const rows = dependencies.map(() => 0);
  const children = dependencies.map(() => /** @type {number[]} */ ([]));
  dependencies.forEach((parents, node) =>
    parents.forEach((parent) => {
      rows[node] = Math.max(rows[node], rows[parent] + 1);
      children[parent].push(node);
    }),
  );
  for (let node = dependencies.length - 1; node >= 0; node--)
    if (children[node].length > dependencies[node].length)
      rows[node] = Math.min(...children[node].map((child) => rows[child])) - 1;
  return rows;
}

/** @param {LayoutNode[]} vertices @param {number} defaultX */
function computeBarycentre(vertices, defaultX) {
  return vertices.length ? vertices.reduce((sum, vertex) => sum + vertex.x, 0) / vertices.length : defaultX;
}

/**
 * Sorts `row` by preferred x, and minimizes displacement without overlaps (pool adjacent violators algorithm).
 * @param {LayoutNode[]} row @param {(vertex: LayoutNode) => number} getPreferredX
 */
function assignCoordinates(row, getPreferredX) {
  const preferredX = new Map(row.map((vertex) => [vertex, getPreferredX(vertex)]));
  row.sort((a, b) => (preferredX.get(a) ?? 0) - (preferredX.get(b) ?? 0));
  /** @type {{sum: number, count: number}[]} */
  const pools = [];
  let leftX = 0;
  for (const vertex of row) {
    vertex.x = leftX + vertex.width / 2;
    leftX += vertex.width + NODE_GAP;
    const pool = { sum: (preferredX.get(vertex) ?? 0) - vertex.x, count: 1 };
    for (let last = pools.at(-1); last && last.sum / last.count > pool.sum / pool.count; last = pools.at(-1)) {
      pool.sum += last.sum;
      pool.count += last.count;
      pools.pop();
    }
    pools.push(pool);
  }
  let next = 0;
  for (const { sum, count } of pools) for (const vertex of row.slice(next, (next += count))) vertex.x += sum / count;
}

/** @param {LayoutNode} vertex @param {LayoutNode[]} neighbours */
function snapToNeighbour(vertex, neighbours) {
  return neighbours.find(({ x }) => Math.abs(x - vertex.x) < SNAP_DISTANCE)?.x ?? vertex.x;
}

/** @param {LayoutNode[][]} rows @param {LayoutNode[][]} chains */
function straightenEdges(rows, chains) {
  for (let sweep = 0; sweep < 3 * SWEEP_COUNT; sweep++) {
    const lanes = new Map(
      chains.flatMap((chain) => {
        const waypoints = chain.slice(1, -1);
        const lane = computeBarycentre(waypoints.length > 1 && sweep > SWEEP_COUNT ? waypoints : chain, 0);
        return waypoints.map((vertex) => [vertex, lane]);
      }),
    );
    for (const row of rows)
      assignCoordinates(
        row,
        (vertex) => lanes.get(vertex) ?? computeBarycentre([...vertex.above, ...vertex.below], vertex.x),
      );
  }
  for (const row of rows) assignCoordinates(row, (vertex) => snapToNeighbour(vertex, vertex.above));
  for (const row of rows.toReversed())
    assignCoordinates(row, (vertex) => snapToNeighbour(vertex, vertex.below.length > 1 ? [] : vertex.below));
}

/** @param {LayoutNode[][]} rows @param {LayoutNode[][]} chains */
function arrangeRows(rows, chains) {
  for (let sweep = 0; sweep < SWEEP_COUNT; sweep++) {
    for (const row of rows) assignCoordinates(row, (vertex) => computeBarycentre(vertex.above, vertex.x));
    for (const row of rows.toReversed()) assignCoordinates(row, (vertex) => computeBarycentre(vertex.below, vertex.x));
  }
  straightenEdges(rows, chains);
  const left = rows.reduce((min, [first]) => Math.min(min, first.x - first.width / 2), Infinity);
  for (const vertex of rows.flat()) vertex.x += MARGIN - left;
}

/** @param {LayoutNode} vertex */
function getTopY(vertex) {
  return MARGIN + vertex.row * (NODE_SIZE.height + ROW_GAP);
}

/** SVG path data, with an arrowhead. @param {LayoutNode[]} chain */
function buildEdgePath(chain) {
  const steps = chain.slice(1).map((vertex, index) => {
    const [from, y] = [chain[index].x, getTopY(vertex)];
    return (
      `C${from} ${y - ROW_GAP * 0.4} ${vertex.x} ${y - ROW_GAP * 0.8} ${vertex.x} ${y - 6}`
      + (vertex.width ? "v5m-3.5-4.5 3.5 4.5 3.5-4.5" : `V${y + NODE_SIZE.height}`)
    );
  });
  return `M${chain[0].x} ${getTopY(chain[0]) + NODE_SIZE.height}${steps.join("")}`;
}

/** @param {number[][]} allDependencies adjacency lists, in topological order */
export function computeLayout(allDependencies) {
  const dependencies =
    allDependencies.flat().length > MAX_EDGES_PER_NODE * allDependencies.length
      ? reduceTransitiveEdges(allDependencies)
      : allDependencies;
  /** @type {LayoutNode[][]} */
  const rows = [];
  /** @param {number} row @param {number} width @returns {LayoutNode} */
  const addVertex = (row, width) => {
    const vertex = { row, x: 0, width, above: [], below: [] };
    (rows[row] ??= []).push(vertex);
    return vertex;
  };
  const vertices = assignRanks(dependencies).map((row) => addVertex(row, NODE_SIZE.width));
  const chains = dependencies.flatMap((parents, to) =>
    parents.map((from) => {
      const chain = [vertices[from]];
      for (let row = vertices[from].row + 1; row <= vertices[to].row; row++) {
        const [upper, lower] = [chain[chain.length - 1], row < vertices[to].row ? addVertex(row, 0) : vertices[to]];
        upper.below.push(lower);
        lower.above.push(upper);
        chain.push(lower);
      }
      return { from, to, chain };
    }),
  );
  arrangeRows(
    rows.filter(Boolean),
    chains.map(({ chain }) => chain),
  );
  return {
    nodes: vertices.map((vertex) => ({ x: vertex.x - NODE_SIZE.width / 2, y: getTopY(vertex) })),
    edges: chains.map(({ from, to, chain }) => ({ from, to, path: buildEdgePath(chain) })),
    width: rows.flat().reduce((max, vertex) => Math.max(max, vertex.x + vertex.width / 2), 0) + MARGIN,
    height: rows.length * (NODE_SIZE.height + ROW_GAP) - ROW_GAP + 2 * MARGIN,
    isReduced: chains.length < allDependencies.flat().length,
  };
}
