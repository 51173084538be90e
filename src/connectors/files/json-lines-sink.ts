import type { Bolt } from '../../api/index.js';
import { toJson } from '../../toolkit.js';
import { fileSink, type FileSinkOptions } from './file-sink.js';
import { checkPath } from './file-pattern.js';
import type { OutputFormat } from './output-format.js';

export const JSON_LINES: OutputFormat = {
  text: async ({ tuples }) => tuples.map((tuple) => `${toJson(tuple)}\n`).join(''),
  preamble: '',
  blanksTornLines: true,
};

/**
 * Appends each tuple to a file as a line of JSON: exactly once in a checkpointed topology, and otherwise at
 * least once. "{task}" in the path stands for the task's index, ".gz" asks for gzip, and "-" is standard output.
 */
export function jsonLinesSink(path: string | undefined, options: FileSinkOptions = {}): Bolt<object, never> {
  return fileSink('jsonLinesSink', checkPath('jsonLinesSink', path, 'output'), options, JSON_LINES);
}
