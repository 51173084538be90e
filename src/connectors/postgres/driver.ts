import type pg from 'pg';
import { peer } from '../peers.js';

/** The project's own `pg`. A bundle supplies it after this connector has loaded, so no top level may call this. */
export function driver(): typeof pg {
  return peer('pg') as typeof pg;
}
