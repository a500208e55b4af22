import { Filter } from "../parts/controls.js";
import { RunList } from "../parts/run-list.js";
import { usePolled } from "../polling.js";
import { html } from "../preact.js";
import { adjust, useTitle } from "../routes.js";
import { RUN_STATUSES } from "../states.js";

export function Runs({ query }) {
  useTitle("Runs");
  const pipelines = usePolled("pipelines").data ?? [];
  const names = [...new Set([...pipelines.map(({ name }) => name), query.pipeline])].filter(Boolean);
  return html`
    <div class="page">
      <header>
        <h1>Runs</h1>
        <${Filter} label="Pipeline" all="All pipelines" options=${names} value=${query.pipeline}
          onChoose=${(pipeline) => adjust({ pipeline, offset: 0 })} />
        <${Filter} label="Status" all="Any status" options=${RUN_STATUSES} value=${query.status}
          onChoose=${(status) => adjust({ status, offset: 0 })} />
      </header>
      <${RunList} pipeline=${query.pipeline} status=${query.status} offset=${query.offset} />
    </div>
  `;
}
