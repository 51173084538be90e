// What the page shows and does at awkward moments. Each test has its own topology, so they run side by side.
import { setTimeout as pause } from 'node:timers/promises';
import { bolt, spout, topology } from 'natstorm';
import { afterAll, beforeAll, describe, test, vi } from 'vitest';
import { serveDashboard } from '../../src/dashboard/server.js';
import { launchBrowser, visitDashboard, type VisitOptions } from '../support/browser.js';
import { eventually } from '../support/cli-process.js';
import { startDashboardRig, TOKEN } from '../support/dashboard-rig.js';
import { never, numbers } from '../support/local-rig.js';

const PATIENT = { timeout: 30_000 };
const idle = bolt({ execute() {} });
const rejecting = bolt({
  execute: (_tuple, out) => out.reject('this order has no customer, so it goes nowhere'),
});
let rig, dashboard, browser, totals;
/** The share of its time for which the bolt of "edge" is reported as busy. A real load would vary with the machine's. */
const edge = { share: 0, ageMs: 0, busyMs: 0 };

function withEdgeLoad(task) {
  if (task.component !== 'work') return task;
  const ageMs = Math.max(edge.ageMs, task.busyMs + task.blockedMs + task.idleMs);
  edge.busyMs += edge.share * (ageMs - edge.ageMs);
  edge.ageMs = ageMs;
  return { ...task, busyMs: edge.busyMs, blockedMs: 0, idleMs: ageMs - edge.busyMs };
}

beforeAll(async () => {
  [rig, browser] = await Promise.all([startDashboardRig(), launchBrowser()]);
  const readTotals = rig.client.totals.bind(rig.client);
  totals = vi.spyOn(rig.client, 'totals').mockImplementation(async (name, ...rest) => {
    const read = await readTotals(name, ...rest);
    if (name !== 'edge') return read;
    return { ...read, workers: read.workers.map((one) => ({ ...one, tasks: one.tasks.map(withEdgeLoad) })) };
  });
  await submit('unwatched', idle);
  dashboard = await serveDashboard(rig.client, { port: 0, token: TOKEN, health: async () => undefined });
});
afterAll(() => Promise.all([browser?.close(), dashboard?.close(), rig?.stop()]));

/** source → work. With no `count`, the source gives 50 numbers a second for ever. */
function submit(name: string, work, { count = Infinity, ...options } = {}) {
  const build = (t) => {
    const source = t.spout('source', numbers(count, { end: false }), { rate: '50/s' });
    t.bolt('work', work, { inputs: [source.shuffle()], ...options });
  };
  return rig.submit(topology(name, build));
}

function visit({ onTestFinished }, hash: string, options: VisitOptions = {}) {
  return visitDashboard(browser, dashboard.url, hash, { token: TOKEN, onTestFinished, ...options });
}

