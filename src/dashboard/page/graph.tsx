import type { JSX } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import type { ComponentMetrics } from '../../client/index.js';
import { amount, duration, percent } from '../../values/quantities.js';
import type { Alert } from './alerts.js';
import { drawingFor, type Drawing, type Edge } from './graph-layout.js';
import { LoadBar, loadInWords, Pill, rate, toneOf, type Tone } from './parts.js';
import { useWidth } from './use-width.js';

const LEGEND: readonly (readonly [Tone, string])[] = [
  ['good', 'has room'],
  ['warn', 'busy'],
  ['bad', 'saturated or stuck'],
  ['held', 'blocked by a bolt downstream'],
];

interface GraphProps {
  readonly components: readonly ComponentMetrics[];
  readonly alerts: readonly Alert[];
  readonly selected: string;
  readonly choose: (component: string) => void;
}

export function Graph(props: GraphProps): JSX.Element {
  const { components, selected } = props;
  const [frame, room] = useWidth();
  const shape = JSON.stringify(components.map(({ name, inputs }) => [name, inputs]));
  const drawing = useMemo(() => (room > 0 ? drawingFor(components, room) : undefined), [shape, room]);
  useLayoutEffect(() => {
    const box = drawing?.boxes.get(selected);
    if (!drawing || !box) return;
    const { clientWidth, clientHeight } = frame.current!;
    const { scale } = drawing;
    const [x, y] = [(box.x + box.width / 2) * scale, (box.y + box.height / 2) * scale];
    frame.current!.scrollTo(x - clientWidth / 2, y - clientHeight / 2);
  }, [drawing, selected]);
  return (
    <section class="card" aria-label="Graph">
      <div class="graph" ref={frame}>
        {drawing && <Picture {...props} drawing={drawing} />}
      </div>
      <div class="legend">
        {LEGEND.map(([tone, meaning]) => (
          <span class={tone}>{meaning}</span>
        ))}
      </div>
    </section>
  );
}

function Picture({
  components,
  alerts,
  selected,
  choose,
  drawing,
}: GraphProps & { drawing: Drawing }): JSX.Element {
  const { width, height, scale, compact, boxes, edges } = drawing;
  const named = new Map(components.map((own) => [own.name, own]));
  // A blocked sender is held up only by those of its readers that have a queue.
  const isHeld = ({ from, to }: Edge): boolean =>
    toneOf(named.get(from)!) === 'held' && named.get(to)!.queued > 0;
  const isNear = ({ from, to }: Edge): boolean => from === selected || to === selected;
  const classOf = (edge: Edge): string =>
    [
      'edge',
      isNear(edge) && 'near',
      isHeld(edge) && 'held',
      !named.get(edge.from)!.emittedPerSecond && 'still',
    ]
      .filter(Boolean)
      .join(' ');
  return (
    <div
      class={compact ? 'picture compact' : 'picture'}
      style={{ width: `${width}px`, height: `${height}px`, zoom: scale }}
    >
      <svg width={width} height={height} aria-hidden="true">
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX="5"
          refY="4"
          markerWidth="8"
          markerHeight="8"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {edges
          .toSorted((a, b) => Number(isNear(a)) - Number(isNear(b)))
          .map((edge) => (
            <g class={classOf(edge)}>
              <title>{`${edge.from} → ${edge.to}: ${edge.label}`}</title>
              <path d={edge.path} marker-end="url(#arrow)" />
              {!compact && (
                <text x={edge.middle.x} y={edge.middle.y}>
                  {edge.label}
                </text>
              )}
            </g>
          ))}
      </svg>
      {components.map((own) => {
        const { x, y, ...box } = boxes.get(own.name)!;
        const alert = alerts.find(({ component }) => component === own.name);
        const tone = !own.measured ? 'quiet' : own.stuck ? 'bad' : toneOf(own);
        return (
          <button
            class={`node ${own.kind} ${tone}`}
            style={{ left: `${x}px`, top: `${y}px`, width: `${box.width}px`, height: `${box.height}px` }}
            aria-label={own.name}
            aria-pressed={own.name === selected}
            title={[own.name, ...own.steps.map(({ name }) => name)].join(' → ')}
            onClick={() => choose(own.name)}
          >
            {alert && <Pill tone={alert.tone}>{alert.label}</Pill>}
            {compact ? <Brief own={own} /> : <Detail own={own} />}
          </button>
        );
      })}
    </div>
  );
}

function Brief({ own }: { own: ComponentMetrics }): JSX.Element {
  return (
    <>
      <b>{own.name}</b>
      {own.measured && (
        <span class="line">
          <span>{flowOf(own)}</span>
          <span class="share">{percent(toneOf(own) === 'held' ? own.blocked : own.busy)}</span>
        </span>
      )}
    </>
  );
}

function Detail({ own }: { own: ComponentMetrics }): JSX.Element {
  const { name, kind, executors, measured, latencyMs, queued, lag } = own;
  const waiting =
    kind === 'bolt' ? `${amount(queued)} queued` : lag === undefined ? '' : `lag ${amount(lag)}`;
  return (
    <>
      <span class="line">
        <b>{name}</b>
        <span>
          {kind} {executors > 0 && `×${executors}`}
        </span>
      </span>
      {measured && (
        <>
          <span class="line">
            <strong>{flowOf(own)}</strong>
            <span>{latencyMs && duration(latencyMs.p50)}</span>
          </span>
          <LoadBar load={own} />
          <span class="line">
            <span class="share">{loadInWords(own)}</span>
            <span>{waiting}</span>
          </span>
        </>
      )}
    </>
  );
}

function flowOf({ kind, emittedPerSecond, executedPerSecond }: ComponentMetrics): string {
  return rate(kind === 'spout' ? emittedPerSecond : executedPerSecond);
}
