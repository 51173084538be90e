import type { Command } from 'commander';
import type { Client } from '../client/client.js';
import { connectOptions, type ClusterFlags } from './options.js';

/** Connects to the cluster that the command's flags name, for as long as `use` takes. */
export async function withClient(command: Command, use: (client: Client) => Promise<void>): Promise<void> {
  const { connect } = await import('../client/connect.js');
  const client = await connect(connectOptions(command.optsWithGlobals<ClusterFlags>()));
  try {
    await use(client);
  } finally {
    await client.close();
  }
}
