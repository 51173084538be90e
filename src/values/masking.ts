export const MASK = '***';
const SECRET_PART = /passw|passphrase|secret|token|credential|api_?key/i;
const SECRET_WORD = /(?:^|[^a-z])(?:pass|pwd|auth|authorization|creds|jwt|cookie|key$)(?![a-z])/;

// Up to the last @, since people paste passwords unescaped. Digits before a slash are a port. The bound, which is
// above the longest signed token, keeps a long line of URLs from taking quadratic time.
const URL_PASSWORD = /(:\/\/[^\s:/]*:)(?!\d+[/?])\S{0,4096}@/g;
const URL_TOKEN = /(:\/\/)[^\s:/@]+@(?![^\s/]*@)/g;
const BEARER = /\b(Bearer|[Aa]uthorization: Basic) [\w.~+/=-]{8,}/g;
/** `name=`, or the `name:` before a string, in JSON or as console.log writes it. A lone `key:` names data. */
const NAME = /\b([\w-]{1,64})(?:=|(?<!(?<![\w-])key)["']?: ?(?=["']))/g;
/** A quote may lack its end, where a long text was cut. */
const VALUE = /(["'])(?:\\.|(?!\1).)*\1?|[^\s&;"']+/y;

export function looksSecret(name: string): boolean {
  return SECRET_PART.test(name) || SECRET_WORD.test(name.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase());
}

/** Hides the credentials in URLs and headers, and settings such as `password=…` and `"password": "…"`. */
export function maskText(text: string): string {
  return maskSettings(
    text.replace(URL_PASSWORD, `$1${MASK}@`).replace(URL_TOKEN, `$1${MASK}@`).replace(BEARER, `$1 ${MASK}`),
  );
}

/** Other names' values are searched too, since one may be a URL with a token in its query. */
function maskSettings(text: string): string {
  let shown = '';
  let done = 0;
  for (const { 0: label, 1: name, index } of text.matchAll(NAME)) {
    if (index < done || !looksSecret(name!)) continue;
    VALUE.lastIndex = index + label.length;
    const value = VALUE.exec(text);
    if (!value) continue;
    const quote = value[1] ?? '';
    shown += `${text.slice(done, value.index)}${quote}${MASK}${quote}`;
    done = VALUE.lastIndex;
  }
  return shown + text.slice(done);
}
