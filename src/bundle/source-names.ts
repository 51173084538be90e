/**
 * Gives functions and classes the names that they have in the source, at no cost when they are made.
 *
 * esbuild renames what clashes in a bundle. Its `keepNames` mends each `name` by a call of `__name`, but that
 * call costs many times more than making a closure, and breaks code that sends a function's text elsewhere.
 * So each call is replaced, where it can be, by syntax from which the language infers the same name.
 */
import { parse, type AnyNode, type CallExpression, type Class, type Identifier } from 'acorn';
import { nameOf, walk, type Edit, type Path } from './syntax.js';

export function sourceNameEdits(root: AnyNode, code: string): Edit[] {
  const variables = new Variables();
  const calls: Path[] = [];
  for (const path of walk(root)) {
    const { node } = path;
    if (node.type === 'Identifier') variables.add(node, path.parent!.node);
    else if (node.type === 'CallExpression' && nameOf(node.callee) === '__name') calls.push(path);
  }
  const edits = calls.flatMap((call) => replaceCall(call, variables, code));
  return [...edits, ...variables.edits()];
}

function replaceCall({ node, parent }: Path, variables: Variables, code: string): Edit[] {
  const call = node as CallExpression;
  const [target, literal] = call.arguments;
  if (literal?.type !== 'Literal' || typeof literal.value !== 'string') return [];
  const name = literal.value;
  const removal = (whole: AnyNode): Edit => ({ start: whole.start, end: whole.end, text: '' });

  switch (target?.type) {
    // function visit2() {} __name(visit2, "visit");
    case 'Identifier': {
      if (!followsDeclaration(parent!, target.name)) return [];
      return variables.rename(target.name, name, scopeOf(parent!)) ? [removal(call)] : [];
    }
    // class _Order { static { __name(this, "Order"); } }
    case 'ThisExpression': {
      const block = parent!.parent!;
      const declaration = block.parent?.parent;
      if (block.node.type !== 'StaticBlock' || block.node.body.length > 1 || !declaration) return [];
      const { type, id, start, end } = declaration.node as Class;
      if (id) {
        const scope = type === 'ClassExpression' ? declaration.node : scopeOf(declaration.parent!);
        return variables.rename(id.name, name, scope) ? [removal(block.node)] : [];
      }
      if (type !== 'ClassExpression') return [];
      if (inferredName(declaration.parent!.node) === name) return [removal(block.node)];
      const [before, after] = asMember(name);
      return [{ start, end: start, text: before }, removal(block.node), { start: end, end, text: after }];
    }
    // const next2 = __name(() => {}, "next");
    case 'ArrowFunctionExpression':
    case 'FunctionExpression': {
      const { id, start, end } = target;
      if (id && !variables.rename(id.name, name, target)) return [];
      const isInferred = inferredName(parent!.node) === name;
      const [before, after] = id ? ['(', ')'] : isInferred ? ['', ''] : asMember(name);
      const from = code.endsWith(PURE, call.start) ? call.start - PURE.length : call.start;
      return [
        { start: from, end: start, text: before },
        { start: end, end: call.end, text: after },
      ];
    }
    default:
      return [];
  }
}

const PURE = '/* @__PURE__ */ ';

/** A function takes the name of the member that it is defined as. The optimizer drops the object. */
function asMember(name: string): [before: string, after: string] {
  const key = JSON.stringify(name);
  return [`({${name === '__proto__' ? `[${key}]` : key}:`, `}[${key}])`];
}

/** The name that an anonymous function gets from being the value in this node. */
function inferredName(parent: AnyNode): string | undefined {
  if (parent.type === 'VariableDeclarator') return nameOf(parent.id);
  if (parent.type === 'AssignmentPattern') return nameOf(parent.left);
  if (parent.type === 'AssignmentExpression' && parent.operator === '=') return nameOf(parent.left);
  if (parent.type === 'Property' || parent.type === 'PropertyDefinition')
    return parent.computed ? undefined : nameOf(parent.key);
  return undefined;
}

function followsDeclaration({ node, parent }: Path, name: string): boolean {
  const { body } = parent!.node as { body?: unknown };
  if (node.type !== 'ExpressionStatement' || !Array.isArray(body)) return false;
  const previous = body[body.indexOf(node) - 1] as AnyNode | undefined;
  return previous?.type === 'FunctionDeclaration' && previous.id?.name === name;
}

/** The innermost function around a node, or the whole module. */
function scopeOf(path: Path): AnyNode {
  while (path.parent && !path.node.type.includes('Function')) path = path.parent;
  return path.node;
}

/** Every mention of every variable, by its name. */
class Variables {
  private readonly mentions = new Map<string, Identifier[]>();
  /** `{ visit2 }` cannot be renamed in place. */
  private readonly shorthands = new Set<Identifier>();
  private readonly renamed = new Map<Identifier, string>();

  add(identifier: Identifier, parent: AnyNode): void {
    const isMember =
      ('key' in parent && parent.key === identifier) ||
      ('property' in parent && parent.property === identifier);
    if (parent.type === 'Property' && parent.shorthand) this.shorthands.add(identifier);
    else if (isMember && !('computed' in parent && parent.computed)) return;
    listIn(this.mentions, identifier.name).push(identifier);
  }

  /** Renames a variable that is declared in `scope`, unless the new name could then mean two things there. */
  rename(from: string, to: string, scope: AnyNode): boolean {
    if (from === to) return true;
    const within = (name: string): Identifier[] =>
      listIn(this.mentions, name).filter(({ start }) => start >= scope.start && start < scope.end);
    const mentions = within(from);
    const isFixed = (mention: Identifier): boolean =>
      this.shorthands.has(mention) || this.renamed.has(mention);
    if (!isVariableName(to) || within(to).length > 0 || mentions.some(isFixed)) return false;
    for (const mention of mentions) {
      this.renamed.set(mention, to);
      listIn(this.mentions, to).push(mention);
    }
    return true;
  }

  edits(): Edit[] {
    return [...this.renamed].map(([{ start, end }, text]) => ({ start, end, text }));
  }
}

function listIn<T>(lists: Map<string, T[]>, key: string): T[] {
  if (!lists.has(key)) lists.set(key, []);
  return lists.get(key)!;
}

/** Not `default`, nor a word such as `package` that only sloppy code may use. */
function isVariableName(name: string): boolean {
  try {
    parse(`let ${name}`, { ecmaVersion: 'latest', sourceType: 'module' });
    return true;
  } catch {
    return false;
  }
}
