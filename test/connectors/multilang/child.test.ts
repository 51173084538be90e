import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Child } from '../../../src/connectors/multilang/child.js';
import { launchOf } from '../../../src/connectors/multilang/launch.js';

vi.mock('node:child_process', { spy: true });

test('a child whose folder cannot be made is not started', () => {
  vi.stubEnv('TMPDIR', join(import.meta.dirname, 'missing'));
  onTestFinished(() => vi.unstubAllEnvs());
  const launch = launchOf('shellBolt', { command: [process.execPath, '--version'] });
  expect(() => new Child({ assetPath: () => '.' }, launch, {})).toThrow('ENOENT');
  expect(spawn).not.toHaveBeenCalled();
});
