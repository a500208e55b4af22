// Requests to the server, and what their outcomes say of the connection to it.

import { forgetToken, headersFor, keptToken } from "./credentials.js";

const GATEWAY_ERRORS = [502, 503, 504];
const SIGN_OUT_MS = 5000;

/** Sends `change`, whose detail is "open" or "lost". */
export const connection = new EventTarget();
const report = (detail) => connection.dispatchEvent(new CustomEvent("change", { detail }));

/** What the editor's page changes, since it has another server. */
export const server = { remedy: "See that `ursid serve` is running.", onWrongToken: () => leaveToSignIn() };

export class Refusal extends Error {
  constructor(status, problems) {
    super(problems[0].cause);
    Object.assign(this, { status, problems });
  }

  /** Whether asking again may help. */
  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

/** A path with those of the parameters that have a value. */
export function withQuery(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export const runPath = (id, part = "", parameters) => withQuery(`runs/${encodeURIComponent(id)}${part}`, parameters);

function lost() {
  report("lost");
  return new Refusal(0, [{ cause: "The server cannot be reached.", remedy: server.remedy }]);
}

let isLeaving = false;

/** The page there says why the token no longer holds, and leads back to this view. */
function leaveToSignIn(parameters) {
  if (!isLeaving) location.replace(withQuery("sign-in", parameters) + location.hash);
  isLeaving = true;
}

export async function signOut() {
  const options = { method: "POST", headers: headersFor(keptToken()), signal: AbortSignal.timeout(SIGN_OUT_MS) };
  // A request that is refused meanwhile must not leave before the server has been told.
  isLeaving = true;
  forgetToken();
  const response = await fetch("auth/sign-out", options).catch(() => null);
  isLeaving = false;
  leaveToSignIn({ "signed-out": response?.ok ? "yes" : "here" });
}

async function request(path, options) {
  const headers = { ...headersFor(keptToken()), ...options.headers };
  const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options.signal?.aborted ? error : lost();
  });
  const problems = response.ok ? null : (await response.json().catch(() => null))?.problems;
  if (GATEWAY_ERRORS.includes(response.status) && !problems) throw lost();
  report("open");
  if (response.status === 401) server.onWrongToken();
  if (response.ok) return response;
  throw new Refusal(response.status, problems ?? [{ cause: `The server answered with status ${response.status}.` }]);
}

export const get = async (path, signal) => (await request(path, { signal })).json();

/** The options are `headers` and a `signal`. */
export const post = async (path, body, options) =>
  (await request(path, { ...options, method: "POST", body: JSON.stringify(body) })).json();

export const remove = (path) => request(path, { method: "DELETE" });

/** Hands over server-sent events in the batches in which they arrive. EventSource cannot send the token. */
export async function stream(path, signal, onEvents) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    onEvents(lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length))));
  }
}

export const problemsOf = (error) => error.problems ?? [{ cause: String(error) }];
