import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkpointBytes } from '../measure/checkpoint-writes.js';
import { Probe } from '../measure/probe.js';
import { peakResidentMb } from '../measure/processes.js';
import { now } from '../measure/protocol.js';
import { countAt, sum } from '../measure/statistics.js';
import { measureWindow } from '../measure/steady-window.js';
import { until } from '../measure/until.js';
import type { Figures, Row, Trial } from '../row.js';
import { ROCKSDB } from '../systems/flink.js';
import { natstorm, type RunningOnNatstorm } from '../systems/natstorm.js';
import { keyOf, newProfile, profilesChecksum, userOf, type Profile } from '../workloads/profiles.js';
import { toTheEnd } from '../workloads/to-the-end.js';

const MANY = 20_000_000;
const FEW = 2_000_000;
const IN_MEMORY = 100_000;
/** A window of measuring is this many times as long as other rows', so that it has merges of all sizes. */
const LONGER = 10;
const LIMIT_MS = 1_200_000;
const LOOKUPS = 500;
/** The flow is full again from the first half second that has this much of the earlier rate. */
const FULL_SHARE = 0.7;

type Watch = (running: RunningOnNatstorm, probe: Probe, rate: number) => Promise<Figures>;

/** One worker of 512 MB. `warm` says how many random updates come before the measuring. */
function onNatstorm(
  { scratch, seconds }: Trial,
  users: number,
  warm: number,
  then?: Watch,
): Promise<Figures> {
  const probe = new Probe(scratch);
  const args = { folder: probe.folder, users: String(users) };
  return natstorm.run({ topology: 'profiles', workers: 1, workerMemory: '512MB', args }, async (running) => {
    await until('the state to fill', () => probe.count('profiles') >= users + warm, LIMIT_MS);
    const { rate, cores } = await measureWindow(running, probe, 'profiles', LONGER * seconds);
    if (probe.pids('profiles').length > 1) throw new Error('the worker died');
    const peakMb = peakResidentMb(running.workerPids[0]!);
    const stallMs = (await probe.report('profiles'))[0]!.longestGapMs!;
    const more = await then?.(running, probe, rate);
    await audit(running, probe, users);
    return { rate, cores, peakMb, stallMs, ...more };
  });
}

async function audit({ client, name }: RunningOnNatstorm, probe: Probe, users: number): Promise<void> {
  probe.order({ stop: true });
  await client.wait(name);
  const read = (file: string): number[] =>
    readFileSync(join(probe.folder, file), 'utf8').split('\n').map(Number);
  if ((sum(read('sums')) | 0) !== profilesChecksum(read('emitted')[0]!, users))
    throw new Error("the updates' checksum is not that of the plain loop");
}

async function lookupMs({ client, name }: RunningOnNatstorm, users: number): Promise<number> {
  const times: number[] = [];
  for (let lookup = 0; lookup < LOOKUPS; lookup++) {
    const [user, start] = [userOf(users + lookup, users), now()];
    const profile = await client.get<Profile>(name, 'profiles', keyOf(user), { store: 'profiles' });
    times.push(now() - start);
    if (profile?.note !== newProfile(user).note) throw new Error(`the lookup of user ${user} went wrong`);
  }
  return times.sort((a, b) => a - b)[0.99 * LOOKUPS - 1]!;
}

async function recoveryMs({ workerPids }: RunningOnNatstorm, probe: Probe, rate: number): Promise<number> {
  const killedAt = now();
  process.kill(workerPids[0]!, 'SIGKILL');
  const fullAt = await until('full flow', () => {
    const { samples = [] } = probe.meters('profiles').find(({ pid }) => pid !== workerPids[0]) ?? {};
    const isFull = ({ at, count }: { at: number; count: number }): boolean =>
      count > 0 &&
      at + 500 < samples.at(-1)!.at &&
      countAt(samples, at + 500) - count >= (FULL_SHARE * rate) / 2;
    return samples.find(isFull)?.at;
  });
  await sleep(1000);
  return fullAt - killedAt;
}

