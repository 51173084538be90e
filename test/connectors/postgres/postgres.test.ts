import { topology } from 'natstorm';
import { postgresLookup, postgresPool, postgresSink } from 'natstorm/postgres';
import { testBolt, testTopology } from 'natstorm/testing';
import { ANY_FIELDS } from 'natstorm/toolkit';
import pg from 'pg';
import {
  afterAll,
  afterEach,
  beforeAll,
  beforeEach,
  describe,
  expect,
  onTestFinished,
  test,
  vi,
} from 'vitest';
import { buildBlueprint } from '../../../src/graph/blueprint.js';
import { culpritOf } from '../../../src/api/culprit.js';
import { silentLog } from '../../../src/platform/log.js';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { numbers, range } from '../../support/local-rig.js';
import { TestPostgres } from '../../support/postgres-server.js';

const pool = postgresPool();
let db: TestPostgres;

beforeAll(async () => (db = await TestPostgres.start()));
afterAll(() => db?.stop());
beforeEach(async () => {
  vi.stubEnv('DATABASE_URL', db.url);
  await db.query('drop schema public cascade; create schema public');
});
afterEach(() => vi.unstubAllEnvs());

describe.each(['at-least-once', 'exactly-once'])('the sink, %s,', (guarantee) => {
  /** Resolves to the dead letters. */
  async function save(tuples, options = {}) {
    const fields = Object.keys(tuples[0]);
    const sink = postgresSink({ pool, table: 't', columns: fields, ...options });
    const build = (t) =>
      t.bolt('save', sink, { inputs: [t.spout('rows', { ...numbers(0), fields }).shuffle()] });
    const run = await testTopology(topology('save', build, { guarantee }), {
      spouts: { rows: tuples },
      waitLimit: '30s',
    });
    await run.end();
    return run.deadLetters();
  }

  test('takes a field that tuples of an open stream lack for null, and tells of it once', async () => {
    await db.query('create table t (id int, note text, tag text); create table tags (note text, tag text)');
    await db.query(`insert into tags values ('b', 'found')`);
    const query = 'select tag from tags where note = $1';
    const fields = ['id', 'note', 'tag'];
    const build = (t) => {
      const rows = t.spout('rows', { ...numbers(0), fields: ANY_FIELDS }).shuffle();
      const lookup = postgresLookup({ pool, query, params: ['note'], fields, ifMissing: 'keep' });
      const sink = (columns) => postgresSink({ pool, table: 't', columns, batchSize: 1 });
      t.bolt('save', sink(['id', 'note']), { inputs: [rows] });
      t.bolt('tagged', sink(fields), { inputs: [t.bolt('lookup', lookup, { inputs: [rows] }).shuffle()] });
    };
    const run = await testTopology(topology('save', build, { guarantee }), {
      waitLimit: '30s',
      spouts: { rows: [{ id: 1 }, { id: 2, note: 'b' }, { id: 3 }] },
    });
    await run.end();
    expect(await db.column(`select concat_ws(' ', id, note, tag) from t order by 1`)).toEqual([
      '1',
      '1',
      '2 b',
      '2 b found',
      '3',
      '3',
    ]);
    expect((await run.errors()).find(({ component }) => component === 'lookup')).toMatchObject({
      message: expect.stringContaining('names "note", but its tuples have "id", so it takes null'),
      count: 1,
    });
  });

  test('writes more values in a batch than a statement has parameters', async () => {
    const names = range(50).map((n) => `c${n}`);
    await db.query(`create table t (${names.map((name) => `${name} int`)})`);
    await save(range(2000).map((n) => Object.fromEntries(names.map((name, at) => [name, n + at]))));
    expect(await db.column('select c49 from t where c49 = c0 + 49 order by 1')).toEqual(
      range(2000).map((n) => n + 49),
    );
    expect(await db.column(`select count(distinct xmin::text)::int from t`)).toEqual([1]);
    expect(await db.column(`select to_regclass('natstorm_commits') is not null`)).toEqual([
      guarantee === 'exactly-once',
    ]);
  });

  test('makes a dead letter of each row that is refused, and writes the rest', async () => {
    await db.query(`
      create table parents (id int primary key); insert into parents values (1);
      create domain code as varchar(3);
      create table t (id int primary key check (id <> 10), name varchar(3) not null, code code,
        parent int references parents deferrable initially deferred)`);
    const bad = new Map([
      [0, [{ id: 'x' }, 'invalid input syntax']],
      [10, [{}, 'check constraint']],
      [11, [{ name: 'long' }, 'too long']],
      [12, [{ code: 'long' }, 'too long']],
      [30, [{ name: null }, 'not-null']],
      [31, [{ name: 'a\0' }, '0x00']],
      [50, [{ id: 49 }, 'Key (id)=(49) already exists']],
      [60, [{ id: [60, 61] }, 'invalid input syntax']],
      [99, [{ parent: 2 }, 'foreign key']],
    ]);
    const tuples = range(100).map((id) => ({ id, name: 'a', code: 'b', parent: 1, ...bad.get(id)?.[0] }));
    const letters = await save(tuples);
    expect(await db.column('select id from t order by 1')).toEqual(range(100).filter((id) => !bad.has(id)));
    expect(letters).toHaveLength(bad.size);
    for (const [at, [, error]] of bad) {
      expect(letters).toContainEqual(
        expect.objectContaining({ tuple: tuples[at], error: expect.stringContaining(error) }),
      );
    }
  });

  test('shows a row that fails for another reason as stuck, and skip gives up on it alone', async () => {
    await db.query(`
      create table t (n int);
      create function veto() returns trigger language plpgsql as 'begin raise insufficient_privilege; end';
      create trigger veto before insert on t for each row when (new.n = 13) execute function veto()`);
    const rig = new LiveRig();
    const sink = postgresSink({ pool, table: 't', columns: ['n'] });
    await rig.submit((t) => t.bolt('save', sink, { inputs: [t.spout('rows', numbers(20)).shuffle()] }), {
      guarantee,
    });
    await eventually('a tuple to skip', () => rig.skip('save').catch(() => 0));
    await rig.wait();
    expect(await db.column('select n from t order by n')).toEqual(range(20).filter((n) => n !== 13));
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 13 }, error: 'insufficient_privilege' }]);
    expect(await rig.errors()).toMatchObject([{ tuple: '{ n: 13 }' }]);
  });

  test('upserts as if row by row', async () => {
    await db.query('create table t (k numeric unique, v int check (v > 0)); insert into t values (3, 9)');
    // 1 and "1.0" are one key to the database, and two to JavaScript.
    const rows = [
      [1, 1],
      [2, 1],
      [1, 2],
      ['1.0', 3],
      [2, 2],
      [2, -1],
      [3, 1],
      [null, 1],
      [null, 2],
    ];
    const options = { columns: { k: 'key', v: 'value' }, key: ['k'] };
    const letters = await save(
      rows.map(([key, value]) => ({ key, value })),
      options,
    );
    expect(await db.column(`select concat(k::int, '=', v) from t order by k, v`)).toEqual([
      '1=3',
      '2=2',
      '3=1',
      '=1',
      '=2',
    ]);
    expect(letters).toMatchObject([{ tuple: { key: 2, value: -1 } }]);
  });

  test('shows a trigger every row of an upsert', async () => {
    await db.query(`
      create table t (k int primary key, v int) partition by hash (k);
      create table part partition of t for values with (modulus 1, remainder 0);
      create function newer() returns trigger language plpgsql as
        'begin return case when new.v > old.v then new end; end';
      create trigger newer before update on part for each row execute function newer()`);
    expect(
      await save(
        [1, 3, 2].map((v) => ({ k: 1, v })),
        { key: ['k'] },
      ),
    ).toEqual([]);
    expect(await db.column('select v from t')).toEqual([3]);
  });

  test('writes through a view, and refuses the rows that no partition takes', async () => {
    await db.query(`
      create table base (k int primary key, v int, twice int generated always as (2 * v) stored) partition by range (k);
      create table part partition of base for values from (0) to (9);
      create view t as select k, v from base`);
    const letters = await save(
      [
        { k: 1, v: 1 },
        { k: 9, v: 1 },
        { k: 1, v: 2 },
      ],
      { key: ['k'] },
    );
    expect(await db.query('select * from base')).toEqual([{ k: 1, v: 2, twice: 4 }]);
    expect(letters).toMatchObject([{ error: expect.stringContaining('no partition') }]);
  });

  test.each([
    [
      'a rule',
      'create table t (n int); create rule r as on insert to t do also insert into seen values (new.n)',
      'replace its rule',
    ],
    [
      'a foreign table',
      `create foreign table f (n int) server self options (table_name 'seen'); create view t as table f`,
      'go to a foreign table',
    ],
  ])('writes to %s, unless it cannot keep its guarantee', async (_, definition, refusal) => {
    await db.query(`
      create table seen (n int); create extension postgres_fdw;
      create server self foreign data wrapper postgres_fdw options (dbname 'postgres', host '127.0.0.1', port '${new URL(db.url).port}');
      create user mapping for test server self options (user 'test'); ${definition}`);
    const saving = save([{ n: 1 }]);
    if (guarantee === 'exactly-once') await expect(saving).rejects.toThrow(refusal);
    else expect([await saving, await db.column('table seen')]).toEqual([[], [1]]);
  });

  test('commits durably on a server that would not', async () => {
    await db.query(`
      create table t (n int, setting text);
      create function note() returns trigger language plpgsql as
        $$begin update t set setting = current_setting('synchronous_commit'); return null; end$$;
      create constraint trigger note after insert on t initially deferred for each row execute function note()`);
    await save([{ n: 1 }], { pool: postgresPool('hasty', { options: '-c synchronous_commit=off' }) });
    expect(await db.column('select setting from t')).toEqual(['local']);
  });

  test('keeps the first row when it ignores conflicts', async () => {
    await db.query('create table t (k int primary key, v int); insert into t values (1, 0)');
    const tuples = [
      { k: 1, v: 1 },
      { k: 2, v: 1 },
      { k: 2, v: 2 },
    ];
    expect(await save(tuples, { onConflict: 'ignore' })).toEqual([]);
    expect(await db.column('select v from t order by k')).toEqual([0, 1]);
  });

  test('keeps names and values as text', async () => {
    await db.query(`create schema "a.b"; create table "a.b"."T""; --" ("x"" $1" text)`);
    onTestFinished(() => db.query('drop schema "a.b" cascade'));
    const texts = ["'); drop table t; --", '\\', '"', '{a,b}', 'NULL', '', ' ', '$& $1', 'é😀\n', null];
    await save(
      texts.map((text) => ({ text })),
      { table: ['a.b', 'T"; --'], columns: { 'x" $1': 'text' } },
    );
    expect(await db.column(`select * from "a.b"."T""; --"`)).toEqual(texts);
  });

  test("writes each value as its column's type needs", async () => {
    await db.query(`create type mood as enum ('up'); create table t (list jsonb, word json, map jsonb, tags text[],
      grid int[], bytes bytea, big int8, at timestamptz, ms timestamptz, plain timestamp, yes bool, mood mood, pad char(2), nan float8)`);
    const at = new Date('2030-01-02T03:04:05.678Z');
    const same = {
      list: [1, { a: '"' }],
      word: 'a',
      tags: ['a"\\', null, 'NULL'],
      grid: [[1], [2]],
      bytes: Buffer.of(0, 92),
      at,
      yes: true,
      mood: 'up',
      pad: 'ab',
      nan: NaN,
    };
    await save([{ ...same, map: new Map([['a', 1n]]), big: 2n ** 62n + 1n, ms: at.getTime(), plain: at }]);
    expect(await db.query('select *, plain::text from t')).toEqual([
      { ...same, map: [['a', '1']], big: '4611686018427387905', ms: at, plain: '2030-01-02 03:04:05.678' },
    ]);
  });
});

