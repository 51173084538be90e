import type { z } from 'zod';
import { TransportError, type KeyValue } from '../../transport/transport.js';
import { errorLogSchema, withError, type LoggedError } from '../error-report.js';
import { Records } from './records.js';
import { FORMAT } from '../schema.js';

const MAX_CONFLICTS = 10;

/** Each run's latest errors, by run id. */
export class ErrorLogs extends Records<z.infer<typeof errorLogSchema>> {
  constructor(bucket: KeyValue) {
    super(bucket, 'errors', errorLogSchema);
  }

  async of(run: string): Promise<LoggedError[]> {
    return (await this.get(run))?.value.errors ?? [];
  }

  async add(run: string, added: readonly LoggedError[]): Promise<void> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const current = await this.get(run);
      const errors = added.reduce(withError, current?.value.errors ?? []);
      if (await this.compareAndSet(run, { format: FORMAT, errors }, current?.revision ?? 0)) return;
    }
    throw new TransportError('unavailable', 'the error log keeps changing: try again');
  }
}
