// What the parts of the page share. The selection is in the address, so that it survives a reload.

import { get, problemsOf, withQuery } from "/shared/api.js";
import { repeat, sleep, usePolled } from "/shared/polling.js";
import { useLayoutEffect, useState } from "/shared/preact.js";
import { currentRoute, here } from "/shared/routes.js";

const CALM_MS = 200;
const listeners = new Set();

export const store = {
  /** The server's `Outline`: pipelines, files, environment, and the `choices` of window and variables. */
  project: undefined,
  /** The selected one of `project.pipelines`, if there is any. Its `id` is its pipeline.yml. */
  pipeline: undefined,
  /** The open file, or "". */
  file: "",
  /** Goes up whenever files, unsaved text, states or choices have changed. */
  version: 0,
  /** Lists of problems, by file. */
  problems: {},
  /** The results panel's tab, and the places that it lists. */
  tab: "inspect",
  places: undefined,
  /** Each new object is a request: to go to `{file, range}`, and to bring `{pane}` into view. */
  target: undefined,
  reveal: undefined,
};

export function update(changes = {}) {
  Object.assign(store, changes);
  for (const listener of [...listeners]) listener();
}

export const subscribe = (listener) => (listeners.add(listener), () => void listeners.delete(listener));

/** The store, for a component that is drawn again when it changes. */
export function useStore() {
  const [, draw] = useState();
  useLayoutEffect(() => subscribe(() => draw({})), []);
  return store;
}

/** `{data, error}` for a path of the API, asked again whenever the project changes. */
export const useProjectData = (path, parameters) =>
  usePolled(path && withQuery(path, parameters), { version: useStore().version });

export const folderOf = (file) => file.slice(0, file.lastIndexOf("/") + 1);

export const nameOf = (file) => file.slice(folderOf(file).length);

const pipelineAround = (path) =>
  store.project.pipelines
    .filter(({ id }) => path.startsWith(folderOf(id)))
    .sort((a, b) => b.id.length - a.id.length)[0];

function followAddress() {
  if (!store.project) return;
  const { pipelines, place, files } = store.project;
  const { query } = currentRoute();
  const file = query.file ?? (!location.hash && files.includes(place) ? place : "");
  const named = pipelines.find(({ id }) => id === query.pipeline);
  update({ file, pipeline: (file && pipelineAround(file)) || named || pipelineAround(`${place}/`) || pipelines[0] });
}

function go(query) {
  location.hash = here(query);
  followAddress();
}

/** Selects a file, or none for "". With a range, the code editor takes the keyboard, and goes to its line if any. */
export function open(file, range) {
  go({ file, pipeline: store.pipeline?.id });
  if (range) update({ target: { file, range } });
}

export const openPipeline = (id) => go({ file: "", pipeline: id });

/** A passing message. The `action` is `{label, run}`, such as an Undo. */
export const notify = (text, action) => update({ notice: { text, action } });

export const complain = (error) => update({ notice: { problems: problemsOf(error) } });

/** `Shown` is a component, which also gets `onClose`. */
export const showDialog = (Shown, props) => update({ dialog: { Shown, props } });

let asked = 0;

export async function refresh() {
  const mine = ++asked;
  const project = await get("project");
  if (mine !== asked) return;
  Object.assign(store, { project, version: store.version + 1, failure: undefined });
  followAddress();
}

/** The server holds each request until the project has changed. */
export function followProject() {
  let seen = -1;
  addEventListener("hashchange", followAddress);
  async function follow(signal) {
    const count = await get(`changes?after=${seen}`, signal);
    if (count !== seen) await Promise.all([refresh(), sleep(CALM_MS)]);
    seen = count;
    return 1;
  }
  repeat(follow, (failure) => ((seen = -1), update({ failure })));
}
