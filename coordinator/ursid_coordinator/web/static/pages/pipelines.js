import { count, matches, number, span } from "../format.js";
import { Search, Table, When } from "../parts/controls.js";
import { Empty, Loaded, Problems } from "../parts/feedback.js";
import { Badge, StateIcon } from "../parts/icons.js";
import { usePolled } from "../polling.js";
import { html, useState } from "../preact.js";
import { link, useTitle } from "../routes.js";

const COLUMNS = ["Pipeline", "Latest run", "History", "Schedule", "Next tick", "Assets"];

const History = ({ runs }) => html`
  <div class="history">
    ${runs.toReversed().map(
      (run) => html`
      <a href=${link("runs", run.id)} title="${span(run)}: ${run.status}"><${StateIcon} state=${run.status} /></a>
    `,
    )}
  </div>
`;

function Latest({
  pipeline: {
    broken,
    runs: [run],
  },
}) {
  if (broken) return html`<${Badge} state="failed" label="Broken" />`;
  if (!run) return html`<span class="muted">Never run</span>`;
  return html`
    <a class="latest" href=${link("runs", run.id)}><${Badge} state=${run.status} /><${When} time=${run.began} /></a>
  `;
}

function Row(pipeline) {
  const errors = pipeline.problems.filter(({ severity }) => severity !== "warning");
  const warnings = pipeline.problems.length - errors.length;
  return html`
    <tr>
      <td>
        <a class="row-link name" href=${link("pipelines", pipeline.id)}>${pipeline.id}</a>
        ${warnings > 0 && html`<${Badge} state="warning" label=${count(warnings, "warning")} />`}
        <p class="muted mono">${pipeline.file}</p>
      </td>
      <td><${Latest} pipeline=${pipeline} /></td>
      <td><${History} runs=${pipeline.runs} /></td>
      <td class="muted">${pipeline.schedule ? html`<span class="tag mono">${pipeline.schedule}</span>` : "None"}</td>
      <td class="muted">${pipeline.next_tick ? html`<${When} time=${pipeline.next_tick} />` : "None"}</td>
      <td class="muted">${!pipeline.broken && number(pipeline.assets)}</td>
    </tr>
    ${
      errors.length > 0 &&
      html`
      <tr class="attached">
        <td colspan=${COLUMNS.length}>
          <${Problems} problems=${errors.slice(0, 2)} />
          ${errors.length > 2 && html`<a href=${link("pipelines", pipeline.id)}>All ${errors.length} errors</a>`}
        </td>
      </tr>
    `
    }
  `;
}

export function Pipelines() {
  useTitle("Pipelines");
  const pipelines = usePolled("pipelines", { every: 3000 });
  const [search, setSearch] = useState("");
  const show = (all) => {
    const found = all.filter(({ id }) => matches(id, search));
    if (!all.length)
      return html`<${Empty} title="This project has no pipelines"><code>ursid init</code> creates one.<//>`;
    if (!found.length) return html`<${Empty} title="No pipeline has that name" />`;
    return html`<${Table} columns=${COLUMNS}>${found.map(Row)}<//>`;
  };
  return html`
    <div class="page">
      <header><h1>Pipelines</h1><${Search} label="Find a pipeline" value=${search} onSearch=${setSearch} /></header>
      <div class="card"><${Loaded} from=${pipelines}>${show}<//></div>
    </div>
  `;
}
