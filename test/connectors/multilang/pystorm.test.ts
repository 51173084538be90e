import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bolt, iterableSpout } from 'natstorm';
import { shellBolt, shellSpout } from 'natstorm/multilang';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { numbers, range, sink, sorted } from '../../support/local-rig.js';
import { PYTHON } from '../../support/python.js';

const SCRIPT = fileURLToPath(new URL('fixtures/components.py', import.meta.url));

function python(component: string, ...args: string[]) {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-python-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return { command: [PYTHON, SCRIPT, component, folder, ...args], fields: ['n'] };
}

/** A child that only waits for its turn on a busy machine must not be taken for hung. */
const patienceFor = (trouble: string) => (trouble === 'hang' ? { hangsAfter: '2s' } : {});

/** The component, and a line for all that its tasks log or count. */
function logged(definition) {
  const lines = [];
  const log = Object.fromEntries(
    ['debug', 'info', 'warn', 'error'].map((level) => [level, (line) => lines.push(`${level}: ${line}`)]),
  );
  const metrics = { counter: (name) => ({ add: (amount) => lines.push(`${name} += ${amount}`) }) };
  const hook = definition.kind === 'bolt' ? 'prepare' : 'open';
  return [{ ...definition, [hook]: (task) => definition[hook]({ ...task, log, metrics }) }, lines];
}

async function through(source, shell, options = {}) {
  const [rig, got] = [new LiveRig(), sink()];
  await rig.complete((t) => {
    const middle = t.bolt('shell', shell, { inputs: [t.spout('source', source).shuffle()] });
    t.bolt('sink', got.bolt, { inputs: [middle.shuffle()] });
  }, options);
  return { rig, got };
}

describe('shellBolt', () => {
  it('gives a pystorm bolt its context, origins and task ids, and takes its streams, direct emits and logs', async () => {
    const [rig, reached, aimed, facts] = [new LiveRig(), new Map(), new Map(), sink()];
    const [shell, lines] = logged(
      shellBolt({
        ...python('Describe'),
        streams: { aimed: ['n'], facts: ['facts'] },
        conf: { colour: 'red' },
        env: { SHADE: '$HOME; dark' },
      }),
    );
    const note = (id, from, { n }) => void from.set(n, id);
    const reader = bolt({
      prepare: (task) => task.id,
      inputs: {
        keyed: (tuple, _out, id) => note(id, reached, tuple),
        aimed: (tuple, _out, id) => note(id, aimed, tuple),
      },
    });
    await rig.complete((t) => {
      const described = t.bolt('shell', shell, {
        inputs: [t.spout('source', numbers(10), { tasks: 2 }).shuffle()],
      });
      t.bolt('reader', reader, {
        inputs: { keyed: described.byFields('n'), aimed: described.stream('aimed').direct() },
        tasks: 3,
      });
      t.bolt('facts', facts.bolt, { inputs: [described.stream('facts').global()] });
    });

    expect([facts.tuples.length, aimed]).toEqual([10, reached]);
    for (const { n, source, tasks } of facts.tuples.map((tuple) => tuple.facts)) {
      expect([source, tasks]).toEqual([['source', 'default', 1 + (n % 2)], [reached.get(n)]]);
    }
    expect(facts.tuples[0].facts).toMatchObject({
      name: 'test',
      colour: 'red',
      env: '$HOME; dark',
      context: {
        taskid: 3,
        componentid: 'shell',
        'task->component': { 1: 'source', 3: 'shell', 6: 'reader' },
        'stream->target->grouping': { default: { reader: { type: 'FIELDS', fields: ['n'] } } },
      },
    });
    expect(lines).toEqual(expect.arrayContaining(['warn: looking at 9', 'tuples_seen += 2']));
    expect(await rig.errors()).toEqual([]);
  });

  it('carries text, nested values and 64-bit integers both ways unchanged', async () => {
    const values = [
      'naïve 🌩\nend\n',
      2n ** 63n + 1n,
      0.1,
      null,
      { list: [1, { deep: -(2n ** 60n) - 1n }] },
      'x'.repeat(500_000),
    ];
    const source = iterableSpout({ fields: ['n'], open: () => values.map((n) => ({ n })) });
    expect((await through(source, shellBolt(python('Echo')))).got.ns()).toEqual(values);
  });

  it.each(['at-least-once', 'exactly-once'])(
    'runs a batching bolt on ticks, to the end of the input, %s',
    async (guarantee) => {
      const { got } = await through(numbers(3000), shellBolt({ ...python('Sums'), tickEvery: '30ms' }), {
        guarantee,
        checkpointEvery: '100ms',
      });
      expect(got.ns().reduce((sum, n) => sum + n)).toBe((2999 * 3000) / 2);
      expect(got.tuples.length).toBeLessThan(1000);
    },
  );

  it("lets less than a second's work wait for a slow child, so that no tuple times out there", async () => {
    const [shell, lines] = logged(shellBolt(python('Slow')));
    const ahead = [];
    const execute = (tuple, ...rest) => {
      ahead.push(tuple.n - lines.filter((line) => line === 'info: done').length);
      return shell.execute(tuple, ...rest);
    };
    const { rig, got } = await through(numbers(30), { ...shell, execute });
    expect([got.ns(), ahead.length, await rig.errors()]).toEqual([range(30), 30, []]);
    // Each takes 50 ms.
    expect(Math.max(...ahead)).toBeLessThan(20);
  });

  it.each([
    ['die', /exited with code 3/],
    ['hang', /hung, saying nothing for 2000 ms/],
    ['babble', /printed "hello there", which is not a multilang message/],
    ['raise', /exited with code 1/],
  ])(
    'restarts a child that is made to %s, reports its stderr, and has its tuples replayed',
    async (trouble, fault) => {
      const { rig, got } = await through(
        numbers(50),
        shellBolt({ ...python('Troubled', trouble), ...patienceFor(trouble) }),
      );
      expect(sorted([...new Set(got.ns())])).toEqual(range(50));
      expect((await rig.error(new RegExp(`its stderr ends: about to ${trouble}`))).message).toMatch(fault);
      if (trouble === 'raise') await rig.error(/reported an error: .*ValueError: no sevens/s);
    },
  );

  it('counts each tuple once under checkpoints, though the child dies', async () => {
    const [rig, batches] = [new LiveRig(), new Map()];
    const shell = shellBolt(python('Troubled', 'die'));
    await rig.complete((t) => {
      const middle = t.bolt('shell', shell, { inputs: [t.spout('source', numbers(50)).shuffle()] });
      t.bolt('sink', bolt({ commit: ({ id, tuples }) => void batches.set(id.checkpoint, tuples) }), {
        inputs: [middle.shuffle()],
      });
    });
    expect([...batches.values()].flat()).toEqual(range(50).map((n) => ({ n })));
    await rig.error(/exited with code 3/);
  });

  it('makes a dead letter of a tuple that the child keeps failing, if told when', async () => {
    const { rig, got } = await through(
      numbers(10),
      shellBolt({ ...python('Troubled', 'raise-always'), retry: { attempts: 2 } }),
    );
    expect(sorted([...new Set(got.ns())])).toEqual(range(10).filter((n) => n !== 7));
    expect(await rig.deadLetters()).toMatchObject([
      { tuple: { n: 7 }, error: expect.stringContaining('no sevens') },
    ]);
  });

  it.each([
    ['at-least-once', 'raise', /no sevens/],
    ['exactly-once', 'die', /exited with code 3/],
  ])(
    '%s, finds the tuple that makes the child %s, and skip gives up on it alone',
    async (guarantee, trouble, fault) => {
      const [rig, got] = [new LiveRig(), sink()];
      const shell = shellBolt(python('Forgetful', `${trouble}-always`));
      await rig.submit(
        (t) => {
          const middle = t.bolt('shell', shell, { inputs: [t.spout('source', numbers(12)).shuffle()] });
          t.bolt('sink', got.bolt, { inputs: [middle.shuffle()] });
        },
        { guarantee },
      );
      expect(await eventually('a tuple to skip', () => rig.skip('shell'))).toBe(1);
      await rig.wait();
      expect(sorted([...new Set(got.ns())])).toEqual(range(12).filter((n) => n !== 7));
      expect(await rig.deadLetters()).toMatchObject([
        { tuple: { n: 7 }, error: expect.stringMatching(fault) },
      ]);
    },
  );

  it.each([
    [['no-such-program'], /could not be started .*ENOENT/],
    [[PYTHON, '-c', 'import missing_module'], /exited with code 1; its stderr ends: .*missing_module/s],
  ])('fails the topology if %j cannot start', async (command, complaint) => {
    await expect(through(numbers(1), shellBolt({ command, fields: ['n'] }))).rejects.toThrow(complaint);
  });

  it('refuses a command line that would need a shell', () => {
    expect(() => shellBolt({ command: 'python3 split.py' })).toThrow('is not a list of arguments');
  });
});

