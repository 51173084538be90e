import { render, type JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { ClusterReport } from '../../client/index.js';
import { counted } from '../../values/quantities.js';
import { AlertRow } from './alerts.js';
import { CommandScope } from './command-button.js';
import { Overview } from './overview.js';
import { Pill } from './parts.js';
import { useRoute } from './route.js';
import { SignIn } from './sign-in.js';
import { TopologyPage } from './topology-page.js';
import { usePoll } from './use-poll.js';

function App(): JSX.Element {
  const route = useRoute();
  const name = route.topology;
  const { value: cluster, error } = usePoll<ClusterReport>('cluster', 2000);
  useEffect(() => void (document.title = name ? `${name} · natstorm` : 'natstorm'), [name]);

  if (error?.status === 401) return <SignIn refusal={error} />;
  return (
    <CommandScope>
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
      <main class={error ? 'stale' : undefined} tabIndex={-1}>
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
        {name ? <TopologyPage key={name} {...{ name, route, cluster }} /> : <Overview cluster={cluster} />}
      </main>
    </CommandScope>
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

render(<App />, document.body);
