import { count, moment, number, relative } from "../format.js";
import { Graph } from "../graph/graph.js";
import { Facts, Panel, Tabs } from "../parts/controls.js";
import { Empty, Loaded, Problems } from "../parts/feedback.js";
import { Badge } from "../parts/icons.js";
import { Launch } from "../parts/launch.js";
import { RunList } from "../parts/run-list.js";
import { usePolled } from "../polling.js";
import { html } from "../preact.js";
import { here, link, useTitle } from "../routes.js";

const Neighbours = (names) => names.length > 0 && names.map((asset) => html`<a href=${here({ asset })}>${asset}</a>`);

function AssetPanel({ pipeline, asset }) {
  const downstream = pipeline.graph.filter(({ upstream }) => upstream.includes(asset.name)).map(({ name }) => name);
  const facts = {
    State: html`<a href=${link("assets", "", { asset: `${pipeline.id}:${asset.name}` })}>See what is built</a>`,
    Type: asset.type,
    Strategy: asset.strategy,
    Checks: asset.checks,
    Upstream: Neighbours(asset.upstream),
    Downstream: Neighbours(downstream),
  };
  return html`
    <${Panel} title=${asset.name} subtitle=${asset.file}>
      <div class="about">
        ${asset.description && html`<p>${asset.description}</p>`}
        <${Facts} facts=${facts} />
        <${Launch} pipeline=${pipeline} selector=${asset.name} />
      </div>
    <//>
  `;
}

function View({ view, pipeline, query }) {
  if (view === "runs")
    return html`<div class="page"><${RunList} pipeline=${pipeline.name} offset=${query.offset} /></div>`;
  if (view === "problems") return html`<div class="page"><${Problems} problems=${pipeline.problems} /></div>`;
  if (!pipeline.graph.length) return html`<${Empty} title="No assets to show" />`;
  return html`<${Graph} assets=${pipeline.graph} selected=${query.asset} />`;
}

function PipelineView({ pipeline, query }) {
  const { problems, next_tick: tick } = pipeline;
  const tabs = [
    { name: "assets", title: "Assets", icon: "pipelines" },
    { name: "runs", title: "Runs", icon: "runs" },
    ...(problems.length ? [{ name: "problems", title: count(problems.length, "problem"), icon: "steps" }] : []),
  ];
  const view = tabs.find(({ name }) => name === (query.view ?? (pipeline.broken && "problems")))?.name ?? "assets";
  const facts = {
    Schedule: pipeline.schedule || "None",
    "Next tick": tick && `${moment(tick, "UTC").slice(0, 16)} UTC, ${relative(tick)}`,
    "Catch-up": pipeline.schedule && (pipeline.catchup ? "On" : "Off"),
    Concurrency: !pipeline.broken && pipeline.concurrency,
    Assets: !pipeline.broken && number(pipeline.assets),
    File: pipeline.file,
  };
  const asset = view === "assets" && pipeline.graph.find(({ name }) => name === query.asset);
  return html`
    <div class="stage">
      <section class="view">
        <header class="heading">
          <div class="title">
            <a href="#/pipelines">Pipelines</a><h1>${pipeline.id}</h1>
            ${pipeline.broken && html`<${Badge} state="failed" label="Broken" />`}
            <${Launch} pipeline=${pipeline} />
          </div>
          <${Facts} facts=${facts} />
          <${Tabs} parameter="view" tabs=${tabs} current=${view} />
        </header>
        <${View} view=${view} pipeline=${pipeline} query=${query} />
      </section>
      ${asset && html`<${AssetPanel} pipeline=${pipeline} asset=${asset} />`}
    </div>
  `;
}

export function Pipeline({ id, query }) {
  useTitle(id);
  const pipeline = usePolled(`pipelines/${encodeURIComponent(id)}`, { every: 5000 });
  const show = (pipeline) => html`<${PipelineView} pipeline=${pipeline} query=${query} />`;
  return html`<${Loaded} from=${pipeline}>${show}<//>`;
}
