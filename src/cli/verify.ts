import { Console } from 'node:console';
import { readFile } from 'node:fs/promises';
import { Writable } from 'node:stream';
import { counted } from '../values/quantities.js';
import { findingLines } from '../local/verify/findings.js';
import { verify, type Remedies, type SinkReport, type VerifyReport } from '../local/verify/verify.js';
import { messageOf } from '../values/errors.js';
import { toJson, tupleFromJson } from '../values/json.js';
import { quoteAll } from '../values/names.js';
import type { JsonFlag } from './options.js';
import { exitCodeFor, stopRequests } from './signals.js';
import { notify, print, showProgress } from './terminal.js';

const REMEDIES: Remedies = {
  replace: 'replace it with --input SPOUT=FILE',
  wait: 'raise --spout-limit if it is only long',
};

export interface VerifyFlags extends JsonFlag {
  readonly arg?: Record<string, string>;
  readonly external?: string[];
  readonly input?: Record<string, string>;
  readonly seeds?: number;
  readonly seed?: number;
  readonly spoutLimit?: number;
}

export async function verifyFile(
  file: string,
  { arg, input = {}, json, ...flags }: VerifyFlags,
): Promise<void> {
  const spouts = await Promise.all(
    Object.entries(input).map(async ([spout, path]) => [spout, await readTuples(path)] as const),
  );
  // By exiting, it has the unpacked bundle removed.
  void stopRequests().first.then((signal) => process.exit(exitCodeFor(signal)));
  // What the topology prints would come again in each of its runs.
  globalThis.console = new Console(new Writable({ write: (_text, _encoding, done) => done() }));
  const onSeed = (seed: number): void => showProgress(`trying seed ${seed}`);
  const report = await verify(
    file,
    { ...flags, args: arg, spouts: Object.fromEntries(spouts), onSeed },
    REMEDIES,
  );
  await print(json ? toJson(report) : reportLines(report));
  if (!report.passed) process.exitCode = 1;
}

async function readTuples(path: string): Promise<object[]> {
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new Error(`cannot read the input ${path}: ${messageOf(error)}`);
  });
  const faults: string[] = [];
  const tuples = text.split('\n').flatMap((line, index) => {
    try {
      return line.trim() === '' ? [] : [tupleFromJson(line.trim())];
    } catch (error) {
      faults.push(`line ${index + 1} of ${path} ${messageOf(error)}`);
      return [];
    }
  });
  // So many would be a file of another kind, and not a few bad records.
  if (faults.length > tuples.length) throw new Error(faults[0]);
  if (faults[0])
    notify(
      `leaving out ${counted(faults.length, 'line')} that a source would make dead letters of: ${faults[0]}`,
    );
  return tuples;
}

function reportLines(report: VerifyReport): string[] {
  const { name, guarantee, passed, tuples, deadLetters, seeds, crashes, sinks, findings } = report;
  const letters = deadLetters > 0 ? ` and ${counted(deadLetters, 'dead letter')}` : '';
  const moves = `${counted(report.rebalances, 'rebalance')} and ${counted(report.updates, 'update')}`;
  const faults = `${crashes} ${crashes === 1 ? 'crash' : 'crashes'}, ${moves}`;
  const compared = sinks.some(({ comparedBy }) => comparedBy !== 'nothing');
  const verdict = !passed ? 'failed' : compared ? 'passed' : 'could not be compared';
  return [
    `${name} is ${guarantee}; a clean run had ${counted(tuples, 'tuple')}${letters}`,
    ...sinks.map(sinkLine),
    ...findings.flatMap((finding) => findingLines(finding, (seed) => `--seed ${seed}`)),
    `${name} ${verdict}: ${counted(seeds, 'seed')}, with ${faults}`,
  ];
}

function sinkLine({ name, rows, comparedBy, behind }: SinkReport): string {
  const what = counted(rows, comparedBy === 'last value' ? 'last value' : 'row');
  const lack = behind.length > 0 ? `; it gets nothing from ${quoteAll(behind)}, as no sink is called` : '';
  return `  ${name}: ${what}${comparedBy === 'nothing' ? ', not compared' : ''}${lack}`;
}
