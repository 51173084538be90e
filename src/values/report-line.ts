/** An error in one line, as the command line, the logs and the dashboard's page show it. */

interface Origin {
  readonly component?: string | undefined;
  readonly hook?: string | undefined;
}

export function oneLine(text: string): string {
  return text.replace(/\s*\n\s*/g, ' ');
}

/** For example `count.prepare`. */
export function originOf({ component, hook }: Origin): string {
  return [component, hook].filter(Boolean).join('.');
}

/** For example `count.prepare: no database (counter.ts:12)`. */
export function describeReport(report: Origin & { message: string; location?: string | undefined }): string {
  const [origin, { message, location }] = [originOf(report), report];
  return `${origin && `${origin}: `}${oneLine(message)}${location ? ` (${location})` : ''}`;
}
