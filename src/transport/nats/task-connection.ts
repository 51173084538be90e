import { createInbox, type NatsConnection } from 'nats';
import type { Log } from '../../api/log.js';
import { finishesWithin, sleep, systemClock } from '../../platform/clock.js';
import { systemPlatform } from '../../platform/platform.js';
import type { NatsTarget } from './access.js';
import { Dialer } from './dialer.js';
import { foreignDomain, subjectIn } from './domain.js';

const CLOSING_FLUSH_MS = 1000;
const MOVE_RETRY_MS = 250;

const domains = new WeakMap<NatsConnection, string | undefined>();

/** A `$JS.API` or `$KV` subject, as it must be written to reach the domain that this connection was made for. */
export function jetStreamSubject(connection: NatsConnection, subject: string): string {
  return subjectIn(domains.get(connection), subject);
}

/** A library connection for users' tasks, apart from the one that carries the worker's links. */
export class TaskConnection {
  private readonly dialer: Dialer;
  private open: NatsConnection | undefined;
  private dialling: Promise<NatsConnection> | undefined;
  private closed = false;

  constructor(target: NatsTarget, log: Log) {
    this.dialer = new Dialer({ ...target, name: 'natstorm tasks' }, systemPlatform(log));
  }

  /** A connection is replaced when its server is lost or leaving, so ask for it at each use. Rejects if no server answers. */
  async current(): Promise<NatsConnection> {
    if (this.closed) throw new Error('the connection to NATS has been closed');
    if (this.open && !this.open.isClosed()) return this.open;
    return this.replace();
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
    await finishesWithin(systemClock, CLOSING_FLUSH_MS, open.flush()).catch(() => {});
    await open.close();
  }

  private replace(): Promise<NatsConnection> {
    return (this.dialling ??= this.dial().finally(() => (this.dialling = undefined)));
  }

  private async dial(): Promise<NatsConnection> {
    const connection = await this.dialer.dial();
    domains.set(connection, foreignDomain(this.dialer.domain, connection.info));
    if (this.open && !this.closed) this.dialer.retire(this.open);
    else await this.open?.close();
    this.open = connection;
    void this.dialer.watch(connection, { leaving: () => void this.moveFrom(connection) });
    return connection;
  }

  /** The old connection serves until another server takes over, or its own hangs up. */
  private async moveFrom(old: NatsConnection): Promise<void> {
    while (this.open === old && !old.isClosed() && !this.closed)
      await this.replace().catch(() => sleep(systemClock, MOVE_RETRY_MS));
  }
}
