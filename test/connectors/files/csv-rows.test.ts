import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { csvRows, MAX_LINE_BYTES } from 'natstorm/files';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { fatalMessage, folder, runTask, runTasks } from './file-task.js';

const path = join(folder, 'in.csv');

function read(text, options?, count = 1) {
  writeFileSync(path, text);
  return runTasks(csvRows(path, options), count);
}

const Order = z.object({ id: z.number(), name: z.string(), price: z.number() });
const ORDERS = [
  { id: 1, name: 'Doe, "J"', price: 1.5 },
  { id: 2, name: 'two\nlines', price: 1234.25 },
];
const PLAIN = 'id,name,price\n1,"Doe, ""J""",1.5\n2,"two\nlines",1234.25\n';
const SAVED = {
  plain: PLAIN,
  'with no last line feed': PLAIN.trimEnd(),
  'with a BOM and CRLF': `\uFEFF${PLAIN.replaceAll('\n', '\r\n')}`,
  'with CR between its rows': 'id,name,price\r1,"Doe, ""J""",1.5\r2,"two\nlines",1234.25\r',
  'with CR between its rows, and CRLF in a cell':
    'id,name,price\r1,"Doe, ""J""",1.5\r2,"two\r\nlines",1234.25\r',
  'with CR throughout, as gzip': gzipSync(`"Orders\nof March"\r${PLAIN.replaceAll('\n', '\r')}`),
  'with CR doubled': PLAIN.replaceAll('\n', '\r\r\n'),
  'with semicolons': 'id;name;price\n1;"Doe, ""J""";1.5\n2;"two\nlines";1234.25\n',
  'with tabs': 'id\tname\tprice\n1\tDoe, "J"\t1.5\n2\t"two\nlines"\t1234.25\n',
  'with spaces after its commas': 'id, name, price\n1, "Doe, ""J""", 1.5\n2, "two\nlines", 1234.25\n',
  'with spaces only in its header': PLAIN.replace('id,name,', 'id, name, '),
  'with spaces, except before quotes': PLAIN.replace(/,(?=[np1])/g, ', '),
  'with empty rows': `\n,,\n${PLAIN.replace('\n2', '\n\n,,\n2')},,\n`,
  'with a title': `Orders, March\nExported:,today,\n\n${PLAIN}`,
  'with a hint of its delimiter': `sep=,\n${PLAIN}`,
  'with empty columns': 'id,name,price,,\n1,"Doe, ""J""",1.5,,\n2,"two\nlines",1234.25,,\n',
  'joined to another': PLAIN.replace('\n2', '\n\uFEFFid,name,price\n2'),
  'as gzip': gzipSync(PLAIN),
};

describe.each(Object.entries(SAVED))('a file %s', (_, text) => {
  test('gives strings, or the types of a schema', async () => {
    const strings = ORDERS.map(({ id, name, price }) => ({ id: `${id}`, name, price: `${price}` }));
    expect(await read(text)).toEqual({ lines: strings, letters: [], stops: [] });
    expect(await read(text, { schema: Order })).toEqual({ lines: ORDERS, letters: [], stops: [] });
  });
});

test('names that are asked for are found in any case and order', async () => {
  const text = 'Report\n Unit Price ;other;ORDER_ID\n1,5;x;7\n';
  expect((await read(text, { fields: ['orderId', 'unitPrice'] })).lines).toEqual([
    { orderId: '7', unitPrice: '1,5' },
  ]);
  const schema = z.object({ orderId: z.number(), unitPrice: z.number(), note: z.string().optional() });
  expect((await read(text, { schema })).lines).toEqual([{ orderId: 7, unitPrice: 1.5 }]);
});

test('a header may be given, or its line', async () => {
  expect((await read('1;2\n', { header: ['a', 'b'] })).lines).toEqual([{ a: '1', b: '2' }]);
  expect((await read('x,y\na,b\n1,2\n', { header: 2 })).lines).toEqual([{ a: '1', b: '2' }]);
  expect((await read('a:b,c\n1:2,3\n', { delimiter: ':' })).lines).toEqual([{ a: '1', 'b,c': '2,3' }]);
  expect((await read(',a\n0,x\n')).lines).toEqual([{ column1: '0', a: 'x' }]);
});