describe('a committed batch', () => {
  const tuples = range(25_000).map((n) => ({ n }));
  const sink = postgresSink({ pool, table: 't', columns: ['n'] });
  const counts = () => db.query('select count(*)::int as rows, count(distinct n)::int as numbers from t');
  const waiting = () =>
    db.column(`select count(*)::int from pg_stat_activity where wait_event_type = 'Lock'`);

  /** A task in a worker of its own. */
  async function writer() {
    const own = await pool.open({ log: silentLog });
    onTestFinished(() => pool.close(own));
    const signal = new AbortController().signal;
    const self = await sink.prepare({ use: async () => own, signal });
    const id = { run: 'r', task: 'save/0' };
    const write = (checkpoint, batch = {}) =>
      sink.commit({ id: { ...id, checkpoint }, tuples, signal, ...batch }, self);
    return Object.assign(write, {
      lastCommitted: (other = {}) => sink.lastCommitted({ ...id, ...other }, self),
    });
  }

  async function lockTable() {
    const client = new pg.Client(db.url);
    await client.connect();
    await client.query('begin; lock table t');
    onTestFinished(() => client.end());
    return () => client.query('commit');
  }

  beforeEach(() => db.query('create table t (n int check (n <> 12345))'));

  test('is written once by writers that race, and not again after a later batch', async () => {
    const writers = await Promise.all(range(3).map(writer));
    const rejected = new Set();
    const reject = async (index) => void rejected.add(index);
    const unlock = await lockTable();
    const race = Promise.all(writers.map((write) => write(7, { reject })));
    await eventually('all to be about to write', async () => (await waiting())[0] === 3);
    await unlock();
    await race;
    await writers[0](9, { tuples: [{ n: -1 }] });
    await writers[1](7, { reject });
    expect(await counts()).toEqual([{ rows: 25_000, numbers: 25_000 }]);
    expect([...rejected]).toEqual([12_345]);
    expect(await db.query('select run, task, checkpoint::int from natstorm_commits')).toEqual([
      { run: 'r', task: 'save/0', checkpoint: 9 },
    ]);
  });

  test('is finished by a successor while its first writer is frozen, with the same dead letter', async () => {
    const [zombie, successor] = await Promise.all([writer(), writer()]);
    let thaw;
    const frozen = zombie(1, { reject: () => new Promise((resolve) => (thaw = resolve)) });
    await eventually('the first writer to freeze', () => thaw);
    await db.query('alter table t drop constraint t_n_check');
    const reject = vi.fn();
    await successor(1, { reject });
    expect(reject.mock.calls).toEqual([[12_345, expect.stringContaining('t_n_check')]]);
    thaw();
    await frozen;
    expect(await counts()).toEqual([{ rows: 24_999, numbers: 24_999 }]);
  });

  test("counts as its task's last as soon as any of it is written", async () => {
    const write = await writer();
    expect(await write.lastCommitted()).toBeUndefined();
    await expect(write(4, { reject: () => Promise.reject(new Error('cut short')) })).rejects.toThrow(
      'cut short',
    );
    expect(await (await writer()).lastCommitted()).toBe(4);
    expect(await write.lastCommitted({ run: 'other' })).toBeUndefined();
    expect(await write.lastCommitted({ task: 'save/1' })).toBeUndefined();
  });

  test('is written again if the database loses it half way', async () => {
    const write = await writer();
    const reject = vi.fn().mockImplementationOnce(() => db.query('truncate t, natstorm_commits'));
    await write(1, { reject });
    expect(await counts()).toEqual([{ rows: 24_999, numbers: 24_999 }]);
  });

  test('waits if the database has lost an earlier one, until it is back or skipped', async () => {
    const write = await writer();
    const writeOne = (n) => write(n, { tuples: [{ n }] });
    const goTo = (n) => db.query(`update natstorm_commits set checkpoint = ${n}`);
    await writeOne(1);
    await writeOne(2);
    await goTo(1);
    await expect(writeOne(3)).rejects.toThrow(
      /lost commits.*checkpoint 2.*only up to tuple 1 of checkpoint 1/,
    );
    await goTo(2);
    await writeOne(3);
    await goTo(1);
    const error = await writeOne(4).catch((error) => error);
    expect(await db.column('select n from t order by n')).toEqual([1, 2, 3]);
    culpritOf(error).skip();
    await writeOne(4);
    expect(await db.column('select n from t order by n')).toEqual([1, 2, 3, 4]);
  });

  test('waits for a right that was missing at the start', async () => {
    await db.query('create role guest login; grant all on schema public to guest');
    vi.stubEnv('DATABASE_URL', db.url.replace('test:', 'guest:'));
    const write = await writer();
    await expect(write(1, { tuples: [{ n: 1 }] })).rejects.toThrow('permission denied');
    await db.query('grant insert on t to guest');
    await write(1, { tuples: [{ n: 1 }] });
    expect(await db.column('select n from t')).toEqual([1]);
  });

  test('that is aborted leaves no statement waiting on the server', async () => {
    const write = await writer();
    const aborter = new AbortController();
    await lockTable();
    const writing = write(1, { signal: aborter.signal });
    await eventually('it to wait', async () => (await waiting())[0] === 1);
    aborter.abort();
    await expect(writing).rejects.toThrow();
    await eventually('the statement to go', async () => (await waiting())[0] === 0);
  });

  test("blames no row when a column's type has changed", async () => {
    const write = await writer();
    await db.query('alter table t alter n type bigint');
    await write(1, { tuples: [{ n: 2 ** 40 }] });
    expect(await db.column('select n from t')).toEqual([`${2 ** 40}`]);
  });

  test('names the cause if a password in the URL is not encoded', async () => {
    vi.stubEnv('DATABASE_URL', 'postgres://app:hun#ter2@127.0.0.1/shop');
    await expect(writer()).rejects.toThrow('percent-encode');
  });

  test('needs no right to create tables once the ledger is there, and says how to make it', async () => {
    await db.query(
      'create role clerk login; grant usage on schema public to clerk; grant insert on t to clerk',
    );
    vi.stubEnv('DATABASE_URL', db.url.replace('test:', 'clerk:'));
    const write = await writer();
    const batch = { tuples: [{ n: 1 }] };
    const { message } = await write(1, batch).catch((error) => error);
    await db.query(
      `${/run "(.*)"/.exec(message)[1]}; grant select, insert, update on natstorm_commits to clerk`,
    );
    await write(1, batch);
    expect(await db.column('select n from t')).toEqual([1]);
  });
});

