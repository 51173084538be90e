import { fatal, isFatal, messageOf, TopologyError } from '../values/errors.js';
import { excerptOf } from '../values/excerpt.js';
import { ANY_FIELDS } from './fields.js';
import type { SpoutOutput } from './output.js';
import type { Spout } from './spout.js';
import type { Issue, Schema } from './standard-schema.js';

const MAX_ISSUES_SHOWN = 5;

type AnyOutput = SpoutOutput<unknown, Record<string, unknown>>;

export function checkSchema(source: string, schema: unknown): void {
  if (typeof (schema as Schema<unknown> | null)?.['~standard']?.validate === 'function') return;
  throw new TopologyError(
    `the schema of ${source} is not a Standard Schema: give one of zod, valibot or arktype, for example`,
  );
}

/** What the schema makes of a record. If it is refused, this throws an error that completes "the record …". */
export function conform(schema: Schema<unknown>, record: unknown): Record<string, unknown> {
  const verdict = schema['~standard'].validate(record);
  if (verdict instanceof Promise) {
    verdict.catch(() => {});
    // Zod answers with a promise too when a transform throws.
    throw new Error(
      'was not judged at once by its schema, which is async or threw: await things in mapAsync',
    );
  }
  const { value, issues } = verdict;
  if (issues) {
    const more = issues.length > MAX_ISSUES_SHOWN ? `; and ${issues.length - MAX_ISSUES_SHOWN} more` : '';
    const shown = Array.from(issues).slice(0, MAX_ISSUES_SHOWN).map(describeIssue);
    throw new Error(`does not fit its schema: ${shown.join('; ')}${more}`);
  }
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return value as Record<string, unknown>;
  throw fatal('a schema gave something other than an object: have it describe a record');
}

function describeIssue({ message, path = [] }: Issue): string {
  const member = Array.from(path, (part) => String(typeof part === 'object' ? part.key : part)).join('.');
  return member ? `${member}: ${message}` : message;
}

/** The same spout, emitting what the schema makes of each tuple. One that it refuses is a dead letter. */
export function validated<Tuple extends object, Streams>(
  source: Spout<unknown, Streams>,
  schema: Schema<Tuple>,
): Spout<Tuple, Streams> {
  checkSchema('a spout', schema);
  if (source.ack || source.fail)
    throw new TopologyError(
      'a spout with ack or fail would never hear of a refused tuple: check it in the spout',
    );

  const checking = (out: AnyOutput): AnyOutput => ({
    emit(record, options) {
      let tuple;
      try {
        tuple = conform(schema, record);
      } catch (error) {
        if (isFatal(error)) throw error;
        return reject(out, `the record ${messageOf(error)}`, record);
      }
      out.emit(tuple, options);
    },
    emitTo: (stream, tuple, options) => out.emitTo(stream, tuple, options),
    reject: (reason, record) => out.reject(reason, record),
    end: () => out.end(),
    endSplit: (split) => out.endSplit(split),
    caughtUp: (split) => out.caughtUp(split),
    behind: (split) => out.behind(split),
    idle: (afterMs) => out.idle(afterMs),
    ready: () => out.ready(),
  });
  const outputs = new WeakMap<AnyOutput, AnyOutput>();
  const nextTuple = (out: AnyOutput, self: unknown): unknown =>
    source.nextTuple(outputs.get(out) ?? outputs.set(out, checking(out)).get(out)!, self);
  return Object.freeze({ ...source, fields: ANY_FIELDS, schema, nextTuple }) as Spout<Tuple, Streams>;
}

function reject(out: AnyOutput, reason: string, record: unknown): void {
  try {
    out.reject(reason, { record });
  } catch {
    // It is too large for a dead letter, or is not plain data.
    out.reject(reason, { excerpt: excerptOf(record) });
  }
}