describe.concurrent('figures', () => {
  test('a bottleneck is not taken back when the load dips under the threshold', async (context) => {
    edge.share = 1;
    await submit('edge', idle);
    const { page, alerts, watchAlerts } = await visit(context, '#/topologies/edge');
    await alerts.getByText('work is the bottleneck').waitFor();
    const labels = await watchAlerts();
    edge.share = 0.75;
    await page.locator('.node:not(.bad)[aria-label=work]').waitFor();
    edge.share = 1;
    await page.locator('.node.bad[aria-label=work]').waitFor();
    context.expect(await labels()).toEqual(['Bottleneck']);
  });

  test('after a rebalance, tasks of equal rate have equal shares, and no bottleneck is named', async (context) => {
    const burstFirst = spout({
      fields: ['n'],
      open: (task) => ({ n: task.position ?? 0 }),
      async nextTuple(out, self) {
        if (self.n > 5000) await pause(20);
        for (const n of [self.n++, self.n++, self.n++]) out.emit({ n });
      },
      position: ({ n }) => n,
    });
    const build = (t) =>
      void t.bolt('work', idle, { inputs: [t.spout('source', burstFirst).byFields('n')], tasks: 2 });
    await rig.submit(topology('moved', build));
    const { tab, alerts, watchAlerts } = await visit(context, '#/topologies/moved?component=work');
    const labels = await watchAlerts();
    await eventually(
      'the burst',
      async () => (await rig.client.status('moved')).components[1].executed > 5000,
    );
    await rig.client.rebalance('moved', { workers: 2, parallelism: { work: 2 } });
    const panel = await tab('Tasks');
    await panel.getByRole('cell', { name: 'local:' }).nth(1).waitFor();
    const seen = async () => [
      new Set(await panel.locator('[data-title=Worker]').allTextContents()).size,
      ...(await panel.locator('[data-title=Share]').allTextContents()),
    ];
    const half = context.expect.stringMatching(/^[45]\d%$/);
    await context.expect.poll(seen, PATIENT).toEqual([2, half, half]);
    await alerts.getByText(/^(Measuring|Healthy)$/).waitFor();
    context.expect(await labels()).not.toContain('Bottleneck');
  });

  test('the checkpoints that are listed leave out no number', async (context) => {
    const keep = bolt({
      stateful: true,
      prepare: (task) => task.state('n'),
      execute: ({ n }, _, last) => void last.set(0, n),
    });
    const build = (t) =>
      void t.bolt('keep', keep, {
        inputs: [t.spout('source', numbers(Infinity), { rate: '20/s' }).shuffle()],
      });
    await rig.submit(topology('saving', build, { checkpointEvery: '200ms' }));
    const { page } = await visit(context, '#/topologies/saving?tab=Checkpoints');
    const cells = page.locator('[data-title=Checkpoints]');
    await cells.nth(2).waitFor();
    const ranges = (await cells.allTextContents()).map((text) => text.split('–').map(Number));
    context.expect(ranges.some((range) => range.length === 2)).toBe(true);
    context
      .expect(ranges.slice(0, -1).map(([first]) => first - 1))
      .toEqual(ranges.slice(1).map((range) => range.at(-1)));
  });

  test('a tap that is paused and resumed shows no tuple twice', async (context) => {
    await submit('tapped', idle);
    const { page, press } = await visit(context, '#/topologies/tapped?tab=Tap');
    const tuples = page.getByRole('tabpanel').locator('.tuple');
    await tuples.first().waitFor();
    await press('Pause');
    await page.getByRole('button', { name: 'Go on' }).waitFor();
    const before = await tuples.count();
    await press('Go on');
    await tuples.nth(before).waitFor();
    const shown = await tuples.allTextContents();
    context.expect(shown).toEqual([...new Set(shown)]);
  });
});