test.each([
  ['Sales by year,,\n,,\nCountry,2024,2025\nPeru,1,2\n', { Country: 'Peru', 2024: '1', 2025: '2' }],
  ['Sales by year,,\nCountry,2024,2025\nPeru,1,2\n', { Country: 'Peru', 2024: '1', 2025: '2' }],
  ['Shop,,\nFrom:,March,\nBy:,Ann,\nname,qty,note\nAnn,1,\nBob,2,\n', { name: 'Ann', qty: '1', note: '' }],
  ['Shop,March,\nname,qty,note\nAnn,1,a\nBob,2,b\n', { name: 'Ann', qty: '1', note: 'a' }],
  ['Shop,,\nname,qty,\nAnn,1,vip\nBob,2,new\nCy,3,new\n', { name: 'Ann', qty: '1', column3: 'vip' }],
  ['name,qty,,\nAnn,1,,check this\nBob,2,,\n', { name: 'Ann', qty: '1', column4: 'check this' }],
  ['Name:,Email,Age\nada,a@x.org,36\nbob,b@x.org,41\n', { 'Name:': 'ada', Email: 'a@x.org', Age: '36' }],
  ['id,"Unit\nprice",\n1,5,x\n2,6,y\n3,7,z\n', { id: '1', 'Unit\nprice': '5', column3: 'x' }],
  ['id,name,\n\n1,ada,x\n2,bob,y\n3,cy,z\n', { id: '1', name: 'ada', column3: 'x' }],
])('the header of %j is found by its shape', async (text, first) => {
  const { lines, letters } = await read(text);
  expect([lines[0], letters]).toEqual([first, []]);
});

test('a stray delimiter after the header does not excuse one in a cell', async () => {
  const { lines, letters } = await read('id,name,amount,\n1,ada,5\n2,Smith, John,7\n3,cy,9\n');
  expect([lines.length, letters]).toMatchObject([2, [{ reason: expect.stringContaining('put quotes') }]]);
});

test('a header that cannot be told from a title is asked for', async () => {
  const text = 'name,city,\nAnn,Paris,vip\nBob,Rome,new\nCy,Oslo,new\n';
  expect(await fatalMessage(read(text))).toContain('pass { header: 1 } or { header: 2 }');
  expect((await read(text, { header: 1 })).lines[0]).toEqual({ name: 'Ann', city: 'Paris', column3: 'vip' });
});

test('a row is not taken for the header because the header is narrower', async () => {
  const { lines, letters } = await read('price\n1,5\n2,5\n');
  expect([lines, letters.length]).toEqual([[], 2]);
});

test.each(['', '\uFEFF', '\n\n', 'id,name,price', 'id,name,price\n'])('%j has no rows', async (text) => {
  expect(await read(text, { schema: Order }, 2)).toEqual({ lines: [], letters: [], stops: [] });
});

test.each([
  ['id,name\n1,a\n', 'it has no column "price"; its header has "id", "name"'],
  ['id,name,price,name\n', 'two columns named "name"'],
  ['id,name,price,__proto__\n', 'a column named "__proto__"'],
  [Buffer.from('id,name,price,é\n', 'latin1'), 'its header is not valid utf-8'],
  [Buffer.from(`\uFEFF${PLAIN}`, 'utf16le'), '{ encoding: "utf-16le" }'],
  ['PK\x03\x04', 'save the sheet as CSV'],
  [gzipSync(`${'in.csv'.padEnd(257, '\0')}ustar\0`), 'a tar archive'],
  ['PAR1\x15\x04', 'Parquet'],
])('%j is refused with the cause', async (text, cause) => {
  expect(await fatalMessage(read(text, { schema: Order }))).toContain(cause);
});

test.each([1, 3])('each faulty row is one dead letter, and %i tasks read the others', async (count) => {
  const rows = [
    ['1,a,1'],
    ['2,"open,1', 'a quote that is not closed'],
    ['3,5" nail,1'],
    ['4,"b"c,1', 'text after a closing quote'],
    ['5,b', 'has 2 cells, and the header has 3'],
    ['6,Doe, J,1', 'put quotes around a cell that holds ","'],
    ['7,c,', 'the column "price" that is empty'],
    ['8,"d\ne",x', '"x", which is not a number'],
    ['9,"open,1', 'a quote that is not closed'],
    ['10,f,1'],
  ];
  const text = `id,name,price\n${rows.map(([row]) => row).join('\n')}\n`;
  const { lines, letters } = await read(text, { schema: Order }, count);
  expect(lines.map(({ id }) => id).sort((a, b) => a - b)).toEqual([1, 3, 10]);
  expect(letters.sort((a, b) => a.byte - b.byte)).toEqual(
    rows.flatMap(([row, reason]) => {
      const byte = text.indexOf(row);
      const line = text.slice(0, byte).split('\n').length;
      return reason ? { file: path, line, byte, text: row, reason: expect.stringContaining(reason) } : [];
    }),
  );
});

