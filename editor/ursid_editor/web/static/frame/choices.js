// The environment, the window and the variables, which every action uses.

import { withQuery } from "/shared/api.js";
import { span } from "/shared/format.js";
import { Dialog, Field } from "/shared/parts/dialog.js";
import { Icon } from "/shared/parts/icons.js";
import { html } from "/shared/preact.js";
import { change } from "../buffers.js";
import { complain, showDialog, store, update } from "../store.js";

const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const isSet = (variable) => written(variable.value) !== written(variable.default);

const choose = (changes) =>
  change(withQuery("choices", { pipeline: store.pipeline?.id }), { ...store.project.choices, ...changes });

function WindowDialog({ onClose }) {
  const { project, pipeline } = store;
  const input = (name) =>
    html`<input name=${name} defaultValue=${project.choices[name]} placeholder="Yesterday" autocomplete="off" />`;
  const submit = ({ start_date, end_date }) => choose({ start_date: start_date.trim(), end_date: end_date.trim() });
  return html`
    <${Dialog} title="Window" action="Use this window" onSubmit=${submit} onClose=${onClose}>
      <${Field} label="Start">${input("start_date")}<//>
      <${Field} label="End">${input("end_date")}<//>
      <p class="hint">
        Dates or times in ${pipeline.timezone}, such as 2024-01-31 or 2024-01-31 14:00. The end is the window's last
        moment, and the same date for both means that whole day.
      </p>
    <//>
  `;
}

function VariablesDialog({ onClose }) {
  const { variables } = store.pipeline;
  function submit(values) {
    const own = variables.filter((each) => values[each.name] !== "" || written(each.value) === "");
    const set = own.filter((each) => values[each.name] !== written(each.default));
    return choose({ variables: set.map(({ name }) => `${name}=${values[name]}`) });
  }
  const field = ({ name, value, default: usual, description }) => html`
    <${Field} label=${name}>
      <input name=${name} defaultValue=${written(value)} placeholder=${written(usual)} autocomplete="off" />
      ${description && html`<small>${description}</small>`}
    <//>
  `;
  return html`
    <${Dialog} title="Variables" action="Use these values" disabled=${!variables.length} onSubmit=${submit}
      onClose=${onClose}>
      ${variables.map(field)}
      <p class="muted">
        ${
          variables.length
            ? "They hold until the editor stops, and no file changes. An empty field takes the default."
            : html`This pipeline has none. They go under <code>variables</code> in pipeline.yml.`
        }
      </p>
    <//>
  `;
}

const Select = ({ label, icon, name, value, options, ...more }) => html`
  <label class="choice" title=${label} ...${more}>
    <${Icon} name=${icon} />
    <select aria-label=${label} value=${value}
      onChange=${({ target }) => choose({ [name]: target.value }).catch((error) => (complain(error), update()))}>
      ${[...new Set([...options, value])].map((each) => html`<option value=${each}>${each}</option>`)}
    </select>
  </label>
`;

export function Choices({ project, pipeline }) {
  const shown = pipeline?.variables.toSorted((a, b) => isSet(b) - isSet(a));
  const variables = shown?.map(({ name, value }) => `${name}=${written(value)}`).join(", ") || "No variables";
  return html`
    <div class="choices" role="group" aria-label="What runs use">
      ${
        pipeline?.variants.length > 0 &&
        html`<${Select} label="Variant" icon="grid" name="variant" value=${pipeline.variant}
          options=${pipeline.variants} />`
      }
      ${
        pipeline &&
        html`
        <button class="choice" aria-label="Window" title=${`Window, in ${pipeline.timezone}`}
          onClick=${() => showDialog(WindowDialog)}>
          <${Icon} name="calendar" /><span>${span(pipeline)}</span>
        </button>
        <button class="choice variables" aria-label="Variables" title=${variables} data-set=${shown.some(isSet)}
          onClick=${() => showDialog(VariablesDialog)}><${Icon} name="braces" /><span>${variables}</span></button>
      `
      }
      <${Select} label="Environment" icon="assets" name="environment" value=${project.environment}
        options=${project.environments} data-production=${project.is_production} />
    </div>
  `;
}
