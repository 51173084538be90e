/**
 * How a lookup reads its results: as `pg` does, but for the values that `pg` would change, or that could not
 * travel in a tuple. What a user's own parser makes of them, such as a string for a date, is left alone.
 */
import type pg from 'pg';
import { checkDigitsKept, messageOf } from '../../toolkit.js';
import { BadValue } from './query.js';
import { parseTime } from './time.js';

type Parser = (text: string) => unknown;
type ParserOf = (oid: number) => Parser;

/** Given a value's text and what the connection's parser made of it, returns the value to emit. */
type Correction = (text: string, parsed: unknown, parserOf: ParserOf) => unknown;

const TEXT_ARRAY = 1009;
const NUMERIC = 1700;

/** `pg` reads a time without a zone in the host's zone, and gives a number for `infinity`. */
const time: Correction = (text, parsed) => {
  const isFromPg = parsed instanceof Date || parsed === Infinity || parsed === -Infinity || parsed === null;
  if (!isFromPg) return parsed;
  const date = parseTime(text);
  if (date) return date;
  throw new BadValue(`a Date cannot hold "${text}": cast it to text in the query`);
};

/** `pg` gives a class instance. */
const interval: Correction = (text, parsed) =>
  parsed instanceof Object && 'toPostgres' in parsed ? text : parsed;

/** `pg` rounds the members of a `numeric[]`, though not a lone `numeric`. */
const numeric: Correction = (text, parsed, parserOf) =>
  typeof parsed === 'number' ? parserOf(NUMERIC)(text) : parsed;

/** `pg` rounds a 64-bit id in JSON, and two ids may then be one. */
const json: Correction = (text, parsed) => {
  try {
    checkDigitsKept(text, parsed);
  } catch (error) {
    throw new BadValue(`a JSON column ${messageOf(error)}, or cast the column to text in the query`);
  }
  return parsed;
};

function inArray(correct: Correction): Correction {
  return (text, parsed, parserOf) => {
    const walk = (texts: unknown, values: unknown): unknown => {
      if (typeof texts === 'string') return correct(texts, values, parserOf);
      return Array.isArray(texts) && Array.isArray(values)
        ? texts.map((item, at) => walk(item, values[at]))
        : values;
    };
    return walk(parserOf(TEXT_ARRAY)(text), parsed);
  };
}

const CORRECTIONS = new Map<number, Correction>([
  [114, json],
  [199, inArray(json)],
  [3802, json], // jsonb
  [3807, inArray(json)],
  [1082, time], // date
  [1182, inArray(time)],
  [1114, time], // timestamp
  [1115, inArray(time)],
  [1184, time], // timestamptz
  [1185, inArray(time)],
  [1186, interval],
  [1187, inArray(interval)],
  [1231, inArray(numeric)],
]);

export function resultTypes(client: pg.PoolClient): pg.CustomTypesConfig {
  const parserOf = client.getTypeParser.bind(client) as ParserOf;
  return {
    getTypeParser(oid: number): Parser {
      const parse = parserOf(oid);
      const correct = CORRECTIONS.get(oid);
      return correct ? (text) => correct(text, parse(text), parserOf) : parse;
    },
  };
}
