import { closeSync, fstatSync, mkdirSync, openSync, readSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DELIVERIES, EVENTS, ORDERS, type Delivery, type LedgerEvent, type Orders } from './ledger-format.js';

/** The auditor's side of the folder that an audited topology writes to. */
export class Ledger {
  private readonly deliveryLines: GrowingFile<Delivery>;
  private readonly eventLines: GrowingFile<LedgerEvent>;
  private orders: Orders = {};

  constructor(readonly folder: string) {
    mkdirSync(folder, { recursive: true });
    this.deliveryLines = new GrowingFile(join(folder, DELIVERIES));
    this.eventLines = new GrowingFile(join(folder, EVENTS));
  }

  /** In order of arrival. */
  get deliveries() {
    return this.deliveryLines.read();
  }

  events<Type extends LedgerEvent['type']>(type: Type) {
    return this.eventLines.read().filter((event) => event.type === type) as (LedgerEvent & { type: Type })[];
  }

  order(changes: Orders) {
    this.orders = { ...this.orders, ...changes };
    const file = join(this.folder, ORDERS);
    writeFileSync(`${file}.new`, JSON.stringify(this.orders));
    renameSync(`${file}.new`, file);
  }
}

class GrowingFile<Entry> {
  private readonly entries: Entry[] = [];
  private offset = 0;

  constructor(private readonly path: string) {
    writeFileSync(path, '');
  }

  read(): readonly Entry[] {
    const file = openSync(this.path, 'r');
    const bytes = Buffer.alloc(fstatSync(file).size - this.offset);
    readSync(file, bytes, { position: this.offset });
    closeSync(file);
    const whole = bytes.subarray(0, bytes.lastIndexOf('\n') + 1);
    this.offset += whole.length;
    for (const line of whole.toString().split('\n')) if (line) this.entries.push(JSON.parse(line));
    return this.entries;
  }
}