test.each([1, 2])(
  'after a skip, a row that cannot be text is one dead letter among %i tasks',
  async (count) => {
    const long = `3,${'x'.repeat(5 * MAX_LINE_BYTES)}\n`;
    writeFileSync(path, Buffer.from(`id,name\n1,a\n2,"\xe9\n9,b"\n${long}4,c\n`, 'latin1'));
    const { lines, letters } = await runTasks(csvRows(path), count, [], { skip: true });
    expect(lines.map(({ id }) => id).sort()).toEqual(['1', '4']);
    expect(letters.map(({ line }) => line).sort()).toEqual([3, 5]);
  },
);

describe('a cell', () => {
  async function cell(type, text, { delimiter = ',', decimal = undefined } = {}) {
    const file = `id${delimiter}v\n1${delimiter}"${text.replaceAll('"', '""')}"\n`;
    const { lines, letters } = await read(file, { schema: z.object({ v: type }), decimal });
    return lines.length > 0 ? lines[0].v : new Error(letters[0].reason);
  }

  test.each([
    [z.number(), ' -1.5e3 ', {}, -1500],
    [z.number(), '1.234', {}, 1.234],
    [z.number(), '1,234.5', {}, 1234.5],
    [z.number(), '1.234,5', { delimiter: ';' }, 1234.5],
    [z.number(), '1\u202f234,5', { delimiter: ';' }, 1234.5],
    [z.number(), '0,125', { delimiter: ';' }, 0.125],
    [z.number(), '1,234', { decimal: ',' }, 1.234],
    [z.number(), '1.234', { decimal: ',' }, 1234],
    [z.number(), '1,234', { decimal: '.' }, 1234],
    [z.number().nullable(), '', {}, null],
    [z.number().default(7), '', {}, 7],
    [z.string(), '', {}, ''],
    [z.string().optional(), '', {}, undefined],
    [z.string(), '007', {}, '007'],
    [z.bigint(), '9007199254740993', {}, 9007199254740993n],
    [z.coerce.boolean(), 'FALSE', {}, false],
    [z.coerce.date(), '2026-03-04 10:00', {}, new Date('2026-03-04T10:00Z')],
    [z.date(), '4.3.2026 10:00', {}, new Date('2026-03-04T10:00Z')],
    [z.date(), '4.3.2026 9:05', {}, new Date('2026-03-04T09:05Z')],
    [z.date(), '2026-03-04 9:05:00', {}, new Date('2026-03-04T09:05Z')],
    [z.date(), '2026/3/4', {}, new Date('2026-03-04')],
    [z.date(), '4 Mar 2026', {}, new Date('2026-03-04')],
    [z.date(), '04-Mar-2026 10:05:00', {}, new Date('2026-03-04T10:05Z')],
    [z.array(z.string()), '["a"]', {}, ['a']],
    [z.preprocess((text: string) => text.length, z.number()), '1000', {}, 4],
  ])('%#: is read as its schema wants', async (type, text, options, value) => {
    expect(await cell(type, text, options)).toEqual(value);
  });

  test.each([
    [z.number(), '1,234', {}, 'may be 1234 or 1.234: pass { decimal'],
    [z.number(), '1.234', { delimiter: ';' }, 'may be 1.234 or 1234'],
    [z.number(), '1.5', { decimal: ',' }, 'not a number with the decimal mark ","'],
    [z.number(), '0x10', {}, 'not a number'],
    [z.coerce.number(), '', {}, 'empty'],
    [z.number(), '9007199254740993', {}, 'would round'],
    [z.number().positive(), '-1', {}, 'does not fit its schema: v'],
    [z.coerce.date(), '03/04/2026', {}, 'only one reading'],
    [z.date(), '1772618405', {}, 'only one reading'],
  ])('%#: is never guessed at', async (type, text, options, cause) => {
    expect((await cell(type, text, options)).message).toContain(cause);
  });

  test('has the decimal mark that the first rows of its column show', async () => {
    const schema = z.object({ a: z.number(), b: z.number() });
    expect((await read('a,b\n"1,234",1\n12.5,1\n', { schema })).lines[0].a).toBe(1234);
    for (const header of [undefined, 1]) {
      const { lines, letters } = await read('a\tb\n1.234\t1\n1,234\t1\n12,5\t1.234\n', { schema, header });
      expect(lines.map(({ a }) => a)).toEqual([1234, 1.234]);
      expect(letters).toMatchObject([{ reason: expect.stringContaining('may be 1.234 or 1234') }]);
    }
  });

  test.each([
    ['zod 3', z3, (type) => type.optional(), (type) => type.nullable()],
    ['zod mini', mini, mini.optional, mini.nullable],
  ])('has its type from a schema with no JSON Schema: %s', async (_, y, optional, nullable) => {
    const schema = y.object({
      id: y.string(),
      n: optional(y.number()),
      at: nullable(y.date()),
      big: y.bigint(),
      ok: y.boolean(),
      kind: y.enum(['date', 'number']),
      sum: y.coerce.number(),
    });
    const rows = ['007,1.5,2026-03-04,9,no,date,1', '8,,,9,yes,number,2', '9,,,9,yes,number,'];
    const { lines, letters } = await read(`Title\nID,N,at,big,ok,kind,sum\n${rows.join('\n')}`, { schema });
    expect(lines).toEqual([
      { id: '007', n: 1.5, at: new Date('2026-03-04'), big: 9n, ok: false, kind: 'date', sum: 1 },
      { id: '8', at: null, big: 9n, ok: true, kind: 'number', sum: 2 },
    ]);
    expect(letters).toMatchObject([{ reason: expect.stringContaining('"sum" that is empty') }]);
  });

  test('is a string for a schema that does not say what it expects, which still names its columns', async () => {
    const validate = ({ id }) =>
      typeof id === 'string' ? { value: { id } } : { issues: [{ message: 'no', path: [{ key: 'id' }] }] };
    expect((await read('Title\nID,x\n1,2\n', { schema: { '~standard': { validate } } })).lines).toEqual([
      { id: '1' },
    ]);
  });
});

