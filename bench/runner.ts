import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../src/values/errors.js';
import { now } from './measure/protocol.js';
import { median } from './measure/statistics.js';
import type { Options } from './options.js';
import { digits } from './report/quantity.js';
import { SavedMap, valuesOf, type Result, type Results } from './report/results.js';
import { setupOf } from './report/setup.js';
import type { Figures, Row } from './row.js';
import { natstorm } from './systems/natstorm.js';
import type { Peer, PeerName, Settings, System, SystemName } from './systems/system.js';

const winnersOf = (peer: PeerName): SavedMap<Settings> =>
  new SavedMap(fileURLToPath(new URL(`${peer}/best-settings.json`, import.meta.url)));

/** Runs rows, alternating the systems, and saves each result as it comes. */
export class Runner {
  private readonly winners = { storm: winnersOf('storm'), flink: winnersOf('flink') };

  constructor(
    private readonly options: Options,
    private readonly results: Results,
    private readonly scratch: string,
    private readonly peers: Readonly<Record<PeerName, Peer | undefined>>,
  ) {}

  /** Resolves to whether every run passed its checks. */
  async run(row: Row): Promise<boolean> {
    const { needs } = row;
    if (needs && !this.results.get(needs.row)?.[needs.system]?.runs.length) {
      console.error(`${row.name}: skipped, as it needs a result of ${needs.row} on ${needs.system}`);
      return true;
    }
    const systems = this.options.systems.filter((name) => name === 'natstorm' || name === row.peer?.name);
    const going = new Map<SystemName, Figures[]>(systems.map((name) => [name, []]));
    for (let run = 1; run <= (row.once ? 1 : this.options.runs); run++) {
      for (const [name, runs] of going) {
        try {
          runs.push(
            await (name === 'natstorm' ? this.measure(row, natstorm, `run ${run}`) : this.onPeer(row, run)),
          );
          this.save(row, name, { runs, settings: name === 'natstorm' ? undefined : this.settingsFor(row) });
        } catch (error) {
          console.error(`${row.name} on ${name} failed: ${messageOf(error)}`);
          this.save(row, name, { runs: [], error: messageOf(error) });
          going.delete(name);
        }
      }
    }
    return going.size === systems.length;
  }

  /** A sweep's best run counts as the first. That saves starting JVMs, and can only flatter the peer. */
  private async onPeer(row: Row, run: number): Promise<Figures> {
    const { name, sweep, bestOf } = row.peer!;
    const winners = this.winners[name];
    if (bestOf && !winners.get(bestOf.name)) await this.sweep(bestOf);
    if (sweep && run === 1 && (this.options.sweep || !winners.get(row.name))) return this.sweep(row);
    return this.measure(row, this.peers[name]!.with(this.settingsFor(row)), `run ${run}`);
  }

  private settingsFor({ name, peer }: Row): Settings {
    return { ...this.winners[peer!.name].get(peer!.bestOf?.name ?? name), ...peer!.settings };
  }

  private async sweep(row: Row): Promise<Figures> {
    const { name } = row.peer!;
    const { candidates, score } = row.peer!.sweep!;
    let best: { settings: Settings; figures: Figures } | undefined;
    for (const [index, settings] of candidates.entries()) {
      const label = `candidate ${index + 1} of ${candidates.length}`;
      try {
        const figures = await this.measure(row, this.peers[name]!.with(settings), label);
        if (!best || score(figures) > score(best.figures)) best = { settings, figures };
      } catch (error) {
        console.error(`${row.name} on ${name}, ${label}, is out: ${messageOf(error)}`);
      }
    }
    if (!best) throw new Error('no candidate of the sweep passed its checks');
    this.winners[name].set(row.name, best.settings);
    return best.figures;
  }

  private async measure(row: Row, system: System, label: string): Promise<Figures> {
    const { scratch, results } = this;
    const { seconds } = this.options;
    const needed = (figure: string): number =>
      median(valuesOf(results.get(row.needs!.row)?.[row.needs!.system], figure));
    const start = now();
    const figures = await row.measure({ system, seconds, scratch, text: join(scratch, 'kjv.txt'), needed });
    const shown = Object.entries(figures).map(([name, value]) => `${name} ${digits(value)}`);
    const took = Math.round((now() - start) / 1000);
    console.error(`${row.name} on ${system.name}, ${label} (${took} s): ${shown.join(', ')}`);
    return figures;
  }

  private save({ name }: Row, system: SystemName, result: Omit<Result, 'seconds' | 'setup'>): void {
    const whole = { ...result, seconds: this.options.seconds, setup: setupOf(system) };
    this.results.set(name, { ...this.results.get(name), [system]: whole });
  }
}
