import { MAX_PAYLOAD_BYTES, TransportError, type StoreOptions } from './transport.js';

// What both back ends accept. NATS itself misreads, drops or hangs up on much of what is refused here.

/** A stored value shares its message with the header of a compare-and-set. */
export const MAX_VALUE_BYTES = MAX_PAYLOAD_BYTES - 128;
export const STORE_TIMEOUT_MS = 2500;

function rule(kind: string, pattern: RegExp, maxLength: number, advice: string): (name: string) => void {
  return (name) => {
    if (name.length <= maxLength && pattern.test(name)) return;
    const shown = JSON.stringify(name.length > 80 ? `${name.slice(0, 80)}...` : name);
    throw new TransportError(
      'refused',
      `${shown} is not a valid ${kind}: use ${advice}, up to ${maxLength} characters`,
    );
  };
}

const dotted = (token: string): RegExp => new RegExp(`^${token}(?:\\.${token})*$`);
const wildcarded = (token: string): RegExp => new RegExp(`^(?:(?:${token}|\\*)\\.)*(?:${token}|\\*|>)$`);

// Wider than a key's token, since other clients choose their own reply subjects.
const SUBJECT_TOKEN = '[^\\x00-\\x20\\x7f.*>]+';
const KEY_TOKEN = '[\\w-]+';
const KEY_ADVICE = 'dot-separated tokens of letters, digits, _ and -';

export const checkSubject = rule(
  'subject',
  dotted(SUBJECT_TOKEN),
  1024,
  'dot-separated tokens without spaces or wildcards',
);
export const checkSubjectFilter = rule(
  'subject filter',
  wildcarded(SUBJECT_TOKEN),
  1024,
  'dot-separated tokens without spaces, * or a final >',
);
export const checkKey = rule('key', dotted(KEY_TOKEN), 1024, KEY_ADVICE);
export const checkKeyFilter = rule(
  'key filter',
  wildcarded(KEY_TOKEN),
  1024,
  `${KEY_ADVICE}, * or a final >`,
);
export const checkBucket = rule('bucket name', /^[\w-]+$/, 200, 'letters, digits, _ and -');
export const checkObjectName = rule('object name', /^[\x21-\x7e]+$/, 1024, 'printable ASCII without spaces');

export function checkMessage(subject: string, data: Uint8Array): void {
  checkSubject(subject);
  if (data.length > MAX_PAYLOAD_BYTES) throw tooLarge(`a message to ${subject}`, data, MAX_PAYLOAD_BYTES);
}

export function checkEntry(key: string, value: Uint8Array): void {
  checkKey(key);
  if (value.length > MAX_VALUE_BYTES) throw tooLarge(`the value for ${key}`, value, MAX_VALUE_BYTES);
}

function tooLarge(what: string, bytes: Uint8Array, limit: number): TransportError {
  return new TransportError('too-large', `${what} is ${bytes.length} bytes, over the limit of ${limit}`);
}

export function replicasFor(bucket: string, options: StoreOptions, clustered: boolean): number {
  const replicas = options.replicas ?? (clustered ? 3 : 1);
  if (!Number.isInteger(replicas) || replicas < 1 || replicas > 5) {
    throw new TransportError('refused', `${bucket} cannot have ${replicas} replicas: ask for 1 to 5`);
  }
  if (replicas > 1 && !clustered) {
    throw new TransportError(
      'refused',
      `${bucket} cannot have ${replicas} replicas on a single NATS server: ask for 1, or cluster the servers`,
    );
  }
  return replicas;
}

/** NATS keeps a bucket's first TTL without a word, and the wrong one loses records or keeps dead ones. */
export function checkSameTtl(bucket: string, actualMs: number, wantedMs: number): void {
  if (actualMs === wantedMs) return;
  throw new TransportError(
    'refused',
    `bucket ${bucket} exists with a TTL of ${actualMs} ms, not ${wantedMs} ms (0 is none): change its TTL or remove it`,
  );
}

/** What an entry counts against `maxBytes`, near enough to JetStream's own sum. */
export function storedSize(bucket: string, key: string, value: Uint8Array): number {
  return 35 + bucket.length + key.length + value.length;
}

export function objectStoreFull(bucket: string, maxBytes: number): TransportError {
  return new TransportError(
    'full',
    `the object store ${bucket} would be over its limit of ${maxBytes} bytes: kill a topology, or wait for unused code to be swept`,
  );
}

export function bucketFull(bucket: string): TransportError {
  return new TransportError('full', `bucket ${bucket} is full: erase entries to make room`);
}
