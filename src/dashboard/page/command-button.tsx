import type { ComponentChildren, JSX, TargetedSubmitEvent } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { keepToken, request, type RequestError } from './requests.js';

interface CommandProps {
  readonly label: string;
  readonly title: string;
  readonly path: string;
  readonly danger?: boolean;
  /** What it does, and the fields that `body` reads. */
  readonly children: ComponentChildren;
  readonly body?: (form: FormData) => object;
  /** It may throw, to keep the dialog open with that error. */
  readonly done?: (result: never) => void;
}

/** A change to the cluster: it is confirmed, sent, and seen through to its effect or its error. */
export function CommandButton({
  offered = true,
  ...command
}: CommandProps & { offered?: boolean }): JSX.Element {
  const [open, setOpen] = useState(false);
  return (
    <>
      {offered && (
        <button class={command.danger ? 'danger' : undefined} onClick={() => setOpen(true)}>
          {command.label}
        </button>
      )}
      {open && <Confirmation {...command} close={() => setOpen(false)} />}
    </>
  );
}

function Confirmation(props: CommandProps & { readonly close: () => void }): JSX.Element {
  const { label, title, path, danger, children, body, done, close } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const [working, setWorking] = useState(false);
  const [error, setError] = useState<RequestError>();
  useLayoutEffect(() => dialog.current!.showModal(), []);

  const submit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    if (form.has('token')) keepToken(form.get('token') as string);
    setWorking(true);
    request<never>(path, body?.(form) ?? {})
      .then(done)
      .then(close, setError)
      .finally(() => setWorking(false));
  };
  return (
    <dialog ref={dialog} onClose={close}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        {error?.status === 401 ? <TokenField /> : error && <p class="refusal">{error.message}</p>}
        <div class="row end">
          <button type="button" onClick={close}>
            {working ? 'Close' : 'Cancel'}
          </button>
          <button class={danger ? 'primary danger' : 'primary'} disabled={working}>
            {working ? 'Working…' : label}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function TokenField(): JSX.Element {
  return (
    <label class="stacked">
      <span>
        Token: the value of <code>NATSTORM_UI_TOKEN</code>, or the one in the link that was printed at the
        start
      </span>
      <input name="token" type="password" autocomplete="off" required />
    </label>
  );
}