describe('shellSpout', () => {
  /** A bolt that fails the number the first time it comes, once `when` has resolved. */
  function failingOnce(bad: number, when?: () => Promise<unknown>) {
    const ns = [];
    const definition = bolt({
      async execute({ n }, out) {
        ns.push(n);
        if (n !== bad || ns.indexOf(n) < ns.length - 1) return;
        await when?.();
        out.fail('not yet');
      },
    });
    return { ns, definition };
  }

  it('tells a pystorm spout of each ack and fail, its task ids, and when it is active', async () => {
    const [rig, last] = [new LiveRig(), failingOnce(7)];
    const [source, lines] = logged(shellSpout(python('Numbers')));
    await rig.chain(source, last.definition);
    const acked = () => lines.flatMap((line) => /acked (\d+)/.exec(line)?.[1] ?? []).map(Number);
    await rig.until(() => acked().length === 20);
    expect(await rig.errors()).toEqual([]);
    await rig.kill();
    expect(sorted(acked())).toEqual(range(20));
    expect(sorted(last.ns)).toEqual(sorted([...range(20), 7]));
    expect(lines).toEqual(
      expect.arrayContaining(['info: activated', 'info: sent to [2]', 'info: deactivated']),
    );
  });

  it.each(['die', 'hang'])(
    'restarts a child that is made to %s, and replays what it had emitted',
    async (trouble) => {
      const rig = new LiveRig();
      const last = failingOnce(0, () => rig.error(new RegExp(`its stderr ends: about to ${trouble}`)));
      await rig.chain(
        shellSpout({ ...python('TroubledSpout', trouble), ...patienceFor(trouble) }),
        last.definition,
      );
      await rig.until(() => last.ns.length === 3);
      expect(sorted(last.ns)).toEqual([0, 0, 1]);
    },
  );
});
