// How an action is going, or how it went.

import { post } from "/shared/api.js";
import { clock, count, duration, number, plain } from "/shared/format.js";
import { Empty, Loading } from "/shared/parts/feedback.js";
import { Badge, Icon } from "/shared/parts/icons.js";
import { html, useLayoutEffect, useRef } from "/shared/preact.js";
import { complain } from "../store.js";
import { Rows } from "./rows.js";
import { Tests, testSummary } from "./tests.js";

export const isLive = ({ state }) => state === "queued" || state === "running";

export const Cancel = ({ result: { id, is_cancelled } }) => html`
  <button disabled=${is_cancelled} onClick=${() => post(`jobs/${id}/cancel`).catch(complain)}>
    <${Icon} name="stop" />${is_cancelled ? "Cancelling" : "Cancel"}
  </button>
`;

const stateOf = (line) => (/^error:|✗/.test(line) ? "failed" : /^warning:/.test(line) ? "warning" : null);

function Log({ result: { command, lines, lines_left_out } }) {
  const [box, atEnd] = [useRef(), useRef(true)];
  useLayoutEffect(() => void (atEnd.current && box.current.scrollTo(0, box.current.scrollHeight)), [lines]);
  const onScroll = ({ target }) => (atEnd.current = target.scrollHeight - target.scrollTop - target.clientHeight < 24);
  return html`
    <div class="log" role="log" tabindex="0" ref=${box} onScroll=${onScroll}>
      <p>$ ${command}</p>
      ${lines_left_out > 0 && html`<p>The first ${number(lines_left_out)} lines are left out.</p>`}
      ${lines.map((line) => html`<div data-state=${stateOf(line)}><span>${plain(line) || " "}</span></div>`)}
    </div>
  `;
}

function summary({ action, data }, ranCode) {
  if (!data) return "";
  if (action === "test") return testSummary(data);
  const effects = ranCode ? "no table written, but the code's side effects have happened" : "nothing written";
  return `${data.has_more ? "The first " : ""}${count(data.rows.length, "row")}, ${effects}`;
}

function Content({ result }) {
  const { action, state, data, lines } = result;
  if (state === "queued") return html`<${Loading}>Waiting for the action before it<//>`;
  if (!data) return html`<${Log} result=${result} />`;
  const rows = data.columns?.length ? html`<${Rows} ...${data} />` : html`<${Empty} title="It gave no rows" />`;
  return html`
    ${action === "test" ? html`<${Tests} ...${data} />` : rows}
    ${
      lines.length > 0 &&
      html`
      <details class="printed"><summary>It printed ${count(lines.length, "line")}</summary><${Log}
        result=${result} /></details>
    `
    }
  `;
}

export function Outcome({ result, ranCode, children }) {
  const { state, environment, started_at, ended_at } = result;
  const times = started_at ? [clock(started_at), !isLive(result) && duration(ended_at - started_at)] : [];
  return html`
    <${Content} key=${result.id} result=${result} />
    <footer class="outcome">
      <span role="status" aria-label="Outcome"><${Badge} state=${state} /></span>
      <span class="muted" title=${result.command}>
        ${[summary(result, ranCode), environment, ...times].filter(Boolean).join(" · ")}</span>
      ${isLive(result) ? html`<${Cancel} result=${result} />` : children}
    </footer>
  `;
}
