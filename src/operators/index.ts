export type { Aggregate } from './windows/contents.js';
export type { Period, WindowSettings } from './windows/shape.js';
export { windowedBolt, type Aggregated, type Window } from './windows/windowed-bolt.js';
export { windowedJoin, type Joined } from './windows/windowed-join.js';
