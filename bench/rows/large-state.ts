import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'nats';
import { encode } from '../../src/transport/codec.js';
import { now } from '../measure/protocol.js';
import { sum } from '../measure/statistics.js';
import { measureWindow } from '../measure/steady-window.js';
import { until } from '../measure/until.js';
import type { Row } from '../row.js';
import { keyOf } from '../topologies/keys.js';
import { withKeys } from '../workloads/keys.js';

/** Checkpoints come each second, so each finds 1% changed. */
const SHAPE = { keys: 1_000_000, tasks: 1, rate: 10_000 };

/** Listens in on the writes to the checkpoints' bucket, whose keys start with the run and the checkpoint. */
async function meanCheckpointBytes(url: string, seconds: number): Promise<number> {
  const connection = await connect({ servers: url });
  const bytes = new Map<string, number>();
  connection.subscribe('$KV.*.>', {
    callback(_error, { subject, data }) {
      const [, bucket, , checkpoint] = subject.split('.');
      if (bucket!.endsWith('checkpoints') && data.length > 0)
        bytes.set(checkpoint!, (bytes.get(checkpoint!) ?? 0) + data.length);
    },
  });
  try {
    await sleep(seconds * 1000);
    await until('three checkpoints', () => bytes.size >= 3);
  } finally {
    await connection.close();
  }
  // The first and the last may have been heard only in part.
  const whole = [...bytes.values()].slice(1, -1);
  return sum(whole) / whole.length;
}

function encodedStateBytes(): number {
  const keys = Array.from({ length: SHAPE.keys }, (_, key) => keyOf(key));
  return encode([keys, keys.map(() => 1)]).length;
}

export const largeState: Row = {
  name: 'large-state',
  lines: [
    {
      work: 'A million keys, 1% changing: longest stall',
      figure: 'stallMs',
      unit: 'ms',
      target: { atMost: 50 },
    },
    { work: '… written per checkpoint', figure: 'checkpointMb', unit: 'MB' },
    { work: '… of the encoded keys and values', figure: 'ofState', unit: '%', target: { atMost: 1.5 } },
    { work: '… kill -9 to first tuple, restored', figure: 'restoreMs', unit: 'ms', target: { atMost: 5000 } },
  ],
  measure({ scratch, seconds }) {
    return withKeys(scratch, SHAPE, async (running, probe) => {
      const [bytes] = await Promise.all([
        meanCheckpointBytes(running.url, seconds),
        measureWindow(running, probe, 'tally', seconds),
      ]);
      const stallMs = (await probe.report('tally'))[0]!.longestGapMs!;

      const killedAt = now();
      process.kill(probe.pids('tally')[0]!, 'SIGKILL');
      const firsts = (): number[] => probe.meters('tally').map(({ samples }) => samples.at(-1)?.first ?? 0);
      const restoredAt = await until('the restore', () => firsts().find((first) => first > killedAt));
      return {
        stallMs,
        checkpointMb: bytes / 1e6,
        ofState: (100 * bytes) / encodedStateBytes(),
        restoreMs: restoredAt - killedAt,
      };
    });
  },
};
