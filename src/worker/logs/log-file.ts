import { copyFileSync, fstatSync, ftruncateSync, writeSync } from 'node:fs';

/** A slot keeps this file and the one before it. */
export const ROTATION_BYTES = 8 * 1024 * 1024;
const MAX_LINE_LENGTH = 64 * 1024;
const CHECK_EVERY_BYTES = 64 * 1024;
/** A thread can be ended while it rotates. */
const LONGEST_WAIT_MS = 2000;

/**
 * Writes lines to the file that a worker's standard output and error both append to. It rotates by copying
 * and truncating, so that V8's last words and child processes' output still land in the current file.
 */
export class LogFile {
  private unchecked = 0;

  constructor(
    private readonly path: string,
    private readonly fd: number,
    /** Shared by the worker's threads. 1 while one of them rotates. */
    private readonly rotating: Int32Array,
  ) {}

  write(line: string): void {
    if (Atomics.wait(this.rotating, 0, 1, LONGEST_WAIT_MS) === 'timed-out') this.release();
    const kept = line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…\n` : line;
    try {
      this.unchecked += writeSync(this.fd, kept);
    } catch {
      // A full disk must not stop the stream, and there is nowhere to say so.
    }
    if (this.unchecked >= CHECK_EVERY_BYTES) this.rotateIfFull();
  }

  rotateIfFull(): void {
    this.unchecked = 0;
    if (!this.isFull || Atomics.compareExchange(this.rotating, 0, 0, 1) !== 0) return;
    // Another thread may have rotated it in between.
    if (!this.isFull) return this.release();
    let msg = 'the log was rotated';
    try {
      copyFileSync(this.path, `${this.path}.1`);
    } catch (error) {
      msg += `, and the lines before could not be kept: ${String(error)}`;
    }
    ftruncateSync(this.fd);
    this.release();
    // Readers know a file by its first line.
    this.write(`${JSON.stringify({ level: 30, time: Date.now(), msg })}\n`);
  }

  private get isFull(): boolean {
    return fstatSync(this.fd).size >= ROTATION_BYTES - CHECK_EVERY_BYTES * 2;
  }

  private release(): void {
    Atomics.store(this.rotating, 0, 0);
    Atomics.notify(this.rotating, 0);
  }
}
