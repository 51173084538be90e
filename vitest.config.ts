import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(`src/${path}/index.ts`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      'natstorm/client': source('client'),
      'natstorm/files': source('connectors/files'),
      'natstorm/testing': source('local/testing'),
      natstorm: source('api'),
    },
  },
  test: { include: ['test/**/*.test.ts'], testTimeout: 90_000, hookTimeout: 90_000, maxWorkers: 2 },
});
