import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { StuckGroup } from '../../client/stuck-groups.js';
import { isGap } from '../../client/stuck-tuple.js';
import { CommandButton } from './command-button.js';

export function SkipButton({ topology, group }: { topology: string; group: StuckGroup }): JSX.Element {
  const { component } = group;
  const check = ({ skipped }: { skipped: number }): void => {
    if (skipped === 0) throw new Error('Nothing was skipped: what is chosen here is no longer stuck.');
  };
  return (
    <CommandButton
      label="Skip"
      title={`Skip what ${component} is stuck on?`}
      path={`topologies/${topology}/skip`}
      body={(form) => ({ component, ids: form.getAll('id') })}
      done={check}
    >
      <Choices group={group} />
    </CommandButton>
  );
}

/** Keeps to the tuples that were stuck when the dialog opened, so that none is skipped unseen. */
function Choices({ group }: { group: StuckGroup }): JSX.Element {
  const [{ members, message }] = useState(group);
  return (
    <>
      <p>
        {isGap(group)
          ? `It goes on from there: ${message}`
          : 'These tuples become dead letters, which can be replayed later.'}
      </p>
      {members.map(({ id, tuple }) => (
        <label key={id}>
          <code class="tuple">{tuple}</code>
          <input name="id" type="checkbox" value={id} defaultChecked />
        </label>
      ))}
    </>
  );
}