describe.concurrent('commands', () => {
  test('Skip gives up only on the tuples that are ticked, and says so if they have healed', async (context) => {
    const bad = new Set([0, 1, 2]);
    const picky = bolt({
      execute({ n }) {
        if (bad.has(n)) throw new Error(`order ${n} is bad`);
      },
    });
    await submit('three', picky, { count: 3, tasks: 3, concurrency: 3, retry: { backoff: '100ms' } });
    const { dialog, alerts, notices, press, confirm } = await visit(context, '#/topologies/three');
    await alerts.getByText('and 2 more like it').waitFor();
    await press('Skip');
    await dialog.getByLabel('{ n: 0 }').uncheck();
    await dialog.getByLabel('{ n: 2 }').uncheck();
    await confirm('Skip');
    await notices.getByText('skipped 1').waitFor();

    await press('Skip');
    bad.clear();
    await alerts.getByText('Stuck').waitFor({ state: 'detached' });
    await confirm('Skip');
    await notices.getByText('nothing was skipped').waitFor();
    context.expect(await rig.client.deadLetters.list('three')).toMatchObject([{ tuple: { n: 1 } }]);
  });

  test('a wrong token, too many executors and too many workers each get their reason', async (context) => {
    await submit('small', idle, { parallelism: 3, tasks: 3 });
    const { dialog, notices, press, confirm } = await visit(context, '#/topologies/small', {
      token: 'wrong',
    });
    await press('Rebalance');
    await dialog.getByLabel('work 3 tasks').fill('5');
    await confirm('Rebalance');
    await dialog.getByText('that token is wrong').waitFor();
    await dialog.getByLabel('Token').fill(TOKEN);
    await confirm('Rebalance');
    await dialog.getByText('would have more executors (5) than tasks (3)').waitFor();
    await dialog.getByLabel('work 3 tasks').fill('3');
    await dialog.getByLabel('Workers').fill('6');
    await confirm('Rebalance');
    await notices.getByText('it has executors for only 4 of the 6 workers asked for').waitFor();
  });

  test('autoscaling is turned on and off, and bounds that cannot be get their reason', async (context) => {
    await submit('elastic', idle, { count: 0 });
    const { page, dialog, press, confirm, closed } = await visit(context, '#/topologies/elastic?tab=Scaling');
    await page.getByText(/^stay on 1 worker: /).waitFor();
    await press('Autoscale');
    await dialog.getByLabel('Fewest').fill('3');
    await confirm('Autoscale');
    await dialog.getByText('the wrong way round').waitFor();
    await dialog.getByLabel('Fewest').fill('1');
    await confirm('Autoscale');
    await page.getByText('from 1 to 2 workers, and down after').waitFor();
    await press('Turn off');
    await confirm('Turn off');
    await closed();
    context.expect((await rig.client.status('elastic')).autoscale).toBeUndefined();
  });

  test('letters that fail again are told of, and can still be reached after a kill', async (context) => {
    await submit('lossy', rejecting, { count: 2 });
    const { page, notices, press, confirm } = await visit(context, '#/topologies/lossy?tab=Dead+letters');
    await page.getByText('2 dead letters').waitFor();
    await press('Replay');
    await confirm('Replay');
    await notices.getByText('replayed 2; 2 came back').waitFor();

    await press('Kill');
    await confirm('Kill');
    await notices.getByText('it is killed').waitFor();
    await page.getByRole('link', { name: 'All topologies' }).click();
    await page.getByRole('link', { name: /^lossy.*It has left 2 dead letters/ }).click();
    await page.getByRole('tabpanel').getByText('{"n":1}').waitFor();
    await press('Purge');
    await confirm('Purge');
    await page.getByText('There are no dead letters.').waitFor();
  });

  test('a slow kill whose dialog was closed tells how it ended, and leaves the operator where they went', async (context) => {
    let release;
    await submit('slow', bolt({ execute: () => new Promise((resolve) => (release = resolve)) }), {
      count: 1,
    });
    await submit('elsewhere', idle, { count: 0 });
    await eventually('the call', () => release);
    const { page, notices, press, confirm } = await visit(context, '#/topologies/slow');
    await press('Kill');
    await confirm('Kill');
    await confirm('Close');
    await page.goto(`${dashboard.url}/#/topologies/elsewhere`);
    await page.getByRole('heading', { name: 'elsewhere' }).waitFor();
    release();
    await notices.getByText('it is killed').waitFor();
    context.expect(page.url()).toMatch(/elsewhere$/);
  });

  test("a kill's drain can be cut short", async (context) => {
    let called = false;
    await submit('hung', bolt({ execute: () => ((called = true), never()) }), { count: 1, timeout: '10m' });
    await eventually('the call', () => called);
    const { notices, press, confirm } = await visit(context, '#/topologies/hung');
    await press('Kill');
    await confirm('Kill');
    await confirm('Close');
    await press('Cut the drain short');
    await confirm('Cut the drain short');
    await notices.getByText('it is killed, but the drain did not finish').waitFor();
  });
});

