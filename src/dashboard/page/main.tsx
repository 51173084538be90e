import { render, type JSX, type TargetedSubmitEvent } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ClusterReport } from '../../client/index.js';
import { counted } from '../../client/metrics/quantities.js';
import { AlertRow } from './alerts.js';
import { TokenField } from './command-button.js';
import { Overview } from './overview.js';
import { Pill } from './parts.js';
import { keepToken, takeTokenFromLink } from './requests.js';
import { TopologyPage } from './topology-page.js';
import { usePoll } from './use-poll.js';

function App(): JSX.Element {
  const [hash, setHash] = useState(location.hash);
  const { value: cluster, error } = usePoll<ClusterReport>('cluster', 2000);
  const name = /^#\/topologies\/([\w-]+)$/.exec(hash)?.[1];
  useEffect(() => addEventListener('hashchange', () => (takeTokenFromLink(), setHash(location.hash))), []);
  useEffect(() => void (document.title = name ? `${name} · natstorm` : 'natstorm'), [name]);

  if (error?.status === 401) return <SignIn />;
  return (
    <>
      <header>
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" /> natstorm
        </a>
        <nav>
          {cluster && <a href="#/">cluster {cluster.name}</a>}
          {name && <span>{name}</span>}
        </nav>
        {cluster && !error && <Daemons cluster={cluster} />}
      </header>
      <main class={error ? 'stale' : undefined}>
        {error && (
          <AlertRow
            alert={{
              tone: 'bad',
              label: 'Cut off',
              message: error.message,
              advice: 'what is shown may be old',
            }}
          />
        )}
        {name ? <TopologyPage key={name} name={name} cluster={cluster} /> : <Overview cluster={cluster} />}
      </main>
    </>
  );
}

function Daemons({ cluster: { nimbuses, supervisors } }: { cluster: ClusterReport }): JSX.Element {
  const led = nimbuses.some(({ leading }) => leading);
  return (
    <div class="row">
      <Pill tone={led ? 'good' : 'bad'}>{led ? 'Nimbus leads' : 'no Nimbus leads'}</Pill>
      <Pill tone={supervisors.length > 0 ? 'good' : 'bad'}>{counted(supervisors.length, 'supervisor')}</Pill>
    </div>
  );
}

function SignIn(): JSX.Element {
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    keepToken(new FormData(event.currentTarget).get('token') as string);
    location.reload();
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <h2>This dashboard needs its token</h2>
      <TokenField />
      <button class="primary">Open</button>
    </form>
  );
}

takeTokenFromLink();
render(<App />, document.body);
