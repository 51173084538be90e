import type { Command } from 'commander';
import { print } from '../terminal.js';

export function addInitCommand(program: Command): void {
  program
    .command('init [dir]')
    .description('write a small project that runs and has a test')
    .action(async (folder = '.') => {
      const { writeProject } = await import('../init/project.js');
      await print(await writeProject(folder as string));
    });
}
