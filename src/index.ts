export * from './api/index.js';
export * from './operators/index.js';