/** Once each key has been updated a few times, compaction is as busy as it gets. */
export const spilledStateFew: Row = {
  name: 'spilled-2m',
  once: true,
  lines: [
    { work: '2 million keys of 200 B, at random, in 512 MB', figure: 'rate', unit: '/s' },
    { work: '… peak memory of the worker', figure: 'peakMb', unit: 'MB' },
    { work: '… longest stall', figure: 'stallMs', unit: 'ms', target: { atMost: 50 } },
  ],
  measure: (trial) => onNatstorm(trial, FEW, FEW),
};

export const spilledState: Row = {
  name: 'spilled-20m',
  once: true,
  needs: { row: spilledStateFew.name, system: 'natstorm' },
  peer: { name: 'flink', settings: { ...ROCKSDB, heap: '256m', managed: '200mb' } },
  lines: [
    { work: '20 million keys', figure: 'rate', unit: '/s', ratioTarget: { atLeast: 1 } },
    { work: '… against 2 million', figure: 'ofFew', unit: '×', target: { atLeast: 0.5 } },
    { work: '… peak memory of the worker', figure: 'peakMb', unit: 'MB' },
    { work: '… longest stall', figure: 'stallMs', unit: 'ms', target: { atMost: 50 } },
    { work: "… one key's lookup, p99", figure: 'lookupMs', unit: 'ms', target: { atMost: 10 } },
    { work: '… kill -9 to full flow', figure: 'recoveryMs', unit: 'ms', target: { atMost: 5000 } },
  ],
  async measure(trial) {
    const warm = MANY / 40;
    if (trial.system.name === 'flink') {
      const events = MANY + 3 * warm;
      const args = { query: 'profiles', users: String(MANY), warm: String(MANY + warm) };
      return toTheEnd(trial, 'profiles', events, args, () => profilesChecksum(events, MANY), LIMIT_MS / 1000);
    }
    const figures = await onNatstorm(trial, MANY, warm, async (running, probe, rate) => ({
      lookupMs: await lookupMs(running, MANY),
      recoveryMs: await recoveryMs(running, probe, rate),
    }));
    return { ...figures, ofFew: figures.rate! / trial.needed('rate') };
  },
};

export const lookups: Row = {
  name: 'lookups',
  lines: [
    { work: '100,000 keys of 200 B, in memory, at full speed', figure: 'rate', unit: '/s' },
    { work: '… longest stall', figure: 'stallMs', unit: 'ms', target: { atMost: 50 } },
    { work: "… one key's lookup, p99", figure: 'lookupMs', unit: 'ms', target: { atMost: 10 } },
  ],
  measure: (trial) =>
    onNatstorm({ ...trial, seconds: trial.seconds / LONGER }, IN_MEMORY, 10 * IN_MEMORY, async (running) => ({
      lookupMs: await lookupMs(running, IN_MEMORY),
    })),
};

/** Checkpoints come dozens of times a second, so that compaction is at its steady pace in about a minute. */
export const smallChanges: Row = {
  name: 'small-changes',
  once: true,
  lines: [
    { work: 'A million keys of 200 B: changed in a checkpoint', figure: 'changed', unit: '%' },
    { work: '… bytes written, against the change', figure: 'ofChange', unit: '×', target: { atMost: 3 } },
  ],
  measure({ scratch, seconds }) {
    const [users, recordBytes] = [1_000_000, 216];
    const probe = new Probe(scratch, 27_000);
    const args = { folder: probe.folder, users: String(users) };
    return natstorm.run({ topology: 'profiles-often', workers: 1, args }, async (running) => {
      await until('compaction to begin', () => probe.count('profiles') >= 2.5 * users, LIMIT_MS);
      const from = now();
      const written = await checkpointBytes(running.url, LONGER * seconds);
      const to = now();
      const changes = ((await probe.rate('profiles', from, to)) * (to - from)) / 1000;
      await audit(running, probe, users);
      return {
        changed: (100 * changes) / written.length / users,
        ofChange: sum(written) / (changes * recordBytes),
      };
    });
  },
};
