import type { Answer, Reply } from '../actors/actor-system.js';
import type { Cluster } from '../cluster/cluster.js';
import { stuckId } from '../cluster/heartbeats.js';
import type { Launch } from '../cluster/launch.js';
import type { WorkerRequest } from '../cluster/worker-requests.js';
import { messageOf } from '../platform/errors.js';
import { skippable, skipped } from './checkpoints/setbacks.js';
import { NOT_RUNNING, type Crew } from './crew/crew.js';
import { placeOf } from './membership.js';

const SKIPS_REMEMBERED = 100;

/** Answers what an operator's client asks of one worker. */
export class OperatorDesk {
  private readonly skips = new Map<string, Promise<Answer>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    private readonly changed: () => void,
  ) {}

  answer(request: WorkerRequest, crew: Crew | undefined, reply: Reply): void {
    if (!crew) return reply({ ok: false, error: 'the worker is still starting: try again' });
    const answer =
      request.type === 'replay'
        ? crew.replay(request.task, request.input, request.tuple)
        : this.once(request.id, () => this.skip(crew, request.stuck));
    if (!answer) return reply(NOT_RUNNING);
    answer.then(reply, (error: unknown) => reply({ ok: false, error: messageOf(error) }));
  }

  private once(id: string, work: () => Promise<Answer>): Promise<Answer> {
    const answer = this.skips.get(id) ?? work();
    this.skips.set(id, answer);
    if (this.skips.size > SKIPS_REMEMBERED) this.skips.delete(this.skips.keys().next().value!);
    return answer;
  }

  private async skip(crew: Crew, ids: string[]): Promise<Answer> {
    const inPlace = await crew.skip(ids);
    let rollingBack: string[] = [];
    await this.cluster.topologies.change(this.launch.topology, (record) => {
      if (!record || !placeOf(record, this.launch)) return undefined;
      rollingBack = skippable(record, ids).map(stuckId);
      return skipped(record, ids);
    });
    this.changed();
    return { ok: true, result: [...inPlace, ...rollingBack] };
  }
}
