import { NO_ROOT, type AcksFrame } from '../links/frames.js';

/** Whoever waits for a tuple tree. Exactly one of the two is called. */
export interface Tree {
  done(): void;
  /** `lost` is set when the generation ended, rather than a bolt failing a tuple. */
  failed(reason: string, lost: boolean): void;
}

const ROOT = 0;
const HIGH = 1;
const LOW = 2;
const CELL_SIZE = 3;

/** Tracks each tree in 64 bits, the XOR of its edges sent and done: zero means that all of it is done. */
export class Acker {
  pending = 0;
  /** A root's slot is its low bits; the high bits tell it from earlier roots of that slot. */
  private trees = new Array<Tree | undefined>(64).fill(undefined);
  private cells = new Int32Array(64 * CELL_SIZE);
  private lastRoot = NO_ROOT;

  /** Returns the new tree's root id. Follow it with an `xor` of the edges sent. */
  open(tree: Tree): number {
    if (++this.pending * 2 > this.trees.length) this.grow();
    const mask = this.trees.length - 1;
    let root = this.lastRoot;
    do root = (root + 1) | 0;
    while (root === NO_ROOT || this.trees[root & mask] !== undefined);
    this.trees[root & mask] = tree;
    this.cells[(root & mask) * CELL_SIZE + ROOT] = root;
    return (this.lastRoot = root);
  }

  xor(root: number, high: number, low: number): void {
    const { cells } = this;
    const cell = (root & (this.trees.length - 1)) * CELL_SIZE;
    if (cells[cell + ROOT] !== root) return;
    if (((cells[cell + HIGH]! ^= high) | (cells[cell + LOW]! ^= low)) === 0) this.remove(root)?.done();
  }

  apply({ xors, failures }: AcksFrame): void {
    for (const [root, reason] of failures) this.remove(root)?.failed(reason, false);
    for (let i = 0; i < xors.length; i += 3) this.xor(xors[i]!, xors[i + 1]!, xors[i + 2]!);
  }

  /** Fails every pending tree, oldest first. */
  abandon(reason: string): void {
    const age = (root: number): number => (this.lastRoot - root) >>> 0;
    const roots = this.trees.flatMap((tree, slot) => (tree ? [this.cells[slot * CELL_SIZE + ROOT]!] : []));
    for (const root of roots.sort((a, b) => age(b) - age(a))) this.remove(root)?.failed(reason, true);
  }

  private remove(root: number): Tree | undefined {
    const slot = root & (this.trees.length - 1);
    const tree = this.trees[slot];
    const cell = slot * CELL_SIZE;
    if (!tree || this.cells[cell + ROOT] !== root) return undefined;
    this.trees[slot] = undefined;
    this.cells[cell + ROOT] = this.cells[cell + HIGH] = this.cells[cell + LOW] = 0;
    this.pending--;
    return tree;
  }

  private grow(): void {
    const { trees, cells } = this;
    this.trees = new Array<Tree | undefined>(trees.length * 2).fill(undefined);
    this.cells = new Int32Array(cells.length * 2);
    trees.forEach((tree, oldSlot) => {
      if (!tree) return;
      const slot = cells[oldSlot * CELL_SIZE + ROOT]! & (this.trees.length - 1);
      this.trees[slot] = tree;
      for (let part = 0; part < CELL_SIZE; part++) {
        this.cells[slot * CELL_SIZE + part] = cells[oldSlot * CELL_SIZE + part]!;
      }
    });
  }
}
