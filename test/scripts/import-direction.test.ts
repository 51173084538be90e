import { join } from 'node:path';
import { Linter } from 'eslint';
import { expect, test } from 'vitest';
import { root } from '../../scripts/command.js';
import { importDirection } from '../../scripts/import-direction.js';

const config = { plugins: { own: { rules: { importDirection } } }, rules: { 'own/importDirection': 2 } };

function complaints(folder, specifier) {
  const code = `import '${specifier}'; export * from '${specifier}'; await import('${specifier}');`;
  return new Linter({ cwd: root })
    .verify(code, config, join(root, 'src', folder, 'file.js'))
    .map(({ ruleId }) => ruleId);
}

test.each([
  ['cli', '../local/run.js'],
  ['worker/links', '../../cluster/cluster.js'],
  ['worker/links', '../codec/flat.js'],
  ['worker', './coordinator/coordinator.js'],
  ['worker/host', '../delivery/acking/acking.js'],
  ['worker/delivery/acking', './acker.js'],
  ['transport/nats', 'nats'],
  ['connectors/nats', 'nats'],
  ['connectors/nats', '../../transport/codec.js'],
  ['connectors/files', '../../api/index.js'],
  ['operators/windows', '../../api/index.js'],
  ['operators/windows', '../../toolkit.js'],
])('%s may import %s', (folder, specifier) => {
  expect(complaints(folder, specifier)).toEqual([]);
});

test.each([
  ['nimbus', '../worker/worker.js'],
  ['worker/links', '../../supervisor/slot.js'],
  ['worker/links', '../executor/executor.js'],
  ['worker/coordinator', '../worker.js'],
  ['worker/unlisted', '../model/layout.js'],
  ['worker/executor', '../delivery/acking/acker.js'],
  ['worker/delivery/acking', '../checkpointing/batch-ids.js'],
  ['transport', '../actors/mailbox.js'],
  ['api', '../platform/clock.js'],
  ['api', '../operators/index.js'],
  ['worker/state', '../../operators/index.js'],
  ['operators', '../worker/worker.js'],
  ['cluster', 'nats'],
  ['cli', '../connectors/files/index.js'],
  ['cli', 'natstorm/files'],
  ['connectors/files', '../../transport/codec.js'],
  ['connectors/files', '../../api/bolt.js'],
  ['operators/windows', '../../values/names.js'],
  ['api', '../graph/validate.js'],
  ['dashboard', '../cluster/cluster.js'],
])('%s may not import %s, in any form', (folder, specifier) => {
  expect(complaints(folder, specifier)).toEqual(Array(3).fill('own/importDirection'));
});
