import type { Reply } from '../actors/actor-system.js';
import { Mailbox } from '../actors/mailbox.js';
import type { LogRequest } from '../cluster/messages/logs.js';
import { messageOf } from '../values/errors.js';
import type { LogReader } from './log-reader.js';

export const MAX_WAITING_LOG_REQUESTS = 4096;

/** Answers requests for workers' logs from a queue of its own, so that a slow disk delays no restart of a worker. */
export class LogHandler {
  private readonly queue = new Mailbox<[LogRequest, Reply]>(
    ([request, reply]) => this.answer(request, reply),
    MAX_WAITING_LOG_REQUESTS,
  );

  constructor(private readonly logs: LogReader | undefined) {}

  onRequest(request: LogRequest, reply: Reply): void {
    if (this.queue.offer([request, reply])) return;
    reply({ ok: false, error: `${MAX_WAITING_LOG_REQUESTS} requests for logs are waiting: try again later` });
  }

  private async answer(request: LogRequest, reply: Reply): Promise<void> {
    try {
      const result = await (request.type === 'slots'
        ? (this.logs?.slots(request.topology, request.lines) ?? [])
        : this.logs?.read(request.topology, request.slot, request.from));
      reply({ ok: true, result });
    } catch (error) {
      reply({ ok: false, error: `could not read the logs of "${request.topology}": ${messageOf(error)}` });
    }
  }
}
