import { fileURLToPath } from 'node:url';

/** The running natstorm's `src` or `dist`. */
export const OWN_CODE = fileURLToPath(new URL('..', import.meta.url));