describe('the lookup', () => {
  const lookup = (options) =>
    testBolt(
      postgresLookup({
        pool,
        query: 'select tag from t where id = $1 order by 1',
        params: ['id'],
        fields: ['id', 'tag'],
        ...options,
      }),
    );
  beforeEach(() => db.query(`create table t (id int, tag text); insert into t values (1, 'a'), (1, 'b')`));

  test.each([
    [undefined, [], ['the query found no row for [2]']],
    ['drop', [], []],
    ['keep', [{ id: 2, tag: null }], []],
  ])('joins each row, and with ifMissing: %s', async (ifMissing, kept, errors) => {
    const run = await lookup({ ifMissing });
    await run.send([{ id: 1 }, { id: 2 }, { id: '1 or true' }]);
    await run.end();
    expect(run.output()).toEqual([{ id: 1, tag: 'a' }, { id: 1, tag: 'b' }, ...kept]);
    expect((await run.deadLetters()).map(({ error }) => error)).toEqual([
      ...errors,
      expect.stringContaining('invalid input syntax'),
    ]);
  });

  test('fails for a tuple that lacks a declared field, even after others had it', async () => {
    const run = await lookup({});
    await run.send({ id: 1 });
    await expect(run.send({ other: 1 })).rejects.toThrow('names "id", but its tuples have "other"');
  });

  test('names a field that is neither a column nor in the input', async () => {
    const run = await lookup({ fields: ['Tag'] });
    await expect(run.send({ id: 1 })).rejects.toThrow('names "Tag", but its tuples have "id", "tag"');
  });
});

