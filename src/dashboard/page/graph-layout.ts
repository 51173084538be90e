import { Graph, layout } from '@dagrejs/dagre';
import type { ComponentMetrics } from '../../client/index.js';

/** Text is too small to read below this scale, so a graph that needs less scrolls. */
const LEAST_SCALE = 0.72;
/** Full boxes are worth some shrinking, but not more than this. */
const ROOMY_SCALE = 0.85;
const TALLEST = 560;
const ARROW_GAP = 7;
const ROOMY = { width: 196, height: 88, ranksep: 52, nodesep: 22 };
const COMPACT = { width: 128, height: 46, ranksep: 36, nodesep: 14 };

interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Edge {
  readonly from: string;
  readonly to: string;
  readonly label: string;
  /** For an SVG path. */
  readonly path: string;
  /** Where the label goes: on the side that the line does not come from. */
  readonly middle: Point;
}

export interface Drawing {
  readonly compact: boolean;
  readonly width: number;
  readonly height: number;
  readonly scale: number;
  readonly box: { readonly width: number; readonly height: number };
  /** Each box's top left corner. */
  readonly corners: ReadonlyMap<string, Point>;
  readonly edges: readonly Edge[];
}

type GraphNode = Pick<ComponentMetrics, 'name' | 'inputs'>;

/** The most detailed drawing that is legible in this width. */
export function drawingFor(components: readonly GraphNode[], width: number): Drawing {
  const roomy = draw(components, width, false, 'LR');
  if (roomy.scale >= ROOMY_SCALE) return roomy;
  const [across, down] = [draw(components, width, true, 'LR'), draw(components, width, true, 'TB')];
  const best = across.scale >= Math.min(ROOMY_SCALE, down.scale) ? across : down;
  return { ...best, scale: Math.max(LEAST_SCALE, best.scale) };
}

function draw(
  components: readonly GraphNode[],
  room: number,
  compact: boolean,
  rankdir: 'LR' | 'TB',
): Drawing {
  const { ranksep, nodesep, ...box } = compact ? COMPACT : ROOMY;
  const graph = new Graph().setGraph({ rankdir, ranksep, nodesep, edgesep: 10, marginx: 20, marginy: 22 });
  // dagre keeps nodes in plain objects, where a name such as "constructor" would be at home already.
  const idOf = (name: string): string => `:${name}`;
  const links = components.flatMap(({ name: to, inputs }) =>
    [...new Set(inputs.map(({ from }) => from))].map((from) => ({
      from,
      to,
      label: inputs
        .filter((input) => input.from === from)
        .map(labelOf)
        .join(', '),
    })),
  );
  for (const { name } of components) graph.setNode(idOf(name), { ...box });
  for (const { from, to, label } of links) {
    const size = compact ? {} : { width: label.length * 6, height: 14, labelpos: 'c' };
    graph.setEdge(idOf(from), idOf(to), size);
  }
  layout(graph);

  const centreOf = (name: string): Point => graph.node(idOf(name)) as Point;
  const [dx, dy] = rankdir === 'LR' ? [box.width / 2, 0] : [0, box.height / 2];
  const edges = links.map((link) => {
    const [from, to] = [centreOf(link.from), centreOf(link.to)];
    const { points, x, y } = graph.edge(idOf(link.from), idOf(link.to)) as { points: Point[] } & Point;
    // Between neighbouring ranks, one curve is calmer than two.
    const bends = compact && points.length === 3 ? [] : points.slice(1, -1);
    const end =
      rankdir === 'LR' ? { x: to.x - dx - ARROW_GAP, y: to.y } : { x: to.x, y: to.y - dy - ARROW_GAP };
    const route = [{ x: from.x + dx, y: from.y + dy }, ...bends, end];
    return { ...link, path: curveThrough(route, rankdir), middle: { x, y: y > from.y + 1 ? y + 15 : y - 7 } };
  });
  const corners = components.map(({ name }) => {
    const { x, y } = centreOf(name);
    return [name, { x: x - box.width / 2, y: y - box.height / 2 }] as const;
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  const scale = Math.min(1, room / width, TALLEST / height);
  return { compact, width, height, scale, box, corners: new Map(corners), edges };
}

function labelOf({ stream, grouping, fields }: GraphNode['inputs'][number]): string {
  const how = grouping === 'byFields' ? `by ${fields!.join(', ')}` : grouping;
  return stream === 'default' ? how : `${stream}: ${how}`;
}

function curveThrough(points: readonly Point[], rankdir: 'LR' | 'TB'): string {
  const steps = points.slice(1).map(({ x, y }, index) => {
    const last = points[index]!;
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return rankdir === 'LR'
      ? `C${midX},${last.y} ${midX},${y} ${x},${y}`
      : `C${last.x},${midY} ${x},${midY} ${x},${y}`;
  });
  return `M${points[0]!.x},${points[0]!.y}${steps.join('')}`;
}
