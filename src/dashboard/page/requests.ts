const TOKEN_KEY = 'natstorm token';

export class RequestError extends Error {
  constructor(
    /** 0 if the server could not be reached. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token.trim());
}

/** The link that the daemon prints has the token in its fragment, which is never sent. */
export function takeTokenFromLink(): void {
  const token = /^#token=(.+)$/.exec(location.hash)?.[1];
  if (!token) return;
  keepToken(decodeURIComponent(token));
  history.replaceState(null, '', '#/');
}

/** With a body, it is a POST. */
export async function request<T>(path: string, body?: object): Promise<T> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`api/v1/${path}`, {
    // A header takes only Latin-1, and a token that has anything else is wrong anyway.
    headers: token ? { authorization: `Bearer ${token.replace(/[^!-~]/g, '?')}` } : {},
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch(() => {
    throw new RequestError(0, 'the dashboard’s server does not answer');
  });
  const answer = (await response.json().catch(() => ({ error: response.statusText }))) as { error: string };
  if (!response.ok) throw new RequestError(response.status, answer.error);
  return answer as T;
}
