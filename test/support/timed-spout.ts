import { spout } from 'natstorm';

/**
 * Gives each task a script of `[afterMs, tuple]`: the tuple is emitted that long after the first start, by the
 * task's clock. After its script a task ends, says that it is idle, or stays silent.
 */
export function timedSpout(fields, scripts, then: 'end' | 'idle' | 'silent' = 'end') {
  let began;
  return spout({
    fields,
    open: (task) => ({ task, next: task.position ?? 0 }),
    nextTuple(out, self) {
      began ??= self.task.now();
      const step = scripts[self.task.index][self.next];
      if (!step) return then === 'silent' ? undefined : out[then]();
      if (self.task.now() < began + step[0]) return;
      out.emit(step[1]);
      self.next++;
    },
    position: (self) => self.next,
  });
}
