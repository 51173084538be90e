import { createInbox, type NatsConnection } from 'nats';
import type { Log } from '../../api/log.js';
import { systemClock } from '../../platform/clock.js';
import { systemRandom } from '../../platform/random.js';
import type { NatsTarget } from './access.js';
import { Dialer } from './dialer.js';

const CLOSING_FLUSH_MS = 1000;

/** A library connection for users' tasks, apart from the one that carries the worker's links. */
export class TaskConnection {
  private readonly dialer: Dialer;
  private open: NatsConnection | undefined;
  private dialling: Promise<NatsConnection> | undefined;
  private closed = false;

  constructor(target: NatsTarget, log: Log) {
    const platform = { clock: systemClock, random: systemRandom(), log };
    this.dialer = new Dialer({ ...target, name: 'natstorm tasks' }, platform);
  }

  /** A connection closes when its server is lost, so ask for it at each use. Rejects if no server answers. */
  async current(): Promise<NatsConnection> {
    if (this.closed) throw new Error('the connection to NATS has been closed');
    if (this.open && !this.open.isClosed()) return this.open;
    return (this.dialling ??= this.dial().finally(() => (this.dialling = undefined)));
  }

  /** A new subject for replies, among those that this user may listen on. */
  inbox(): string {
    return createInbox(this.dialer.inboxPrefix);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.dialer.stop();
    await this.dialling?.catch(() => undefined);
    const { open } = this;
    if (!open || open.isClosed()) return;
    await new Promise<unknown>((resolve) => {
      setTimeout(resolve, CLOSING_FLUSH_MS).unref();
      open.flush().then(resolve, resolve);
    });
    await open.close();
  }

  private async dial(): Promise<NatsConnection> {
    this.open = await this.dialer.dial();
    void this.dialer.watch(this.open);
    return this.open;
  }
}