describe('the pool', () => {
  test('outlives the loss of idle and borrowed connections, and logs no password', async () => {
    const warn = vi.fn();
    const own = await pool.open({ log: { warn } });
    const borrowed = await own.connect();
    await own.query('select');
    const ended = new Promise((resolve) => borrowed.on('end', resolve));
    await db.query(
      `select pg_terminate_backend(pid) from pg_stat_activity where application_name like 'natstorm %'`,
    );
    await Promise.all([ended, eventually('the warning', () => warn.mock.calls.length > 0)]);
    borrowed.release();
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/^lost an idle connection[^@]*$/)]]);
    expect((await own.query('select 1 as n')).rows).toEqual([{ n: 1 }]);
    await pool.close(own);
  });

  test('takes the environment when its own URL is an absent arg', async () => {
    const own = await postgresPool('shop', { connectionString: undefined }).open({});
    expect(own.options.connectionString).toBe(db.url);
    await own.end();
  });

  test("prefers its options to the URL's, and takes the rest from the URL", async () => {
    await db.query('create database analytics');
    vi.stubEnv('DATABASE_URL', `${db.url}?sslmode=verify-full&application_name=url&statement_timeout=7000`);
    const options = {
      database: 'analytics',
      password: 'own',
      ssl: false,
      application_name: 'own',
      user: undefined,
    };
    const own = await postgresPool('shop', options).open({});
    const client = await own.connect();
    const { rows } = await client.query({
      text: `select current_database(), user, current_setting('application_name'), current_setting('statement_timeout')`,
      rowMode: 'array',
    });
    expect([...rows[0], client.password]).toEqual(['analytics', 'test', 'own', '7s', 'own']);
    client.release();
    await own.end();
  });

  test("keeps the URL's password, and does without TLS only if it may", async () => {
    const own = await pool.open({});
    const client = await own.connect();
    expect(client.password).toBe('hunter2');
    client.release();
    await own.end();
    vi.stubEnv('DATABASE_URL', `${db.url}?sslmode=disable`);
    const strict = await postgresPool('strict', { ssl: true }).open({});
    await expect(strict.query('select')).rejects.toThrow('does not support SSL');
  });

  test('names the variable that it lacks', () => {
    expect(() => postgresPool('shop', { urlVariable: 'SHOP_URL' }).open({})).toThrow('set SHOP_URL');
  });
});

