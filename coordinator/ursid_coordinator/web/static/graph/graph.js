// Assets and their dependencies: of a pipeline, of a run, or on the editor's canvas.

import { count, matches } from "../format.js";
import { Search, Tool } from "../parts/controls.js";
import { Empty, Loading } from "../parts/feedback.js";
import { StateIcon } from "../parts/icons.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../preact.js";
import { here } from "../routes.js";
import { Camera } from "./camera.js";
import { useLayout } from "./laying-out.js";

const SIZE = { width: 208, height: 76 };

function Asset({ asset, box, href, progress, isSelected, isPassedOver, dimmed, camera }) {
  const { name, label = name, type, strategy, checks, chosen, marks } = asset;
  const idle = !chosen ? "Not in this run" : checks ? count(checks, "check") : "No checks";
  const reveal = ({ target }) => target.matches(":focus-visible") && camera.current.reveal(box);
  // Selecting one of hundreds draws two of them again.
  const card = () => html`
    <a class="asset" style=${box} href=${href} draggable=${false} data-name=${name} data-look=${asset.look}
      title=${[name, progress?.detail].filter(Boolean).join("\n")} data-state=${progress?.state}
      data-dimmed=${dimmed || !chosen} aria-current=${isSelected} tabindex=${isPassedOver ? -1 : 0} onFocus=${reveal}>
      <strong>${label}</strong>
      ${type && html`<small>${[type, strategy].filter(Boolean).join(" · ")}</small>`}
      <footer>
        ${progress?.state && html`<${StateIcon} state=${progress.state} />`}
        <span>${progress?.note ?? idle}</span>
        ${progress?.aside && html`<span>${progress.aside}</span>`}
      </footer>
      ${marks}
    </a>
  `;
  return useMemo(card, [asset, box, href, progress, isSelected, isPassedOver, dimmed]);
}

function useCamera(frame, sheet, layout, selected, leastScale) {
  const [camera, before] = [useRef(), useRef()];
  const box = layout.boxes.get(selected);
  const latest = useRef();
  latest.current = box;
  const reveal = () => latest.current && camera.current.reveal(latest.current);

  useLayoutEffect(() => {
    camera.current = new Camera(frame.current, sheet.current, leastScale);
    const observer = new ResizeObserver(() => {
      camera.current.rest();
      reveal();
    });
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (before.current) camera.current.follow(before.current.boxes, layout.boxes, selected);
    before.current = layout;
  }, [layout]);
  // The first selection waits for the observer, which fits the view first.
  useLayoutEffect(() => void (sheet.current.style.transform && reveal()), [box && selected]);
  return camera;
}

function Drawing({ assets, layout, progress, selected, found: given, linkTo, leastScale, tools, layer, children }) {
  const [frame, sheet] = [useRef(), useRef()];
  const camera = useCamera(frame, sheet, layout, selected, leastScale);
  const [search, setSearch] = useState("");
  const found = given ?? assets.filter(({ name, label = name }) => matches(label, search)).map(({ name }) => name);
  const lit = new Set(found);
  const href = linkTo ?? ((asset) => here({ asset, window: progress?.get(asset)?.window, step: "" }));
  // While one is selected, Tab passes over the others and goes on to its panel.
  const current = layout.boxes.has(selected) ? selected : undefined;

  function selectNext(event) {
    const asset = found[(found.indexOf(selected) + 1) % found.length];
    if (event.key === "Enter" && asset) location.replace(href(asset));
  }

  const byName = new Map(assets.map((asset) => [asset.name, asset]));
  const isDashed = ({ from, to }) => byName.get(to).dashed?.includes(from);
  const near = layout.edges.filter((edge) => (edge.from === selected || edge.to === selected) && !isDashed(edge));
  const Edge = (edge) => html`
    <path key=${`${edge.from}\n${edge.to}`} class=${isDashed(edge) ? "dashed" : null} d=${edge.path} />
  `;
  const edges = useMemo(() => html`<g>${layout.edges.map(Edge)}</g>`, [layout, assets]);
  return html`
    <div class="graph">
      <div class="overlay">
        ${
          !given &&
          html`<${Search} label="Find an asset" value=${search} onSearch=${setSearch}
          onKeyDown=${selectNext} />`
        }
        ${
          search &&
          html`
          <span class="tag" role="status">${found.length} found${found.length > 0 && ". Enter goes to the next"}</span>
        `
        }
        ${tools}
        <div class="tools zoom">
          <${Tool} icon="minus" label="Zoom out" onClick=${() => camera.current.zoom(1 / 1.4)} />
          <${Tool} icon="plus" label="Zoom in" onClick=${() => camera.current.zoom(1.4)} />
          <${Tool} icon="fit" label="Fit to view" onClick=${() => camera.current.fit()} />
        </div>
      </div>
      <div class="frame" ref=${frame} tabindex="0" role="group" aria-label="Graph. Arrows pan, + and - zoom, 0 fits.">
        <div class="sheet" ref=${sheet} style=${{ width: layout.width, height: layout.height }}>
          <svg class="edges" aria-hidden="true">
            ${edges}
            <path class="near" d=${near.map(({ path }) => path).join("")} />
          </svg>
          ${assets.map(
            (asset) => html`
            <${Asset} key=${asset.name} asset=${asset} box=${layout.boxes.get(asset.name)} href=${href(asset.name)}
              progress=${progress?.get(asset.name)} dimmed=${!lit.has(asset.name)} camera=${camera}
              isSelected=${asset.name === current} isPassedOver=${Boolean(current) && asset.name !== current} />
          `,
          )}
          ${layer?.({ assets: byName, layout, camera, sheet })}
        </div>
      </div>
      ${children}
    </div>
  `;
}

/**
 * `progress` maps an asset's name to its `{state, note, aside, detail, window}`. With the names that are `found`, the
 * graph has no search of its own. `linkTo` gives the address that selects an asset, `tools` stand beside the search,
 * `layer` draws over the assets, and `size` is that of each. An asset can have `marks`, a `look`, and upstreams whose
 * edges are `dashed`.
 */
export function Graph(props) {
  const { drawn, failed } = useLayout(props.assets, props.size ?? SIZE);
  if (drawn) return html`<${Drawing} ...${props} ...${drawn} />`;
  if (failed) return html`<${Empty} title="The graph could not be laid out">The page keeps trying.<//>`;
  return html`<${Loading}>Laying out ${count(props.assets.length, "asset")}<//>`;
}
