import { z } from 'zod';
import { count, name } from './schema.js';

/** What an operator's client may ask of a worker. */
export const workerRequestSchema = z.discriminatedUnion('type', [
  /** Makes dead letters of the tuples the component is stuck on. Answers with their number; `id` makes it safe to repeat. */
  z.object({ type: z.literal('skip'), id: name, component: name }),
  /** Gives a dead letter to a task again. Answers once it, and all that came of it, has been processed. */
  z.object({
    type: z.literal('replay'),
    task: count,
    /** An index into the component's inputs. */
    input: count,
    tuple: z.record(z.string(), z.unknown()),
  }),
]);
export type WorkerRequest = z.infer<typeof workerRequestSchema>;
