import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MAX_NAME_LENGTH, messageOf, quote } from '../../toolkit.js';
import type { Task } from '../../api/index.js';
import { handshakeOf, workingFolder, type Launch } from './launch.js';
import { encodeMessage, MessageReader, type ChildMessage } from './wire.js';

/** The end of a traceback says the most, and an error's text is cut at 1,000 characters. */
const KEPT_CHARACTERS = 700;
const EXIT_GRACE_MS = 1000;
const CLOSE_GRACE_MS = 5000;
const LOG_LEVELS = ['debug', 'debug', 'info', 'warn', 'error'] as const;
/** An interpreter may be slow to start, however soon a hang should be noticed later. */
const LEAST_START_MS = 30_000;

export interface ChildListener {
  /** A command other than log, error and metrics. A throw, which completes "the child …", ends the child. */
  onMessage(message: ChildMessage): void;
  /** Whether the child should be saying something by now. Asked a few times a second. */
  owesAnswer(): boolean;
}

/** One process that speaks multilang. Once it has died, hung or broken the protocol, it is over for good. */
export class Child {
  /** Resolves once it has answered the handshake. */
  readonly started: Promise<void>;
  /** Resolves to why it is over, with its last stderr, once the process has gone. */
  readonly ended: Promise<Error>;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly reader = new MessageReader();
  private onStarted: (() => void) | undefined;
  private fault: string | undefined;
  private stderr = '';
  /** The latest that it reported. */
  lastError = '';
  private silentMs = 0;
  private unsent = '';

  constructor(
    private readonly task: Task,
    private readonly launch: Launch,
    private readonly listener: ChildListener,
  ) {
    const [program, ...args] = launch.command;
    const env = { ...process.env, ...launch.env };
    const cwd = workingFolder(task);
    // Before the process starts, since a throw here would leave that running.
    const pidDir = mkdtempSync(join(tmpdir(), 'natstorm-multilang-'));
    const child = (this.process = spawn(program!, args, { cwd, env }));
    child.on(
      'error',
      (error) =>
        (this.fault ??= `could not be started (${error.message}): install it on every host, or ship it as an asset`),
    );
    // A task that is aborted may never be closed, and one that is closed must not wait on a child that has hung.
    const abandon = (): void => void setTimeout(() => this.kill('was stopped'), CLOSE_GRACE_MS).unref();
    task.signal.addEventListener('abort', abandon);
    // Its exit says more than a broken pipe.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => this.read(chunk));
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      this.stderr = (this.stderr + chunk).slice(-KEPT_CHARACTERS);
      task.log.warn({ stderr: true }, chunk.trimEnd());
    });
    // A process that it started may keep the pipes open.
    child.on('exit', () =>
      setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), EXIT_GRACE_MS).unref(),
    );
    const stepMs = Math.min(250, launch.hangsAfterMs / 4);
    const watchdog = setInterval(() => this.watch(stepMs), stepMs);
    this.ended = new Promise((resolve) =>
      child.on('close', (code, signal) => {
        clearInterval(watchdog);
        task.signal.removeEventListener('abort', abandon);
        rmSync(pidDir, { recursive: true, force: true });
        this.fault ??= signal ? `was ended by ${signal}` : `exited with code ${code}`;
        resolve(this.explain());
      }),
    );
    this.started = new Promise((resolve, reject) => {
      this.onStarted = resolve;
      void this.ended.then(reject);
    });
    this.send(handshakeOf(task, launch, pidDir));
  }

  get isOver(): boolean {
    return this.fault !== undefined;
  }

  /** What is sent in one turn goes in one write. */
  send(message: unknown): void {
    if (this.isOver) return;
    if (!this.unsent) process.nextTick(() => this.flush());
    this.unsent += encodeMessage(message);
  }

  /** Reads no more of its output until then, which holds it up in turn. */
  pauseUntil(resumed: Promise<unknown>): void {
    const resume = (): void => void this.process.stdout.resume();
    this.process.stdout.pause();
    resumed.then(resume, resume);
  }

  /** Closes its input, as Storm's libraries expect, and kills it if it stays. */
  async stop(): Promise<void> {
    this.flush();
    this.fault ??= 'was stopped';
    this.process.stdin.end();
    const killer = setTimeout(() => this.process.kill('SIGKILL'), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(killer);
  }

  /** `fault` completes "the child …". */
  kill(fault: string): void {
    this.fault ??= fault;
    this.process.kill('SIGKILL');
  }

  private flush(): void {
    if (this.unsent) this.process.stdin.write(this.unsent);
    this.unsent = '';
  }

  private read(chunk: string): void {
    if (this.isOver) return;
    try {
      for (const message of this.reader.read(chunk)) this.dispatch(message);
    } catch (error) {
      this.kill(messageOf(error));
    }
  }

  private dispatch(message: ChildMessage): void {
    const { task } = this;
    const { command, msg, level } = message;
    this.silentMs = 0;
    if (command === 'log') task.log[LOG_LEVELS[level as number] ?? 'info'](String(msg));
    else if (command === 'error') {
      this.lastError = String(msg).trim().slice(-KEPT_CHARACTERS);
      task.log.error(String(msg));
      task.report(`${this.title} reported an error: ${this.lastError}`);
    } else if (command === 'metrics') this.measure(message);
    else if (!this.onStarted) this.listener.onMessage(message);
    else if (message.pid === undefined) throw new Error('did not answer the handshake with its pid');
    else {
      this.onStarted();
      this.onStarted = undefined;
    }
  }

  /** Storm's take any value. A number is added to a counter, as its count metrics do. */
  private measure({ name, params }: ChildMessage): void {
    if (typeof params !== 'number' || params < 0) return;
    const legal = String(name)
      .replace(/\W/g, '_')
      .replace(/^(?![a-z])/i, 'm');
    this.task.metrics.counter(legal.slice(0, MAX_NAME_LENGTH)).add(params);
  }

  /** Silence is counted in steps, not timed, so that a blocked event loop here costs the child only one. */
  private watch(stepMs: number): void {
    const starting = this.onStarted !== undefined;
    const limitMs = Math.max(this.launch.hangsAfterMs, starting ? LEAST_START_MS : 0);
    const waiting = !this.process.stdout.isPaused() && (starting || this.listener.owesAnswer());
    this.silentMs = waiting ? this.silentMs + stepMs : 0;
    if (this.silentMs > limitMs)
      this.kill(`hung, saying nothing for ${limitMs} ms (if it is only slow, raise hangsAfter)`);
  }

  private get title(): string {
    return `the child ${quote(this.launch.command.join(' '))}`;
  }

  private explain(): Error {
    const stderr = this.stderr.trim();
    const words = stderr
      ? `; its stderr ends: ${stderr}`
      : this.lastError && `; its last error ends: ${this.lastError}`;
    return new Error(`${this.title} ${this.fault}${words}`);
  }
}
