export { fileLines, type FileLinesOptions } from './file-lines.js';
export { jsonLinesSink } from './json-lines-sink.js';
export { jsonLines, type JsonLinesOptions } from './json-lines.js';
export { MAX_LINE_BYTES } from './line-reader.js';
