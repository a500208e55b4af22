// The dialog that shows what a build would do, and starts it.

import { post } from "../api.js";
import { Dialog, ProductionCheck } from "../parts/dialog.js";
import { Plans, usePlans } from "../parts/plan.js";
import { html, useState } from "../preact.js";

/** The asset, and all that `next` leads to from it. */
function reach(asset, next) {
  const found = new Set([asset.id]);
  for (const id of found) for (const other of next(id)) found.add(other);
  return [...found];
}

function chosen(asset, assets, { upstream, downstream }) {
  const byId = new Map(assets.map((each) => [each.id, each]));
  const readers = (id) => assets.filter((each) => each.upstream.includes(id)).map((each) => each.id);
  return [
    ...reach(asset, (id) => (upstream ? byId.get(id).upstream.filter((other) => byId.has(other)) : [])),
    ...reach(asset, (id) => (downstream ? readers(id) : [])),
  ];
}

/** For one `asset`, in a `span` of its windows or in all; or for the `assets` of what has that `name`; or for all. */
export function BuildDialog({ all, asset, span, assets, name, onStarted, onClose }) {
  const [options, setOptions] = useState({ upstream: !span?.isFresh, rebuild: span?.isFresh });
  // Another pipeline has other windows, which the span could cut in two.
  const among = span ? all.assets.filter(({ pipeline }) => pipeline === asset.pipeline) : all.assets;
  const ids = asset ? chosen(asset, among, options) : assets;
  const body = {
    assets: ids,
    environment: all.environment,
    start_date: span?.ends[0],
    end_date: span?.ends[1],
    needed: !options.rebuild,
    again: Boolean(options.rebuild && options.again),
  };
  const plans = usePlans("builds/plan", body);
  const appends = among.some(({ id, strategy }) => strategy === "append" && ids?.includes(id));
  const hasWork = Boolean(plans.data?.some((plan) => plan.has_work));
  const option = (name, label) => html`
    <label class="check">
      <input type="checkbox" checked=${Boolean(options[name])}
        onChange=${(event) => setOptions({ ...options, [name]: event.target.checked })} />${label}
    </label>
  `;
  const title = span
    ? `Build ${asset.name}`
    : (asset ?? name)
      ? `Build what ${asset?.name ?? name} needs`
      : "Build what is needed";
  return html`
    <${Dialog} title=${title} action="Start build" wide disabled=${!hasWork} onClose=${onClose}
      onSubmit=${() => post("builds", body).then(onStarted)}>
      <p class="muted">
        ${span ? span.name : "All that is missing, failed or stale"}, in the environment <b>${all.environment}</b>.
      </p>
      ${
        asset &&
        html`
        <div class="options">
          ${option("upstream", "With upstream")}${option("downstream", "With downstream")}
          ${span && option("rebuild", "Fresh windows too")}
          ${options.rebuild && appends && option("again", "Append rows a second time")}
        </div>
      `
      }
      <${Plans} from=${plans} />
      ${hasWork && html`<${ProductionCheck} environment=${all.environment} />`}
    <//>
  `;
}
