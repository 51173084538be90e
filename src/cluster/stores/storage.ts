import { z } from 'zod';
import { GB, MB } from '../../values/size.js';
import { messageOf } from '../../values/errors.js';
import {
  hasFault,
  type KeyValue,
  type ObjectStore,
  type Store,
  type Usage,
} from '../../transport/transport.js';
import { Records } from './records.js';
import { count, format, FORMAT } from '../schema.js';

const SURVEY_ID = 'jetstream';
const TRIAL_BYTES = 1024;

/** What Nimbus last found out, for those who may not ask JetStream, or should not ask so often. */
const surveySchema = z.object({ format, used: count, limit: count, serverLimit: count.optional() });

export interface Stores {
  readonly checkpoints: Store;
  readonly deadLetters: Store;
  readonly bundles: ObjectStore;
}
export type StoreName = keyof Stores;

/** One limit that a write must keep to. */
export interface Limit extends Usage {
  /** What may still be written. Negative once too much has been. */
  readonly free: number;
  readonly name: string;
  /** How to raise it, if it can be raised. */
  readonly raise: string | undefined;
}

export interface Measurement {
  readonly jetStream: Limit;
  readonly stores: Record<StoreName, Limit>;
}

const STORE_NAMES = { checkpoints: 'checkpoint', deadLetters: 'dead-letter', bundles: 'bundle' };

/** How full JetStream is, and each of the stores that grow with what topologies do. */
export class Storage {
  private readonly surveys: Records<z.infer<typeof surveySchema>>;
  private mayAskAccount = true;

  constructor(
    private readonly state: KeyValue,
    private readonly stores: Stores,
  ) {
    this.surveys = new Records(state, 'storage', surveySchema);
  }

  /** Finds the servers' limit, and records it for everyone. Nimbus does this now and then. */
  async survey(): Promise<void> {
    const serverLimit = (await this.state.serverLimit()) ?? (await this.lastSurvey())?.serverLimit;
    const account = await this.state.accountUsage();
    const limit = Math.min(account.limit, serverLimit ?? Infinity);
    if (limit === Infinity) return;
    await this.surveys.put(SURVEY_ID, { format: FORMAT, used: account.used, limit, serverLimit });
  }

  /** What a store holds, and the limit that leaves it the least room: its own, or JetStream's. */
  async roomIn(store: StoreName): Promise<{ held: number; limit: Limit }> {
    const [usage, jetStream] = await Promise.all([this.stores[store].usage(), this.jetStreamUsage()]);
    const own = storeLimit(store, usage);
    // A cluster's count for the account is a second or two behind.
    const shared = jetStreamLimit({ ...jetStream, used: Math.max(jetStream.used, usage.used) });
    return { held: usage.used, limit: own.free < shared.free ? own : shared };
  }

  /** Tries a small write, under a name that is used once. Resolves to the refusal if JetStream is quite full. */
  async refusal(name: string): Promise<string | undefined> {
    const { bundles } = this.stores;
    try {
      await bundles.put(name, new Uint8Array(TRIAL_BYTES));
      // If this user may not delete it, Nimbus's sweep does.
      await bundles.delete(name);
    } catch (error) {
      if (hasFault(error, 'full')) return messageOf(error);
      if (!hasFault(error, 'forbidden', 'unavailable')) throw error;
    }
    return undefined;
  }

  async measure(): Promise<Measurement> {
    const limitOf = async (store: StoreName): Promise<Limit> =>
      storeLimit(store, await this.stores[store].usage());
    const [jetStream, checkpoints, deadLetters, bundles] = await Promise.all([
      this.jetStreamUsage(),
      limitOf('checkpoints'),
      limitOf('deadLetters'),
      limitOf('bundles'),
    ]);
    const used = Math.max(jetStream.used, checkpoints.used + deadLetters.used + bundles.used);
    return {
      jetStream: jetStreamLimit({ ...jetStream, used }),
      stores: { checkpoints, deadLetters, bundles },
    };
  }

  private async jetStreamUsage(): Promise<Usage> {
    const [survey, account] = await Promise.all([this.lastSurvey(), this.accountUsage()]);
    if (!account) return survey ?? { used: 0, limit: Infinity };
    return { used: account.used, limit: Math.min(account.limit, survey?.serverLimit ?? Infinity) };
  }

  private async lastSurvey(): Promise<z.infer<typeof surveySchema> | undefined> {
    return (await this.surveys.get(SURVEY_ID))?.value;
  }

  /** Undefined if this user may not ask, or if a cluster is electing the server that answers. */
  private async accountUsage(): Promise<Usage | undefined> {
    try {
      return this.mayAskAccount ? await this.state.accountUsage() : undefined;
    } catch (error) {
      if (hasFault(error, 'forbidden')) this.mayAskAccount = false;
      else if (!hasFault(error, 'unavailable')) throw error;
      return undefined;
    }
  }
}

/** Part of it is kept for what the cluster cannot run without: leases, heartbeats, records and errors. */
function jetStreamLimit({ used, limit }: Usage): Limit {
  const reserve = Math.min(Math.max(limit / 20, 2 * MB), limit / 8, GB);
  const raise = "raise nats-server's max_file_store or the account's storage limit";
  return { used, limit, free: limit - reserve - used, name: "JetStream's storage", raise };
}

function storeLimit(store: StoreName, { used, limit }: Usage): Limit {
  const raise = store === 'checkpoints' ? "raise its stream's max_bytes" : undefined;
  return { used, limit, free: limit - used, name: `the ${STORE_NAMES[store]} store`, raise };
}

export function remedies({ raise }: Limit, remedy: string): string {
  return raise ? `${raise}, or ${remedy}` : remedy;
}
