export { fileLines, type FileLinesOptions } from './file-lines.js';
export { MAX_LINE_BYTES } from './line-reader.js';
