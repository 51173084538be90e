export { postgresLookup, type PostgresLookupOptions } from './lookup.js';
export { postgresPool, type PostgresPoolOptions } from './pool.js';
export { postgresSink, type PostgresSinkOptions } from './sink.js';
