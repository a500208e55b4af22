// What the page says over its panes.

import { problemsOf } from "/shared/api.js";
import { Tool } from "/shared/parts/controls.js";
import { Problems, Prose } from "/shared/parts/feedback.js";
import { Icon, StateIcon } from "/shared/parts/icons.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "/shared/preact.js";
import { change } from "../buffers.js";
import { Keys, SHORTCUTS } from "../keys.js";
import { complain, update } from "../store.js";

const NOTICE_MS = 5000;
const WITH_ACTION_MS = 30000;
const TROUBLES = {
  lost: "The server cannot be reached. Start `ursid edit` again. Keep this tab open: it holds what you type meanwhile.",
  refused:
    "`ursid edit` has started again, with a new token. Open the address that it printed, and this tab will catch up.",
};

export function Trouble({ connection, failure }) {
  const text = TROUBLES[connection] ?? (failure && !failure.passing && problemsOf(failure)[0].cause);
  return (
    text &&
    html`<div class="banner" role="alert"><${StateIcon} state="warning" /><p><${Prose} text=${text} /></p></div>`
  );
}

export function Notice({ notice }) {
  const { text, action, problems } = notice;
  const close = () => update({ notice: undefined });
  useEffect(() => {
    const timer = setTimeout(close, action || problems ? WITH_ACTION_MS : NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return html`
    <div class="notice" role=${problems ? "alert" : "status"} aria-label="Notice">
      ${problems ? html`<${Problems} problems=${problems.slice(0, 3)} />` : html`<p><${Prose} text=${text} /></p>`}
      ${
        action &&
        html`<button onClick=${() => (close(), Promise.resolve().then(action.run).catch(complain))}>
        ${action.label}</button>`
      }
      <${Tool} icon="close" label="Dismiss" onClick=${close} />
    </div>
  `;
}

export function Help({ onClose }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`
    <dialog class="help" ref=${dialog} aria-label="Shortcuts" closedby="any" onclose=${onClose}>
      <form method="dialog">
        <h2>Shortcuts</h2>
        <dl>${Object.entries(SHORTCUTS).map(
          ([name, [, title]]) => html`<div><dt>${title}</dt><dd><${Keys}
          of=${name} /></dd></div>`,
        )}</dl>
        <footer><button>Close</button></footer>
      </form>
    </dialog>
  `;
}

export function Welcome({ project }) {
  const [isBusy, setBusy] = useState(false);
  const start = () => (
    setBusy(true),
    change("init")
      .catch(complain)
      .finally(() => setBusy(false))
  );
  return html`
    <main><div class="empty welcome">
      <img src="/shared/icon.svg" alt="" />
      <h1>There is no pipeline in ${project.place === "." ? project.name : project.place} yet</h1>
      <p>Start with a small one that runs: a seed, a Python asset and a query that joins them, on a DuckDB file.</p>
      <button class="primary" disabled=${isBusy} onClick=${start}><${Icon} name="plus" />Start a pipeline</button>
    </div></main>
  `;
}