describe.concurrent('the page', () => {
  test('long names are shown whole, and at 390 px nothing widens the page or squeezes its text', async (context) => {
    const name = 'orders_of_the_european_web_shop_with_their_customers_and_carts';
    const names = ['enrich_customer_with_address', 'enrich_customer_with_credit_score_and_purchase_history'];
    const build = (t) => {
      const source = t.spout('source', numbers(2, { end: false }));
      for (const own of names) t.bolt(own, rejecting, { inputs: [source.shuffle()] });
    };
    await rig.submit(topology(name, build), { note: 'x'.repeat(200) });
    const { page, tab, press } = await visit(context, '#/', { width: 390 });
    const overflow = () => page.evaluate('document.documentElement.scrollWidth - innerWidth');
    const link = page.getByRole('link', { name: new RegExp(`^${name}`) });
    await link.waitFor();
    context.expect(await overflow()).toBe(0);
    await link.click();
    await page.getByLabel('Graph').getByLabel(names[1]).click();
    const cutNames = () =>
      page.locator('.node b').evaluateAll((all) => all.filter((b) => b.scrollWidth > b.clientWidth).length);
    context.expect(await cutNames()).toBe(0);

    const letters = (await tab('Dead letters')).locator('td.text');
    context.expect((await letters.first().boundingBox()).width).toBeGreaterThan(300);
    for (const title of await page.getByRole('tab').allTextContents()) {
      await (await tab(title.replace(/[\d ]+$/, ''))).waitFor();
      context.expect([title, await overflow()]).toEqual([title, 0]);
    }
    await press('Rebalance');
    context.expect(await page.evaluate('document.querySelector("dialog").scrollWidth')).toBeLessThan(390);
    await page.setViewportSize({ width: 1440, height: 900 });
    await page.locator('.picture:not(.compact)').waitFor();
    context.expect(await cutNames()).toBe(0);
  });

  test('arrows move between tabs, a reload keeps the view, and a dialog gives the focus back', async (context) => {
    await submit('keys', idle, { count: 0 });
    const { page, tab, closed } = await visit(context, '#/topologies/keys');
    const focused = () => page.evaluate('document.activeElement.textContent.trim()');
    const open = (name: string) => page.getByRole('tab', { name, selected: true }).waitFor();
    await page.getByLabel('Graph').getByLabel('work').click();
    await tab('Components');
    for (const [key, title] of [
      ['ArrowLeft', 'Settings'],
      ['ArrowRight', 'Components'],
      ['End', 'Settings'],
      ['Home', 'Components'],
      ['ArrowRight', 'Tasks'],
    ]) {
      await page.keyboard.press(key);
      await open(title);
      context.expect(await focused()).toBe(title);
    }
    await page.reload();
    await open('Tasks');
    await page.getByText('The tasks of work').waitFor();

    await page.getByRole('button', { name: 'Deactivate' }).press('Enter');
    await page.getByRole('button', { name: 'Cancel' }).press('Enter');
    await closed();
    context.expect(await focused()).toBe('Deactivate');
    await page.keyboard.press('Enter');
    await page.getByLabel('Seconds to drain').press('Enter');
    await closed();
    await context.expect.poll(focused, PATIENT).toBe('Activate');
  });

  test('a mangled link still opens the page', async (context) => {
    const { page } = await visit(context, '#token=abc%', { token: undefined });
    await page.getByRole('heading', { name: 'Hosts' }).waitFor();
    await submit('linked', idle, { count: 0 });
    await page.goto(`${dashboard.url}/#/topologies/linked?tab=constructor&component=%E0%`);
    await page.getByRole('tabpanel', { name: 'Components' }).getByText('source').waitFor();
  });

  test('charts start with what happened before anyone looked', async (context) => {
    // Asking the dashboard would be looking.
    await eventually('measurements that span 5 s', () => {
      const read = totals.mock.settledResults.filter(({ value }) => value?.name === 'unwatched');
      return read.at(-1)?.value.at - read[0]?.value.at >= 5000;
    });
    const openedAt = Date.now();
    const { page } = await visit(context, '#/topologies/unwatched');
    const { times, series } = await (await page.waitForResponse(/history/)).json();
    context.expect(times[0]).toBeLessThan(openedAt - 3000);
    context.expect(series.emittedPerSecond[0]).toBeGreaterThan(0);
    await page
      .getByLabel('Charts')
      .getByText(/out \d/)
      .waitFor();
  });
});
