import type { Address } from '../../actors/address.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { Cancel } from '../../platform/clock.js';
import { parseLinkMessage, type Frame, type LinkMessage } from './frames.js';
import { Receiver } from './receiver.js';
import { Sender } from './sender.js';

const PROBE_MS = 200;

/** All of a cluster that executors need, and all that a thread has. */
export type Messaging = Pick<Cluster, 'actors' | 'addresses' | 'bus' | 'clock'>;

export interface LinkScope {
  readonly cluster: Messaging;
  readonly run: string;
  readonly generation: number;
}

export interface LinkListener {
  frame(frame: Frame, receiver: Receiver): void;
  credit?(peer: number): void;
}

/** An executor's or acker's mailbox, and its ends of the links of one generation. */
export class Links {
  private readonly senders = new Map<number, Sender>();
  private readonly receivers = new Map<number, Receiver>();
  private readonly addresses = new Map<number, Address<LinkMessage>>();
  private readonly unsettled = new Set<Sender>();
  private readonly stopListening: Cancel;
  private cancelProbe: Cancel | undefined;
  private closed = false;

  constructor(
    private readonly scope: LinkScope,
    private readonly self: number,
    private readonly leastWindow: number,
    private readonly listener: LinkListener,
  ) {
    this.stopListening = scope.cluster.actors.spawn(this.addressOf(self), (message) =>
      this.receive(message),
    ).stop;
  }

  senderTo(peer: number): Sender {
    let sender = this.senders.get(peer);
    if (!sender) this.senders.set(peer, (sender = new Sender((body) => this.tell(peer, body))));
    return sender;
  }

  receiverFrom(peer: number): Receiver {
    let receiver = this.receivers.get(peer);
    if (!receiver) this.receivers.set(peer, (receiver = new Receiver(peer, this.leastWindow)));
    return receiver;
  }

  send(sender: Sender, frame: Frame): void {
    sender.send(frame);
    this.watch(sender);
  }

  grantIfOwed(receiver: Receiver): void {
    if (receiver.owesCredit) this.tell(receiver.peer, receiver.grant(this.scope.cluster.clock.monotonic()));
  }

  close(): void {
    this.closed = true;
    this.stopListening();
    this.cancelProbe?.();
  }

  private receive({ generation, from, body }: LinkMessage): void {
    if (generation !== this.scope.generation) return;
    if (body.type === 'credit') {
      const sender = this.senders.get(from);
      if (!sender) return;
      sender.credit(body);
      this.watch(sender);
      this.listener.credit?.(from);
    } else {
      const receiver = this.receiverFrom(from);
      const frame = receiver.accept(body);
      if (frame) this.listener.frame(frame, receiver);
      this.grantIfOwed(receiver);
    }
  }

  private watch(sender: Sender): void {
    if (sender.settled || this.closed) return;
    this.unsettled.add(sender);
    this.cancelProbe ??= this.scope.cluster.clock.after(PROBE_MS, () => this.probe());
  }

  private probe(): void {
    const senders = [...this.unsettled];
    this.unsettled.clear();
    this.cancelProbe = undefined;
    for (const sender of senders) {
      sender.probe();
      this.watch(sender);
    }
  }

  private tell(peer: number, body: LinkMessage['body']): void {
    if (this.closed) return;
    const { cluster, generation } = this.scope;
    cluster.actors.tell(this.addressOf(peer), { generation, from: this.self, body });
  }

  private addressOf(peer: number): Address<LinkMessage> {
    let address = this.addresses.get(peer);
    if (!address) {
      const actor = peer > 0 ? `executor.${peer}` : `acker.${-peer}`;
      address = {
        subject: `${this.scope.cluster.addresses.run(this.scope.run)}.${actor}`,
        parse: parseLinkMessage,
      };
      this.addresses.set(peer, address);
    }
    return address;
  }
}