describe('a mistake in the sink is named:', () => {
  const sink = (options) => postgresSink({ pool, table: 't', columns: ['n'], ...options });

  test.each([
    [{ pool: undefined }, 'has no pool'],
    [{ table: undefined }, 'has no table'],
    [{ columns: 'n' }, 'needs its columns'],
    [{ key: ['m'] }, 'some of its columns: "n"'],
    [{ onConflict: 'update' }, 'the key of postgresSink'],
    [{ jsonText: ['m'] }, 'jsonText'],
    [{ batchSize: 0 }, 'batchSize'],
  ])('%j', (options, message) => {
    expect(() => sink(options)).toThrow(message);
  });

  test('a table, a column or a field that is not there', async () => {
    await expect(testBolt(sink({}))).rejects.toThrow('no table "t"');
    await db.query('create table t (n int)');
    await expect(testBolt(sink({ columns: ['m'] }))).rejects.toThrow('no column "m"; its columns are "n"');
    const run = await testBolt(sink({}));
    await run.send({ m: 1 });
    await expect(run.end()).rejects.toThrow('the field "n", but its tuples have "m"');
  });

  test.each([
    ['table t (n int generated always as identity)', {}, 'GENERATED ALWAYS'],
    ['table t (n int generated always as (1) stored)', {}, 'generated column'],
    ['table t (n int)', { key: ['n'] }, 'no unique or exclusion constraint'],
    ['view t as select 1 as n', {}, 'cannot insert into view'],
    ['materialized view t as select 1 as n', {}, 'cannot change materialized view'],
    ['table t (n int unique); create rule r as on insert to t do also notify t', { key: ['n'] }, 'rules'],
  ])('at the start, a %s, with %j', async (definition, options, reason) => {
    await db.query(`create ${definition}`);
    await expect(testBolt(sink(options))).rejects.toThrow(new RegExp(`cannot write to public.t .*${reason}`));
  });

  test('an upsert whose keys are shuffled over tasks', () => {
    const build = (t) =>
      t.bolt('save', sink({ key: ['n'] }), { inputs: [t.spout('ns', numbers(1)).shuffle()], tasks: 2 });
    expect(() => buildBlueprint(topology('save', build), {})).toThrow('byFields("n")');
  });
});
