import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../measure/protocol.js';
import type { Row } from '../row.js';
import { orderRow } from '../topologies/order-row.js';

/** The sink's default. */
const BATCH = 2000;
const WARM_UP_MS = 2000;

/** What is used here of the tests' server. */
interface Postgres {
  readonly url: string;
  query(text: string, values?: unknown[]): Promise<Record<string, number>[]>;
  stop(): Promise<void>;
}

// Test code is not type-checked, and a plain import would bring it under the checker.
const { TestPostgres } = (await import(
  new URL('../../test/support/postgres-server.js', import.meta.url).href
)) as {
  TestPostgres: { start(options: { durable: boolean }): Promise<Postgres> };
};

export const postgres: Row = {
  name: 'postgres',
  lines: [
    { work: `PostgreSQL: a bare loop of inserts, ${BATCH} rows each`, figure: 'bareRate', unit: '/s' },
    { work: '… the sink, acked', figure: 'rate', unit: '/s' },
    { work: '… against the bare loop', figure: 'ofBare', unit: '%', target: { atLeast: 80 } },
    { work: '… the sink, exactly once', figure: 'onceRate', unit: '/s' },
    { work: '… against the bare loop', figure: 'onceOfBare', unit: '%', target: { atLeast: 80 } },
  ],
  async measure({ system, seconds: window }) {
    // A checkpointed sink works in bursts, and the window must hold several.
    const seconds = 2 * window;
    const db = await TestPostgres.start({ durable: true });
    const sinkRate = (topology: string): Promise<number> =>
      intoNewTable(db, () =>
        system.run({ topology, workers: 1, args: { url: db.url } }, () => growth(db, seconds)),
      );
    try {
      const bareRate = await intoNewTable(db, () => bareLoop(db, seconds));
      const rate = await sinkRate('orders');
      const onceRate = await sinkRate('orders-checkpointed');
      return {
        bareRate,
        rate,
        onceRate,
        ofBare: (100 * rate) / bareRate,
        onceOfBare: (100 * onceRate) / bareRate,
      };
    } finally {
      await db.stop();
    }
  },
};

async function intoNewTable(db: Postgres, measure: () => Promise<number>): Promise<number> {
  await db.query('create table orders (n int primary key, customer text, cents int, at timestamptz)');
  await db.query('checkpoint');
  const rate = await measure();
  const [{ rows } = {}] = await db.query('select count(*)::int as rows from orders');
  const expected = await written(db);
  if (rows !== expected) throw new Error(`the table has ${rows} rows, and not ${expected}`);
  await db.query('drop table orders');
  return rate;
}

/** One array for each column, which is the quickest way to insert through `pg`. */
async function bareLoop(db: Postgres, seconds: number): Promise<number> {
  let measuring = true;
  const rate = growth(db, seconds).finally(() => (measuring = false));
  for (let first = 0; measuring; first += BATCH) {
    const rows = Array.from({ length: BATCH }, (_, at) => orderRow(first + at));
    await db.query(
      'insert into orders select unnest($1::int[]), unnest($2::text[]), unnest($3::int[]), unnest($4::timestamptz[])',
      [
        rows.map(({ n }) => n),
        rows.map(({ customer }) => customer),
        rows.map(({ cents }) => cents),
        rows.map(({ at }) => at),
      ],
    );
  }
  return rate;
}

/** Committed rows a second. */
async function growth(db: Postgres, seconds: number): Promise<number> {
  for (const since = now(); (await written(db)) === 0; await sleep(50)) {
    if (now() - since > 30_000) throw new Error('no row reached the table in 30 s');
  }
  await sleep(WARM_UP_MS);
  const [before, start] = [await written(db), now()];
  await sleep(seconds * 1000);
  return (((await written(db)) - before) * 1000) / (now() - start);
}

async function written(db: Postgres): Promise<number> {
  return (await db.query('select coalesce(max(n) + 1, 0) as rows from orders'))[0]!.rows!;
}
