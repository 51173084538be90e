import { expect, onTestFinished, test } from 'vitest';
import { project } from '../bundle/project.js';
import { CliProcess } from '../support/cli-process.js';
import { reservePort } from '../support/ports.js';

// A container's first process would ignore a signal that it does not handle.
test.each(['nimbus', 'supervisor'])('%s handles SIGTERM while it waits for NATS', async (command) => {
  const env = { NATS_URL: `nats://127.0.0.1:${await reservePort()}`, HOME: project() };
  const daemon = new CliProcess([command], { env });
  onTestFinished(() => void daemon.kill());
  await daemon.printed(/127\.0\.0\.1/);
  daemon.signal('SIGTERM');
  expect(await daemon.exited).toMatchObject({ code: 0 });
});
