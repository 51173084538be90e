import { batchSink, fatal, type Bolt } from '../../api/index.js';
import { isInCodeFolder } from './code-folders.js';
import { toJson } from '../../toolkit.js';
import { checkPath } from './line-spout.js';
import { OutputFile } from './output-file.js';

const TASK = '{task}';

/**
 * Appends each tuple to a file as a line of JSON: exactly once in a checkpointed topology, and otherwise at
 * least once. "{task}" in the path stands for the task's index.
 */
export function jsonLinesSink(path: string | undefined): Bolt<object, never> {
  const pattern = checkPath('jsonLinesSink', path, 'output');
  return batchSink<object, OutputFile>({
    prepare(task) {
      if (task.count > 1 && !pattern.includes(TASK)) {
        throw fatal(
          `"${task.component}" has ${task.count} tasks, and each needs a file of its own: put ${TASK} in the path, as in "out-${TASK}.jsonl"`,
        );
      }
      const file = task.resolvePath(pattern.replaceAll(TASK, String(task.index)));
      if (isInCodeFolder(file)) {
        throw fatal(
          `${file} is in the unpacked bundle, which is removed after the run: give the sink a relative path, or one that does not come from __dirname or import.meta`,
        );
      }
      return OutputFile.create(file, task.report);
    },
    write({ tuples, id }, file) {
      const lines = Buffer.concat(tuples.map((tuple) => Buffer.from(`${toJson(tuple)}\n`)));
      return id ? file.appendOnce(lines, id) : file.append(lines);
    },
    lastCommitted: (id, file) => file.lastCommitted(id),
  });
}
