// Unit tests of the web UI modules that need no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { sortRows } from "../../engine/web/ui/common/table.js";
import { NODE_SIZE, computeLayout } from "../../engine/web/ui/experiment/layout.js";
import { parseRows } from "../../engine/web/ui/results/csv.js";

/** Returns a seeded generator of integers in [0, bound). */
function createRandomGenerator(seed) {
  return (bound) => (seed = (seed * 48271) % 2147483647) % bound;
}

test("in random graphs no two nodes overlap, and every node is below its dependencies", () => {
  const nextInteger = createRandomGenerator(1);
  for (let iteration = 0; iteration < 200; iteration++) {
    const dependencies = Array.from({ length: 1 + nextInteger(40) }, (_, node) =>
      [...new Set(Array.from({ length: node ? nextInteger(4) : 0 }, () => nextInteger(node)))]);
    const { nodes, edges, width, height } = computeLayout(dependencies);
    const hasPath = (from, to) =>
      from === to || edges.some((edge) => edge.to === to && edge.from >= from && hasPath(from, edge.from));
    nodes.forEach(({ x, y }, node) => {
      assert.ok(x >= 0 && y >= 0 && x + NODE_SIZE.width <= width && y + NODE_SIZE.height <= height);
      assert.ok(dependencies[node].every((dependency) =>
        nodes[dependency].y + NODE_SIZE.height < y && hasPath(dependency, node)));
      assert.ok(nodes.slice(0, node).every((other) => other.y !== y || Math.abs(other.x - x) >= NODE_SIZE.width));
    });
  }
});

test("random tables round-trip through CSV", () => {
  const nextInteger = createRandomGenerator(2);
  const generateText = () => Array.from({ length: nextInteger(5) }, () => 'a,"\n é'[nextInteger(6)]).join("");
  for (let iteration = 0; iteration < 500; iteration++) {
    const rows = Array.from({ length: 1 + nextInteger(4) }, () => [generateText(), generateText(), generateText()]);
    const lines = rows.map((row) =>
      row.map((cell) => (/[,"\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join());
    const end = ["\n", "\r\n"][nextInteger(2)];
    assert.deepEqual(parseRows(["", "\ufeff"][nextInteger(2)] + lines.join(end) + end.repeat(nextInteger(3)), ","), rows);
  }
});

test("numbers sort numerically, and empty cells are last in both directions", () => {
  const cells = ["10", "", "9", "1e-3", "-2", "n/a"].map((cell) => [cell]);
  assert.deepEqual(sortRows(cells, 0, 1).flat(), ["-2", "1e-3", "9", "10", "n/a", ""]);
  assert.deepEqual(sortRows(cells, 0, -1).flat(), ["10", "9", "1e-3", "-2", "n/a", ""]);
});
