import type { Log } from '../../api/log.js';
import type { Resource } from '../../api/resource.js';

interface Opened {
  readonly resource: Resource<unknown>;
  readonly value: Promise<unknown>;
}

/** The resources that one worker's tasks share. */
export class Resources {
  private readonly opened = new Map<string, Opened>();

  constructor(
    private readonly log: Log,
    /** Values to use in place of opening the resources with these names. They are never closed. */
    private readonly substitutes: ReadonlyMap<string, unknown> = new Map(),
  ) {}

  async use<T>(resource: Resource<T>): Promise<T> {
    if (resource?.kind !== 'resource')
      throw new Error('task.use takes a resource: define one with resource()');
    const { name } = resource;
    if (this.substitutes.has(name)) return this.substitutes.get(name) as T;
    let opened = this.opened.get(name);
    if (!opened) {
      opened = {
        resource,
        value: (async () => resource.open({ log: this.log.child({ resource: name }) }))(),
      };
      this.opened.set(name, opened);
      // All who asked meanwhile share the failure; the next to ask tries again.
      opened.value.catch(() => this.opened.delete(name));
    }
    if (opened.resource !== resource) {
      throw new Error(`two resources are named "${name}": define it once and share it, or rename one`);
    }
    return opened.value as Promise<T>;
  }

  /** Closes them, the last opened first. One that fails keeps no other open. */
  async close(failed: (error: unknown, resource: string) => void): Promise<void> {
    const opened = [...this.opened.values()].reverse();
    this.opened.clear();
    for (const { resource, value } of opened) {
      const [outcome] = await Promise.allSettled([value]);
      try {
        if (outcome.status === 'fulfilled') await resource.close?.(outcome.value);
      } catch (error) {
        failed(error, resource.name);
      }
    }
  }
}
