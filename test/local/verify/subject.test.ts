import { flow } from 'natstorm';
import { expect, test } from 'vitest';
import { Subject } from '../../../src/local/verify/subject.js';
import { numbers } from '../../support/local-rig.js';
import { save } from './gallery.js';

test("a step's own component is not upstream of it", () => {
  const counting = flow('counting', (f) =>
    f
      .from('source', numbers(3))
      .keyBy(({ n }) => n)
      .aggregate('count', (a) => ({ n: a.count() }))
      .to('save', save),
  );
  const subject = new Subject({}, counting, {});
  const upstream = (name) => subject.upstreamOf(name).map(({ spec }) => spec.name);
  expect([upstream('save'), upstream('count.step')]).toEqual([['source', 'count'], ['source']]);
});
