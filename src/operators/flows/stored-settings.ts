import type { Task } from '../../api/index.js';
import { OPERATOR_STORES } from '../../toolkit.js';

/** The store in which each operator of a flow stores its kind and settings. */
export const FLOW_STORE = OPERATOR_STORES.flow;

/** Refuses stored state that another operator, or other settings, have made. */
export function checkUnchanged(task: Task, settings: string): void {
  task.state(FLOW_STORE, { layout: settings }).set('operator', settings);
}
