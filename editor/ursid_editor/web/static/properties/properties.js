// The panel beside the code, in which the open asset's header is a form.

import { Tabs } from "/shared/parts/controls.js";
import { Empty, Loaded, Problems } from "/shared/parts/feedback.js";
import { html } from "/shared/preact.js";
import { useRoute } from "/shared/routes.js";
import { useStore } from "../store.js";
import { Checks } from "./checks.js";
import { Columns } from "./columns.js";
import { General } from "./general.js";
import { Header, useHeaderOf } from "./header.js";
import { Lineage } from "./lineage.js";

const TABS = [
  { name: "general", title: "General", Tab: General },
  { name: "columns", title: "Columns", Tab: Columns },
  { name: "checks", title: "Checks", Tab: Checks },
  { name: "lineage", title: "Lineage", Tab: Lineage },
];

const NoAsset = () => html`<${Empty} title="No asset is selected">Pick one on the canvas to see its properties.<//>`;

const Unreadable = ({ problems }) => html`
  <section>
    <${Problems} problems=${problems} />
    <p class="muted">The properties are back once the header can be read.</p>
  </section>
`;

function OfFile({ file }) {
  const { answer, header, refusal } = useHeaderOf(file);
  const { query } = useRoute();
  const { name, Tab } = TABS.find(({ name }) => name === query.properties) ?? TABS[0];
  const show = () => html`
    <div class="properties">
      <header><h2>${header.name}</h2>${header.type && html`<span class="tag">${header.type}</span>`}</header>
      <${Tabs} parameter="properties" tabs=${TABS} current=${name} />
      <div class="refusal" role="alert">${refusal && html`<${Problems} problems=${refusal} />`}</div>
      <div class="form">
        <${Header.Provider} value=${header}>
          ${header.problems.length ? html`<${Unreadable} problems=${header.problems} />` : html`<${Tab} />`}
        <//>
      </div>
    </div>
  `;
  return html`<${Loaded} from=${answer}>${header ? show : NoAsset}<//>`;
}

export function Properties() {
  const { file } = useStore();
  return file ? html`<${OfFile} key=${file} file=${file} />` : html`<${NoAsset} />`;
}
