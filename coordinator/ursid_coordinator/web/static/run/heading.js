// What is said of a run as a whole, and what can be done to it.

import { post, runPath } from "../api.js";
import { count, duration, fullName, moment, number, plain, span } from "../format.js";
import { Facts } from "../parts/controls.js";
import { Dialog, ProductionCheck } from "../parts/dialog.js";
import { Callout, Prose } from "../parts/feedback.js";
import { Badge, Icon, StateIcon } from "../parts/icons.js";
import { html, useState } from "../preact.js";
import { here, link } from "../routes.js";
import { isLive, STATES } from "../states.js";
import { useSteps } from "./progress.js";
import { provenance } from "./provenance.js";

const CAUSES_SHOWN = 2;

function Actions({ run, onChange }) {
  const [asked, ask] = useState();
  const dialog = { onSubmit: () => post(runPath(run.id, `/${asked}`)).then(onChange), onClose: () => ask() };
  return html`
    <div class="actions">
      ${run.can_cancel && html`<button onClick=${() => ask("cancel")}><${Icon} name="close" />Cancel</button>`}
      ${
        run.can_continue &&
        html`
        <button class="primary" onClick=${() => ask("continue")}><${Icon} name="again" />Continue</button>
      `
      }
      ${
        asked === "cancel" &&
        html`
        <${Dialog} title="Cancel this ${run.kind}?" action="Cancel ${run.kind}" danger ...${dialog}>
          <p>Its running steps are stopped. What has committed stays, and the rest can be continued later.</p>
        <//>
      `
      }
      ${
        asked === "continue" &&
        html`
        <${Dialog} title="Continue this ${run.kind}?" action="Continue ${run.kind}" ...${dialog}>
          <p>Its unfinished steps run on today's code. Nothing that has committed runs again.</p>
          <${ProductionCheck} environment=${run.environment} />
        <//>
      `
      }
    </div>
  `;
}

export function Summary({ run, onChange }) {
  const backfill = run.kind === "backfill";
  // A run does not say whether its variant is part of its pipeline's id.
  const pipeline = run.variant ? link("pipelines") : link("pipelines", run.pipeline);
  const facts = {
    [backfill ? "Backfill" : "Window"]: span(run),
    Windows: backfill && [number(run.windows), run.partition, run.timezone].filter(Boolean).join(" · "),
    Builds: run.needed && "What is needed",
    Variant: run.variant,
    Environment: run.environment,
    Trigger: run.trigger,
    Began: moment(run.began),
    [isLive(run) ? "So far" : "Took"]: duration(run.seconds),
    ...provenance(run),
  };
  return html`
    <div class="title">
      <a href=${pipeline}>${run.pipeline}</a><h1>${run.id}</h1>
      <span role="status" aria-label="Status"><${Badge} state=${run.status} /></span>
      <${Actions} run=${run} onChange=${onChange} />
    </div>
    <${Facts} facts=${facts} />
  `;
}

export const stepLink = (step) => here({ asset: step.asset, window: step.window, step: step.id });

export function Causes({ run }) {
  const failures = run.counts.failed ?? 0;
  const steps = useSteps(run, failures > 0 && { state: "failed", limit: CAUSES_SHOWN }).data ?? [];
  const Cause = (step) => html`
    <div class="cause">
      <a href=${stepLink(step)}>${fullName(step, run)}</a>
      <p class="mono">${plain(step.detail)}</p>
    </div>
  `;
  return html`
    ${
      run.notice &&
      html`
      <${Callout} state=${run.status === "running" ? "warning" : run.status}><p><${Prose} text=${run.notice} /></p><//>
    `
    }
    ${
      steps.length > 0 &&
      html`
      <${Callout} state="failed">
        ${steps.map(Cause)}
        ${
          failures > steps.length &&
          html`
          <a href=${here({ view: "steps", state: "failed", only: "" })}>All ${count(failures, "failed step")}</a>
        `
        }
      <//>
    `
    }
  `;
}

export function Tally({ run: { counts } }) {
  const states = STATES.filter((state) => counts[state]);
  return html`
    <div class="tally">
      ${states.map(
        (state) => html`
        <a href=${here({ view: "steps", state, only: "" })}>
          <${StateIcon} state=${state} /><b>${number(counts[state])}</b>${state}
        </a>
      `,
      )}
    </div>
  `;
}
