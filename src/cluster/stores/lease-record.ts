import { z } from 'zod';
import { format, name } from '../schema.js';

export const leaseSchema = z.object({
  format,
  /** The leading Nimbus's id. Absent once it has stepped down. */
  holder: name.optional(),
  /** Unique to each write, so that a writer who heard no answer can read back whether it won. */
  token: name,
});
export type Lease = z.infer<typeof leaseSchema>;
