import type { Progress } from '../client/follow.js';
import { stuckLines } from './display.js';
import { notify, showProgress } from './terminal.js';

/** Shows the status on a terminal; and says everywhere, once, that a task is stuck. */
export function progressOf(name: string): (progress: Progress) => void {
  let told = new Set<string>();
  return ({ status, stuck }) => {
    if (status === 'disconnected') return showProgress(`${name}: waiting for NATS…`);
    const current = new Map(stuck.map((one) => [`${one.component}.${one.hook}.${one.task}`, one]));
    for (const [key, one] of current) if (!told.has(key)) stuckLines(one).forEach(notify);
    told = new Set(current.keys());
    showProgress(`${name}: ${status}…`);
  };
}
