/** Reads and edits the code that esbuild has written, without moving it away from its source map. */
import { parse, type AnyNode, type Comment } from 'acorn';

export interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

export interface Syntax {
  readonly root: AnyNode;
  readonly comments: readonly Comment[];
}

export function parseModule(code: string): Syntax {
  const comments: Comment[] = [];
  return {
    root: parse(code, { ecmaVersion: 'latest', sourceType: 'module', onComment: comments }),
    comments,
  };
}

/** A node, and the way up from it. */
export interface Path {
  readonly node: AnyNode;
  readonly parent: Path | undefined;
}

/** Every node, parents first. It does not recurse, since generated code can nest deeper than the stack. */
export function* walk(root: AnyNode): Generator<Path> {
  const pending: Path[] = [{ node: root, parent: undefined }];
  for (let path; (path = pending.pop());) {
    yield path;
    for (const member of Object.values(path.node) as unknown[]) {
      if (isNode(member)) pending.push({ node: member, parent: path });
      else if (Array.isArray(member))
        for (const node of member) if (isNode(node)) pending.push({ node, parent: path });
    }
  }
}

export function nameOf(node: AnyNode): string | undefined {
  return node.type === 'Identifier' ? node.name : undefined;
}

function isNode(value: unknown): value is AnyNode {
  return typeof (value as Partial<AnyNode> | null | undefined)?.type === 'string';
}

/** Each edit keeps the lines that it replaces, and their width unless it is wider. One within another is dropped. */
export function applyEdits(code: string, edits: readonly Edit[]): string {
  const parts: string[] = [];
  let done = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (start < done) continue;
    const [first, ...rest] = code.slice(start, end).split('\n');
    const lines = [text.padEnd(first!.length), ...rest.map(({ length }) => ' '.repeat(length))];
    parts.push(code.slice(done, start), lines.join('\n'));
    done = end;
  }
  return parts.join('') + code.slice(done);
}
