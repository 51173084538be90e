/** How the sources that read from a broker make tuples of its records. */
import { fatal, type Schema, type Spout } from '../api/index.js';
import {
  ANY_FIELDS,
  checkSchema,
  conform,
  isFatal,
  messageOf,
  TopologyError,
  tupleFromJson,
} from '../toolkit.js';

type Members = Record<string, unknown>;

export interface DecodingOptions<Tuple, Input> {
  /** The members to emit. Others are left out. By default, all. */
  readonly fields?: readonly (keyof Tuple & string)[] | undefined;
  /** Checks each record, and makes the tuple of it. One that it refuses is a dead letter. */
  readonly schema?: Schema<Tuple> | undefined;
  /** In place of reading each record as JSON. It may give `undefined` to pass over one. From Kafka it gets tombstones too. */
  readonly parse?: ((input: Input) => Tuple | undefined) | undefined;
}

/** Gives undefined to pass over the input, and throws if it makes no tuple. */
export type Decode<Input> = (input: Input) => Members | undefined;

/** What an input holds if there is no `parse`: JSON text, a value that a registry's schema has decoded, or nothing. */
export type Contents = string | { readonly decoded: unknown } | undefined;

/** What a spout with these options declares of its tuples. */
export function declared<Tuple>({ fields, schema }: DecodingOptions<Tuple, never>): Pick<Spout, 'schema'> & {
  readonly fields: readonly string[];
} {
  return { fields: (!schema && fields) || ANY_FIELDS, schema };
}

export function decoderOf<Tuple, Input>(
  connector: string,
  { fields, schema, parse }: DecodingOptions<Tuple, Input>,
  contentsOf: (input: Input) => Contents,
): Decode<Input> {
  if (fields !== undefined && !Array.isArray(fields))
    throw new TopologyError(`the fields of ${connector} are not a list: write them as in ["id", "total"]`);
  if (schema) checkSchema(connector, schema);
  const names: readonly string[] | undefined = fields;

  function membersOf(value: unknown, maker: string): Members {
    if (value instanceof Promise)
      throw fatal(`the parse of ${connector} is async: do that work in a later step or bolt`);
    if (typeof value !== 'object' || value === null || Array.isArray(value))
      throw new Error(`${maker} gave something other than an object`);
    if (!names) return { ...value };
    const members: Members = {};
    for (const name of names)
      members[name] = Object.hasOwn(value, name) ? (value as Members)[name] : undefined;
    return members;
  }

  function read(input: Input): string | Members | undefined {
    if (parse) {
      const value = parse(input);
      return value === undefined ? undefined : membersOf(value, 'parse');
    }
    const contents = contentsOf(input);
    return typeof contents === 'object' ? membersOf(contents.decoded, 'its schema') : contents;
  }

  return (input) => {
    const record = read(input);
    if (record === undefined) return undefined;
    try {
      const members = typeof record === 'string' ? tupleFromJson(record, names) : record;
      return schema ? conform(schema, members) : members;
    } catch (cause) {
      throw isFatal(cause) ? cause : new Error(`it ${messageOf(cause)}`, { cause });
    }
  };
}
