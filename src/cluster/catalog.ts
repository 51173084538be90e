import type { Cluster } from './cluster.js';
import { UnreadableRecord, type Versioned } from './stores/records.js';
import type { Submission } from './stores/submission.js';
import type { Stored, Tombstone } from './stores/tombstone.js';
import { recordIn } from './stores/topologies.js';
import { submissionsOf, type TopologyRecord } from './stores/topology-record.js';

/** A daemon's picture of all topologies. A stale or unreadable record never takes anything out of it. */
export class Catalog {
  private readonly known = new Map<string, Versioned<Stored>>();
  private readonly submissions = new Map<string, Submission>();
  private unread = new Set<string>();
  private lastComplaints = new Set<string>();
  private complaints = new Set<string>();

  constructor(private readonly cluster: Cluster) {}

  /** The names whose records exist, but could not be read at the last refresh. */
  get unreadable(): ReadonlySet<string> {
    return this.unread;
  }

  /** Oldest submission first. */
  get records(): TopologyRecord[] {
    return [...this.known.values()]
      .flatMap(({ value }) => recordIn(value) ?? [])
      .sort((a, b) => a.submittedAt - b.submittedAt || (a.name < b.name ? -1 : 1));
  }

  get tombstones(): Versioned<Tombstone>[] {
    return [...this.known.values()].flatMap(({ value, revision }) =>
      value.erased ? { value, revision } : [],
    );
  }

  get(name: string): TopologyRecord | undefined {
    return recordIn(this.known.get(name)?.value);
  }

  submissionOf({ submission }: { submission: string }): Submission | undefined {
    return this.submissions.get(submission);
  }

  /** Takes in a record that this process has just written. */
  note(value: TopologyRecord): void {
    this.known.set(value.name, { value, revision: this.known.get(value.name)?.revision ?? 0 });
  }

  /** Reads every record, and the submissions of those that are `relevant`. */
  async refresh(relevant: (record: TopologyRecord) => boolean = () => true): Promise<void> {
    const { topologies, submissions } = this.cluster;
    const listed = new Set(await topologies.names());
    const names = [...new Set([...listed, ...this.known.keys()])];
    const entries = await Promise.all(names.map((name) => this.tolerantly(topologies.readAndRecover(name))));
    this.unread = new Set(names.filter((name, index) => listed.has(name) && !entries[index]));
    names.forEach((name, index) => {
      const entry = entries[index];
      if (!entry && !listed.has(name)) this.known.delete(name);
      if (entry) this.known.set(name, entry);
    });

    const needed = new Set(this.records.filter(relevant).flatMap(submissionsOf));
    for (const id of this.submissions.keys()) if (!needed.has(id)) this.submissions.delete(id);
    for (const id of needed) {
      if (this.submissions.has(id)) continue;
      const entry = await this.tolerantly(submissions.get(id));
      if (entry) this.submissions.set(id, entry.value);
    }
    this.lastComplaints = this.complaints;
    this.complaints = new Set();
  }

  private async tolerantly<T>(read: Promise<T>): Promise<T | undefined> {
    try {
      return await read;
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      if (!this.lastComplaints.has(error.message)) this.cluster.log.warn(error.message);
      this.complaints.add(error.message);
      return undefined;
    }
  }
}
