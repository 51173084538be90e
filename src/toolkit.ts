/** `natstorm/toolkit`: what authors of connectors and operators need besides the SDK. docs/toolkit.md describes it. */
export type { AnyExecute, BoltHooks, WithLate } from './api/bolt.js';
export { MAX_TIME, likelyUnit, millisecondsOf } from './api/event-time.js';
export {
  ANY_FIELDS,
  WHOLE_TUPLE,
  type Declared,
  type FieldList,
  type StreamLists,
  type StreamsOf,
  type TupleOf,
} from './api/fields.js';
export type { FusedSteps, StepHost, StepLetter, StepOutput, StepProbe, StepRunner } from './api/fusion.js';
export { DEFAULT_STREAM, taskIds, type GroupingKind, type InputSpec } from './api/graph.js';
export { isBookkeeping, OPERATOR_STORES } from './api/operator-stores.js';
export type { Addressing } from './api/output.js';
export { waitAskedBy } from './api/retry-after.js';
export { checkSchema, conform } from './api/schema.js';
export type { OperatorState } from './api/state.js';
export type { StandInSource } from './api/topology.js';
export { hooksThrough } from './api/wrapped-spout.js';
export { checkCount } from './values/count.js';
export { parseDuration, parseDurationOrZero } from './values/duration.js';
export { isFatal, messageOf, TopologyError } from './values/errors.js';
export { excerptOf } from './values/excerpt.js';
export { Heap } from './values/heap.js';
export { checkDigitsKept, isJson, toJson, tupleFromJson, withBigInts } from './values/json.js';
export { hashKey } from './values/key-hash.js';
export { isPromise, isRecord } from './values/kinds.js';
export { MAX_NAME_LENGTH, MAX_TUPLE_BYTES, MAX_WINDOW_COUNT, MAX_WINDOW_MS } from './values/limits.js';
export { maskText } from './values/masking.js';
export { checkName, quote, quoteAll } from './values/names.js';
export { payloadOf } from './values/payload.js';
export { inBatches, Semaphore } from './values/semaphore.js';
export { parseSize } from './values/size.js';
export { CannotTravel, copyIfPlain, copyOf, Snapshot } from './values/snapshot.js';
