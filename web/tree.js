// web/tree.js: holds a call tree in typed arrays, and computes the sums over it. They include the frames that are too
// narrow to draw. The server sends the sums by function too, if it has pruned or inverted the tree.
//
// A node is an index into the arrays. The nodes are in preorder, and node 0 is an added root named "all". The subtree
// of a node is therefore the indexes from `node` up to `end[node]`, and each sum is one loop with no recursion.

/**
 * @typedef {object} Profile A reply of /api/v1/tree.
 * @property {string} event
 * @property {string} unit
 * @property {string} title
 * @property {string} headline
 * @property {string[]} remarks What a JVM has measured about itself, as sentences.
 * @property {string | null} note
 * @property {boolean} pruned
 * @property {boolean} inverted
 * @property {{name: string, self: number, cum: number}[]} [table]
 * @property {number} from
 * @property {number} to
 * @property {number[]} nodes Three numbers for each node: its depth, its index into `functions`, and its self value.
 * @property {{name: string, short: string, color: number}[]} functions
 */

/**
 * Hashes a name in the manner of FNV-1a, whose 32-bit prime is the multiplier.
 * @param {string} name
 */
function hashName(name) {
  let hash = 1;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return hash;
}

export class CallTree {
  /** @param {Profile} profile */
  constructor(profile) {
    const count = profile.nodes.length / 3 + 1;
    this.unit = profile.unit;
    this.functions = [...profile.functions, { name: "all", short: "all", color: 0 }];
    this.functionOf = new Uint32Array(count).fill(profile.functions.length, 0, 1);
    this.depth = new Uint16Array(count);
    this.parent = new Uint32Array(count);
    /** For each node, the first index after its subtree. */
    this.end = new Uint32Array(count).map((_, node) => node + 1);
    this.self = new Float64Array(count);
    this.total = new Float64Array(count);
    /** The width in the flame graph is like the total, but sums absolute values, as a value may be negative. */
    this.width = new Float64Array(count);
    /** For each node, where it starts in the flame graph, in the unit of `width`. */
    this.left = new Float64Array(count);
    this.nameHashes = this.functions.map(({ name }) => hashName(name));
    this.link(profile.nodes);
    this.addUp();
  }

  /**
   * Fills in each node's depth, function, self value and parent.
   * @param {number[]} nodes
   */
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

  /** Computes `total`, `width`, `end` and `left`. Children follow their parent, so a backward pass sums them first. */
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
    // This is how much of each node's width its children so far have filled.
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

  /**
   * Returns the self and total value of each function. A recursive function counts once for each stack: `countedTo` is
   * the end of the subtree that was last added to its total, and calls inside that subtree are skipped.
   */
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

  /**
   * Returns the total of the stacks that contain any of the chosen functions.
   * @param {boolean[]} isChosen One entry for each function.
   */
  totalWith(isChosen) {
    let sum = 0;
    for (let node = 1; node < this.self.length;) {
      const counts = isChosen[this.functionOf[node]];
      if (counts) sum += this.total[node];
      node = counts ? this.end[node] : node + 1;
    }
    return sum;
  }

  /**
   * Returns, for each node, 1 if its subtree contains one of the chosen functions, and 0 otherwise.
   * @param {boolean[]} isChosen One entry for each function.
   */
  pathsTo(isChosen) {
    const leads = new Uint8Array(this.self.length);
    for (let node = this.self.length - 1; node > 0; node--) {
      if (leads[node] || isChosen[this.functionOf[node]]) leads[node] = leads[this.parent[node]] = 1;
    }
    return leads;
  }

  /**
   * Returns the direct callers or callees of a function, with the total of those calls. Each counts once for each
   * stack, as in functionRows().
   * @param {number} index The index of the function.
   * @param {"callers" | "callees"} side
   */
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

  /**
   * Returns a short text for the URL that identifies a node. It is a hash of the names on the node's stack and not an
   * index, so it finds the same stack in newer data too.
   * @param {number} node
   */
  addressOf(node) {
    let hash = 0;
    for (let at = node; at > 0; at = this.parent[at]) hash = (hash + this.hashStep(at)) >>> 0;
    return node ? hash.toString(36) : "";
  }

  /**
   * Returns the node that has this address from addressOf(), or the root if there is none.
   * @param {string} address
   */
  find(address) {
    const wanted = parseInt(address, 36);
    const hashes = [0];
    for (let node = 1; address && node < this.self.length; node++) {
      hashes[this.depth[node]] = (hashes[this.depth[node] - 1] + this.hashStep(node)) >>> 0;
      if (hashes[this.depth[node]] === wanted) return node;
    }
    return 0;
  }

  /**
   * Returns one frame's term in the hash of a stack. The terms are added up, so the depth is mixed in to make their
   * order matter. The multipliers are odd constants that spread the bits, taken from xxHash and MurmurHash3.
   * @param {number} node
   */
  hashStep(node) {
    const mixed = Math.imul(this.nameHashes[this.functionOf[node]] + this.depth[node], 0x9e3779b1);
    return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0;
  }
}