test('tasks give each row once and whole, through restarts', async () => {
  const unit = fc.constantFrom('a', ',', '"', '\n', '"\n', '\n1,"', 'é', '😀', '\u0A22', '\u0D0D', ' ');
  const cell = fc.oneof(
    { weight: 20, arbitrary: fc.string({ unit }) },
    { weight: 1, arbitrary: unit.map((text) => text.repeat(1500)) },
  );
  const cases = fc.record({
    cells: fc.array(cell, { maxLength: 40, size: 'max' }),
    count: fc.integer({ min: 1, max: 4 }),
    limits: fc.array(fc.nat(6), { maxLength: 2 }),
    encoding: fc.constantFrom('utf-8', 'utf-16le'),
    lineEnd: fc.constantFrom('\n', '\r\n', '\r'),
    gzip: fc.boolean(),
  });
  const property = fc.asyncProperty(cases, async ({ cells, count, limits, encoding, lineEnd, gzip }) => {
    const rows = cells.map((text, n) => `${n},"${text.replaceAll('"', '""')}"`);
    const bytes = Buffer.from(['\uFEFFn,text', ...rows].join(lineEnd), encoding);
    writeFileSync(path, gzip ? gzipSync(bytes) : bytes);
    const { lines, letters } = await runTasks(csvRows(path, { encoding }), count, limits);
    expect(letters).toEqual([]);
    expect(lines.sort((a, b) => a.n - b.n)).toEqual(cells.map((text, n) => ({ n: `${n}`, text })));
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 40) });
});

test('each file of a glob has its own header and delimiter', async () => {
  writeFileSync(join(folder, 'a.csv'), 'x,y\n1,2\n');
  writeFileSync(join(folder, 'b.csv'), 'Y;X\n4;3\n');
  expect((await runTask(csvRows('*.csv', { fields: ['x', 'y'] }))).lines).toEqual([
    { x: '1', y: '2' },
    { x: '3', y: '4' },
  ]);
});

test.each([
  [{ delimiter: '::' }, 'one ASCII character'],
  [{ header: false }, 'list the columns'],
  [{ decimal: 'comma' }, 'give "." or ","'],
  [{ fields: [] }, 'empty list'],
  [{ follow: 'false' }, 'true or false'],
])('the options %j are refused', (options, cause) => {
  expect(() => csvRows(path, options)).toThrow(cause);
});
