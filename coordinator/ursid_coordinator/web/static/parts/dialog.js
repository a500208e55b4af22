import { problemsOf } from "../api.js";
import { html, useLayoutEffect, useRef, useState } from "../preact.js";
import { Callout, Problems } from "./feedback.js";

/** A form over the page. It closes when `onSubmit` has succeeded, and otherwise shows why that was refused. */
export function Dialog({ title, action, danger, wide, disabled, onSubmit, onClose, onInput, children }) {
  const dialog = useRef();
  const [{ busy, problems = [] }, setOutcome] = useState({});
  useLayoutEffect(() => dialog.current.showModal(), []);

  async function submit(event) {
    event.preventDefault();
    setOutcome({ busy: true });
    try {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      dialog.current?.close();
    } catch (error) {
      setOutcome({ problems: problemsOf(error) });
    }
  }

  return html`
    <dialog ref=${dialog} class=${wide && "wide"} aria-label=${title} onclose=${onClose}>
      <form onSubmit=${submit} onInput=${onInput}>
        <h2>${title}</h2>
        <div class="fields">${children}</div>
        <div role="alert"><${Problems} problems=${problems} /></div>
        <footer>
          <button type="button" onClick=${() => dialog.current.close()}>Close</button>
          <button class=${danger ? "danger" : "primary"} disabled=${busy || disabled}>${action}</button>
        </footer>
      </form>
    </dialog>
  `;
}

export const isProduction = (environment) => /prod/i.test(environment);

/** Keeps its form from being sent until it is ticked. */
export const ProductionCheck = ({ environment }) =>
  isProduction(environment) &&
  html`
    <${Callout} state="warning">
      <p><strong>${environment}</strong> looks like a production environment.</p>
      <label class="check"><input key=${environment} type="checkbox" required />Yes, write to it</label>
    <//>
  `;
