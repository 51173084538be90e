import type { z } from 'zod';
import type { KeyValue } from '../../transport/transport.js';
import { errorLogSchema, withError, type LoggedError } from '../error-report.js';
import { Records } from './records.js';
import { FORMAT } from '../schema.js';

/** Each run's latest errors, by run id. */
export class ErrorLogs extends Records<z.infer<typeof errorLogSchema>> {
  constructor(bucket: KeyValue) {
    super(bucket, 'errors', errorLogSchema);
  }

  async of(run: string): Promise<LoggedError[]> {
    return (await this.get(run))?.value.errors ?? [];
  }

  async add(run: string, added: readonly LoggedError[]): Promise<void> {
    await this.update(run, { format: FORMAT, errors: [] }, ({ errors }) => ({
      format: FORMAT,
      errors: added.reduce(withError, errors),
    }));
  }
}
