/** Encoded. It leaves room for a frame, or a dead letter's error, in one NATS message. */
export const MAX_TUPLE_BYTES = 1_000_000;
export const MAX_VALUE_DEPTH = 100;
/** Far above a tuple's, since state holds tuples inside lists and objects of its own. */
export const MAX_STATE_DEPTH = 1000;
export const MAX_POSITION_BYTES = 16 * 1024;
export const MAX_NAME_LENGTH = 64;
export const MAX_FIELDS = 1000;
export const MAX_COMPONENTS = 1000;
export const MAX_TASKS = 20_000;
/** Of one task's own. */
export const MAX_METRICS = 100;
export const MAX_WORKERS = 1000;
export const MAX_CONCURRENCY = 10_000;
/** Node's timers overflow soon after. */
export const MAX_DURATION_MS = 24 * 24 * 3_600_000;
/** Windows and expiry set none of Node's timers. */
export const MAX_WINDOW_MS = 3660 * 24 * 3_600_000;
export const MAX_WINDOW_COUNT = 1_000_000_000;
