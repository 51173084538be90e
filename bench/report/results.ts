import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Figures } from '../row.js';
import type { Settings, SystemName } from '../systems/system.js';

/** One row on one system. */
export interface Result {
  readonly runs: readonly Figures[];
  readonly seconds: number;
  /** The hardware and the system's versions. */
  readonly setup: string;
  readonly settings?: Settings | undefined;
  /** Why the row was given up. It then has no runs. */
  readonly error?: string;
}

export type Results = SavedMap<Partial<Record<SystemName, Result>>>;

/** A JSON object in a file, which is written on every change. */
export class SavedMap<Value> {
  private readonly values: Record<string, Value>;

  constructor(private readonly path: string) {
    this.values = existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as Record<string, Value>) : {};
  }

  get(key: string): Value | undefined {
    return this.values[key];
  }

  set(key: string, value: Value): void {
    this.values[key] = value;
    mkdirSync(dirname(this.path), { recursive: true });
    writeFileSync(`${this.path}.partial`, `${JSON.stringify(this.values, null, 2)}\n`);
    renameSync(`${this.path}.partial`, this.path);
  }
}

/** A figure's value in each run that has it. */
export function valuesOf(result: Result | undefined, figure: string): number[] {
  return result?.runs.flatMap((figures) => figures[figure] ?? []) ?? [];
}
