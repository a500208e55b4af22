// The SQL that a step sent, and for a check the attempt that sent it.

import { windowName } from "../format.js";
import { Empty } from "../parts/feedback.js";
import { Sql } from "../parts/sql.js";
import { html } from "../preact.js";
import { here } from "../routes.js";

const UNENDED = ["waiting", "ready", "queued", "running"];

function Source({ run, step, from }) {
  const [window, ...rest] = from.step.split("/");
  const check = rest.join("/").slice(step.asset.length + 1).match(/^check\/(.*)/s)?.[1];
  const elsewhere = window !== step.window && ` of ${windowName(window, run)}`;
  const sender = html`<a href=${here({ window, step: from.step })}>${check ?? "the write"}${elsewhere}</a>`;
  return html`<p class="sent-by muted">${check ? "In one pass with " : "Run inside "}${sender}.</p>`;
}

export function SentSql({ run, step, sql, sql_from: from }) {
  if (!sql) {
    const title = UNENDED.includes(step.state) ? "Its SQL appears when an attempt ends" : "No SQL is on record for it";
    return html`<${Empty} title=${title} />`;
  }
  return html`${from.step !== step.id && html`<${Source} run=${run} step=${step} from=${from} />`}<${Sql} sql=${sql} />`;
}
