export interface LogMethod {
  (message: string): void;
  (details: object, message?: string): void;
}

/** The part of pino's interface that natstorm and its users' tasks log through. */
export interface Log {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(bindings: Record<string, unknown>): Log;
}
