import { fatal } from '../../api/errors.js';
import type { SpoutEmitOptions, SpoutOutput } from '../../api/output.js';
import { messageOf } from '../../platform/errors.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';

export interface SpoutPort {
  readonly id: number;
  readonly component: Component;
  /** Whether a `nextTuple` is under way. */
  readonly polling: boolean;
  emit(emission: Emission, id: unknown): void;
  /** Settles where the tuple will go. */
  address(emission: Emission): number[];
  reject(reason: string, record: unknown): void;
  end(): void;
  declareIdle(afterMs: number): void;
  whenRoom(): Promise<void>;
}

/** The `out` of a spout's `nextTuple`. */
export class SpoutOut implements SpoutOutput<unknown, Record<string, unknown>> {
  constructor(private readonly port: SpoutPort) {}

  emit(tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    this.emitTo(undefined, tuple, options);
  }

  emitTo(stream: string | undefined, tuple: unknown, options?: SpoutEmitOptions<unknown>): void {
    const { port } = this;
    this.checkPolling('emit');
    let emission: Emission;
    try {
      emission = port.component.stream(stream).emit(tuple, options?.task, port.id);
    } catch (error) {
      // The spout may already have moved past this tuple, so calling it again would skip the tuple in silence.
      throw fatal(messageOf(error), { cause: error });
    }
    options?.targets?.(port.address(emission));
    port.emit(emission, options?.id);
  }

  reject(reason: string, record: Record<string, unknown>): void {
    this.checkPolling('reject');
    this.port.reject(messageOf(reason), record);
  }

  end(): void {
    this.checkPolling('end');
    this.port.end();
  }

  idle(afterMs = 0): void {
    this.checkPolling('idle');
    this.port.declareIdle(afterMs);
  }

  ready(): Promise<void> {
    return this.port.whenRoom();
  }

  private checkPolling(method: string): void {
    if (this.port.polling) return;
    throw new Error(
      `"${this.port.component.name}" called out.${method}() outside nextTuple: await the source there, or use iterableSpout`,
    );
  }
}
