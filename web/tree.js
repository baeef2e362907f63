// A whole call tree in typed arrays, and the sums over it. Nothing here is pruned, so every figure is exact.

/**
 * @typedef {object} Profile A reply of /api/v1/tree.
 * @property {string} event
 * @property {string} unit
 * @property {string} title
 * @property {string} headline
 * @property {string | null} note
 * @property {number} from
 * @property {number} to
 * @property {number[]} nodes
 * @property {{name: string, short: string, color: number}[]} functions
 */

/** @param {string} name */
function hashName(name) {
  let hash = 1;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return hash;
}

/** Nodes are in the order of a walk from the root, which is node 0. So a node's subtree is a run of indexes. */
export class CallTree {
  /** @param {Profile} profile */
  constructor(profile) {
    const count = profile.nodes.length / 3 + 1;
    this.unit = profile.unit;
    this.functions = [...profile.functions, { name: "all", short: "all", color: 0 }];
    this.functionOf = new Uint32Array(count).fill(profile.functions.length, 0, 1);
    this.depth = new Uint16Array(count);
    this.parent = new Uint32Array(count);
    /** The index after a node's subtree. */
    this.end = new Uint32Array(count).map((_, node) => node + 1);
    this.self = new Float64Array(count);
    this.total = new Float64Array(count);
    /** Like the total, but a negative value takes room too. */
    this.width = new Float64Array(count);
    this.left = new Float64Array(count);
    this.nameHashes = this.functions.map(({ name }) => hashName(name));
    this.link(profile.nodes);
    this.addUp();
  }

  /** @param {number[]} nodes */
  link(nodes) {
    const path = [0];
    for (let node = 1; node < this.self.length; node++) {
      const depth = nodes[3 * node - 3] + 1;
      this.depth[node] = depth;
      this.functionOf[node] = nodes[3 * node - 2];
      this.self[node] = nodes[3 * node - 1];
      this.parent[node] = path[depth - 1];
      path[depth] = node;
    }
  }

  addUp() {
    const { parent, end, self, total, width, left } = this;
    for (let node = 0; node < self.length; node++) {
      total[node] = self[node];
      width[node] = Math.abs(self[node]);
    }
    for (let node = self.length - 1; node > 0; node--) {
      total[parent[node]] += total[node];
      width[parent[node]] += width[node];
      end[parent[node]] = Math.max(end[parent[node]], end[node]);
    }
    const taken = new Float64Array(self.length);
    for (let node = 1; node < self.length; node++) {
      left[node] = left[parent[node]] + taken[parent[node]];
      taken[parent[node]] += width[node];
    }
  }

  /** @param {number} node */
  nameOf(node) {
    return this.functions[this.functionOf[node]].name;
  }

  /** Self and total for each function. A recursive one counts once for each stack. */
  functionRows() {
    const rows = this.functions.map(({ name }, index) => ({ index, name, self: 0, total: 0, countedTo: 0 }));
    for (let node = 1; node < this.self.length; node++) {
      const row = rows[this.functionOf[node]];
      row.self += this.self[node];
      if (node < row.countedTo) continue;
      row.total += this.total[node];
      row.countedTo = this.end[node];
    }
    return rows.slice(0, -1);
  }

  /** @param {boolean[]} isChosen For each function. @returns The total of the stacks that have any of them. */
  totalWith(isChosen) {
    let sum = 0;
    for (let node = 1; node < this.self.length;) {
      const counts = isChosen[this.functionOf[node]];
      if (counts) sum += this.total[node];
      node = counts ? this.end[node] : node + 1;
    }
    return sum;
  }

  /** @param {boolean[]} isChosen For each function. @returns For each node, 1 if it or one below it is of those. */
  pathsTo(isChosen) {
    const leads = new Uint8Array(this.self.length);
    for (let node = this.self.length - 1; node > 0; node--) {
      if (leads[node] || isChosen[this.functionOf[node]]) leads[node] = leads[this.parent[node]] = 1;
    }
    return leads;
  }

  /** @param {number} index Of a function. @param {"callers" | "callees"} side Each counts once for each stack. */
  neighbours(index, side) {
    /** @type {Map<number, {name: string, total: number, countedTo: number}>} */
    const rows = new Map();
    for (let node = 1; node < this.self.length; node++) {
      const caller = this.functionOf[this.parent[node]];
      const callee = this.functionOf[node];
      if ((side === "callers" ? callee : caller) !== index || this.depth[node] === 1) continue;
      const other = side === "callers" ? caller : callee;
      const row = rows.get(other) ?? { name: this.functions[other].name, total: 0, countedTo: 0 };
      if (node >= row.countedTo)
        rows.set(other, { ...row, total: row.total + this.total[node], countedTo: this.end[node] });
    }
    return [...rows.values()];
  }

  /** @param {number} node @returns Short text that finds the same stack again, also in newer data. */
  addressOf(node) {
    let hash = 0;
    for (let at = node; at > 0; at = this.parent[at]) hash = (hash + this.hashStep(at)) >>> 0;
    return node ? hash.toString(36) : "";
  }

  /** @param {string} address @returns The node, or the root if there is none. */
  find(address) {
    const wanted = parseInt(address, 36);
    const hashes = [0];
    for (let node = 1; address && node < this.self.length; node++) {
      hashes[this.depth[node]] = (hashes[this.depth[node] - 1] + this.hashStep(node)) >>> 0;
      if (hashes[this.depth[node]] === wanted) return node;
    }
    return 0;
  }

  /** @param {number} node */
  hashStep(node) {
    const mixed = Math.imul(this.nameHashes[this.functionOf[node]] + this.depth[node], 0x9e3779b1);
    return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0;
  }
}
