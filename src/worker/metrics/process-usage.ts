import { performance } from 'node:perf_hooks';
import type { ProcessUsage } from '../../cluster/messages/watch.js';

export function processUsage(): ProcessUsage {
  const { user, system } = process.cpuUsage();
  const { active, idle } = performance.eventLoopUtilization();
  return {
    rssBytes: process.memoryUsage.rss(),
    cpuMs: (user + system) / 1000,
    activeMs: active,
    idleMs: idle,
  };
}
