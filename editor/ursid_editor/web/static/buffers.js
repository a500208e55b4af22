// The open files' texts. The server keeps what is unsaved, and each tab sends it its typing and follows the others'.

import { get, post, withQuery } from "/shared/api.js";
import { complain, refresh, store, subscribe, update } from "./store.js";

const SEND_MS = 120;
const THIS_TAB = crypto.randomUUID();

/**
 * By file, the server's `Buffer` and:
 * - `unsent`, while the server lacks this tab's changes. They are in the session's storage until then.
 * - `rival`, the buffer as another tab has made it meanwhile.
 * - `error`, if it cannot be read.
 */
const buffers = new Map();
const keyOf = (file) => `unsent ${store.project.id} ${file}`;

function queue() {
  let last = Promise.resolve();
  return (work) => (last = last.then(work, work));
}

/** One request for a buffer at a time, so that no answer is older than the one before it. */
const inTurn = queue();
/** Changes are sent in the order in which they were made. */
const afterEarlierChanges = queue();

export const bufferOf = (file) => buffers.get(file);

export function isUnsaved(file) {
  const buffer = buffers.get(file);
  return buffer?.text === undefined ? store.project.unsaved.includes(file) : buffer.text !== (buffer.base ?? "");
}

export const unsavedFiles = () => [...new Set([...store.project.unsaved, ...buffers.keys()])].filter(isUnsaved);

/** `{theirs, where}` if the text has changed both here and elsewhere. `theirs` is null for a deleted file. */
export function conflictOf(buffer) {
  if (buffer?.rival) return { where: "tab", theirs: buffer.rival.text };
  return buffer && buffer.base !== buffer.disk ? { where: "disk", theirs: buffer.disk } : undefined;
}

function hold(buffer) {
  const { file, text, base, revision, writer, unsent } = buffer;
  buffers.set(file, buffer);
  try {
    if (unsent) sessionStorage.setItem(keyOf(file), JSON.stringify({ text, base, revision, writer, unsent }));
    else sessionStorage.removeItem(keyOf(file));
  } catch {
    // It is full. The page still asks before it is left.
  }
  update();
}

const fetched = (file) => get(withQuery("buffer", { file }));

/** Takes the server's answer, but not over what has been typed since `before`. */
function settle(before, answer) {
  const now = buffers.get(answer.file);
  if (!now || now === before) return hold(answer);
  const hasSeenIt = answer.text === before.text;
  const base = hasSeenIt && now.base === before.base ? answer.base : now.base;
  hold({ ...now, base, disk: answer.disk, revision: hasSeenIt ? answer.revision : now.revision });
}

async function send(file) {
  const before = buffers.get(file);
  if (!before?.unsent || before.rival) return;
  const { text, base, revision, writer = THIS_TAB } = before;
  try {
    settle(before, await post("buffer", { file, text, base, revision, writer }));
  } catch (error) {
    if (error.status !== 409) throw error;
    const rival = await fetched(file);
    hold({ ...buffers.get(file), rival });
  }
}

async function load(file) {
  const before = buffers.get(file);
  if (before?.unsent) return send(file);
  try {
    const answer = await fetched(file);
    if (before?.text !== undefined) return settle(before, answer);
    hold({ ...answer, ...JSON.parse(sessionStorage.getItem(keyOf(file))) });
    await send(file);
  } catch (error) {
    if (!error.passing && !buffers.get(file)?.unsent) hold({ file, error });
  }
}

/** Resolves when the server has all that has been typed. */
export const flush = () =>
  inTurn(async () => {
    for (const file of buffers.keys()) await send(file);
  });

// While the server is away the banner says so, and the text is sent when it is back.
const quietly = (promise) => promise.catch((error) => error.passing || error.status === 401 || complain(error));
let timer;

export function setText(file, text, more) {
  hold({ ...buffers.get(file), text, unsent: true, ...more });
  timer ??= setTimeout(() => ((timer = undefined), quietly(flush())), SEND_MS);
}

/** For an Undo, which may come when another file is open. */
export const putBack = ({ file, text }) => inTurn(() => load(file)).then(() => setText(file, text));

/** Ends a conflict with this text, which then counts as having seen theirs. */
export function resolve(file, text) {
  const { rival, disk } = buffers.get(file);
  const seen = rival ? { revision: rival.revision, base: rival.base, disk: rival.disk } : { base: disk };
  setText(file, text, { ...seen, rival: undefined });
}

export async function save(file) {
  await inTurn(async () => {
    await send(file);
    const before = buffers.get(file);
    if (before?.rival) throw new Error(`Another tab has changed ${file} too. Choose between the two first.`);
    const answer = await post("buffer/save", { file }).catch((error) => load(file).then(() => Promise.reject(error)));
    if (before) settle(before, answer);
  });
  await refresh();
}

/** A POST that reads or changes files. The server first gets what has been typed, and the page follows afterwards. */
export const change = (path, body) =>
  afterEarlierChanges(async () => {
    await flush();
    const answer = await post(path, body);
    await Promise.all([refresh(), store.file && inTurn(() => load(store.file))]);
    return answer;
  });

/** Resolves when the server has all that has been typed, and every change so far. */
export const settled = () => afterEarlierChanges(flush);

/** `Edit`s to the current texts. A file with unsaved text stays unsaved, and any other is written. */
export const applyEdits = (edits) => change("buffer/edits", edits);

export function followBuffers() {
  let seen = {};
  subscribe(() => {
    const { file, version } = store;
    if (!store.project || (file === seen.file && version === seen.version)) return;
    seen = { file, version };
    // The others would be out of date when they are next opened.
    for (const [name, { unsent }] of buffers) if (name !== file && !unsent) buffers.delete(name);
    const prefix = keyOf("");
    const waiting = Object.keys(sessionStorage).filter((key) => key.startsWith(prefix));
    for (const name of new Set([file, ...waiting.map((key) => key.slice(prefix.length))])) {
      if (name) quietly(inTurn(() => load(name)));
    }
  });
  addEventListener("beforeunload", (event) => {
    if (![...buffers.values()].some(({ unsent }) => unsent)) return;
    quietly(flush());
    event.preventDefault();
  });
}
