import {
  quote,
  TopologyError,
  type AnyExecute,
  type Declared,
  type FieldList,
  type StreamLists,
  type StreamsOf,
  type TupleOf,
  type WithLate,
} from '../../toolkit.js';
import type { Bolt, EventTime, Named, NoStreams, Output, Task } from '../../api/index.js';
import { JoinKeyTypes } from './join-key-types.js';
import { shapeOf, type BySession, type ByTime } from './shape.js';
import { sidesOf, type Side, type Sided } from './sides.js';
import { boltFor, checkSettings } from './window-hooks.js';
import { KeyCodec, keyFieldsOf, type KeyFields } from './window-key.js';
import type { AnyOutput, FiredWindow, WindowPlan, WindowTask } from './window-task.js';
import type { FieldsOf, WindowBounds, WindowedHooks } from './windowed-bolt.js';

/** A window's pairs can far outnumber its tuples, so they are sent on in lots. */
const PAIRS_AT_ONCE = 256;

/** Two tuples with the same key, in the same window. In a left join, `Right` includes `undefined`. */
export interface Joined<Left, Right> extends WindowBounds<unknown> {
  readonly left: Left;
  readonly right: Right;
}

type Sides<Left, Right> = { readonly left: Left; readonly right: Right };
type Shared<Left, Right> = Record<keyof Left & keyof Right, unknown>;

interface FieldNames<Left, Right> {
  /** The fields that must be equal: the same on both sides, or named for each. Null or missing matches nothing. */
  readonly key: KeyFields<Shared<Left, Right>> | Sides<KeyFields<Left>, KeyFields<Right>>;
  readonly time?: EventTime & { readonly field: keyof Shared<Left, Right> | Sides<keyof Left, keyof Right> };
}

/** Defines a bolt with the inputs `left` and `right`, whose `execute` is called for each pair as its window closes. */
export function windowedJoin<
  const Fields extends FieldList = [],
  const Lists extends StreamLists = NoStreams,
  Left = unknown,
  Right = unknown,
  Type extends 'inner' | 'left' = 'inner',
  Tuple = TupleOf<Fields>,
  Streams = StreamsOf<Lists>,
  Self = undefined,
  const Time extends EventTime | undefined = undefined,
>(
  definition: WindowedHooks<Tuple, Streams, Self> & {
    readonly window: ByTime | BySession;
    /** `'left'` also gives each left tuple that has no match. `'inner'` by default. */
    readonly type?: Type;
    /** Without it, a tuple's time is the clock's when it arrives. */
    readonly time?: Time;
    readonly execute: (
      pair: Joined<Left, Right | NoInfer<Type extends 'left' ? undefined : never>>,
      out: Output<Tuple, Streams>,
      self: Self,
    ) => unknown;
  } & NoInfer<FieldNames<FieldsOf<Left>, FieldsOf<Exclude<Right, undefined>>>> &
    Declared<Fields, Lists, Tuple, Streams>,
): NoInfer<
  Bolt<
    Named<Sides<Left, Exclude<Right, undefined>>>,
    Tuple,
    WithLate<Streams, Time, Left | Exclude<Right, undefined>>
  >
>;

export function windowedJoin(definition: object): unknown {
  checkSettings('windowedJoin', definition, 'type');
  const user = definition as AnyDefinition;
  const { window, key, type = 'inner', execute, ...settings } = user;
  const shape = shapeOf(window);
  if (shape.kind === 'count')
    throw new TopologyError('a join cannot go by count: give its window a length or a gap');
  if (type !== 'inner' && type !== 'left')
    throw new TopologyError(`the join's type is ${quote(type)}: choose "inner" or "left"`);
  const keys = (
    key && typeof key === 'object' && !Array.isArray(key) ? key : { left: key, right: key }
  ) as Sides<unknown, unknown>;
  const keyedBy = { left: keyFieldsOf(keys.left), right: keyFieldsOf(keys.right) };
  const codecs = { left: new KeyCodec(keys.left), right: new KeyCodec(keys.right) };
  if (keyedBy.left.length !== keyedBy.right.length)
    throw new TopologyError("the two sides of the join's key differ in length: name as many fields on each");

  const keyIn = (side: Side, tuple: unknown): unknown[] =>
    keyedBy[side].map((field) => (tuple as Record<string, unknown>)[field]);
  const hasNullKey = (side: Side, tuple: unknown): boolean =>
    keyIn(side, tuple).some((value) => (value ?? null) === null);

  function fire({ tuples, ...bounds }: FiredWindow, out: AnyOutput, self: unknown): unknown {
    const { types, own } = self as JoinSelf;
    const { left: lefts, right: rights } = sidesOf(tuples as unknown[]);
    const [side, tuple] = (tuples as Sided[])[0]!;
    // Windows that natstorm 0.1.0 stored may hold right tuples with such a key.
    if (hasNullKey(side, tuple)) rights.length = 0;
    else if (lefts.length === 0 || rights.length === 0) types.checkUnmatched(side, keyIn(side, tuple));
    if (rights.length === 0 && type === 'left') rights.push(undefined);
    return lefts.length > 0 && rights.length > 0 ? givePairs(bounds, lefts, rights, out, own) : undefined;
  }

  async function givePairs(
    bounds: WindowBounds<unknown>,
    lefts: unknown[],
    rights: unknown[],
    out: AnyOutput,
    self: unknown,
  ): Promise<void> {
    let pairs = 0;
    for (const left of lefts) {
      for (const right of rights) {
        const result = execute.call(user, { ...bounds, left, right }, out, self);
        if (result !== undefined) await (result as PromiseLike<unknown>);
        if (++pairs % PAIRS_AT_ONCE === 0) await out.ready();
      }
    }
  }

  const reader =
    (side: Side): AnyExecute =>
    (tuple, out, self) => {
      const task = self as WindowTask;
      const key = codecs[side].read(tuple);
      if (key === undefined) return out.reject(codecs[side].complaint(tuple));
      if (!hasNullKey(side, tuple)) (task.self as JoinSelf).types.note(side, keyIn(side, tuple));
      // Only a left join has any use for a tuple that can match nothing.
      else if (side === 'right' || type === 'inner') return undefined;
      return task.add(key, [side, tuple], out);
    };
  const hooks = {
    time: user.time,
    prepare: async (task: Task): Promise<JoinSelf> => ({
      types: new JoinKeyTypes(task, keyedBy),
      own: await user.prepare?.(task),
    }),
    finish: (out: AnyOutput, self: unknown) => user.finish?.(out, (self as JoinSelf).own),
    cleanup: (self: unknown) => user.cleanup?.((self as JoinSelf).own),
  };
  return boltFor(
    { shape, key: keyedBy, keys: codecs.left, user: hooks, fire, recordOf: sidesOf },
    { ...settings, keyedBy, inputs: { left: reader('left'), right: reader('right') } },
  );
}

interface JoinSelf {
  readonly types: JoinKeyTypes;
  /** What the user's `prepare` returned. */
  readonly own: unknown;
}

type AnyDefinition = WindowPlan['user'] & {
  readonly window: ByTime | BySession;
  readonly key: unknown;
  readonly type?: string;
  readonly execute: (pair: Joined<unknown, unknown>, out: AnyOutput, self: unknown) => unknown;
};
