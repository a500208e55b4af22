import { moment, relative } from "../format.js";
import { html, useEffect } from "../preact.js";
import { here } from "../routes.js";
import { Icon } from "./icons.js";

/** Links that set one parameter of the address. Each tab is `{name, title, icon}`. */
export const Tabs = ({ parameter, tabs, current }) => html`
  <nav class="tabs" aria-label=${parameter}>
    ${tabs.map(
      ({ name, title, icon }) => html`
      <a href=${here({ [parameter]: name })} aria-current=${name === current}>
        ${icon && html`<${Icon} name=${icon} />`}${title}
      </a>
    `,
    )}
  </nav>
`;

export const Tool = ({ icon, label, ...more }) =>
  html`<button class="tool" title=${label} aria-label=${label} ...${more}><${Icon} name=${icon} /></button>`;

export const Search = ({ label, value, onSearch, ...more }) => html`
  <label class="search">
    <${Icon} name="search" />
    <input type="search" placeholder=${label} aria-label=${label} value=${value}
      onInput=${(event) => onSearch(event.target.value)} ...${more} />
  </label>
`;

export const Filter = ({ label, all, options, value = "", onChoose }) => html`
  <select aria-label=${label} value=${value} onChange=${(event) => onChoose(event.target.value)}>
    <option value="">${all}</option>
    ${options.map((option) => html`<option value=${option}>${option}</option>`)}
  </select>
`;

/** Named values, less those that are missing. */
export const Facts = ({ facts }) => html`
  <dl class="facts">
    ${Object.entries(facts).map(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null))}
  </dl>
`;

export const When = ({ time }) => html`<time title=${moment(time)}>${relative(time)}</time>`;

export const Table = ({ columns, children }) => html`
  <table>
    <thead><tr>${columns.filter(Boolean).map((title) => html`<th scope="col">${title}</th>`)}</tr></thead>
    <tbody>${children}</tbody>
  </table>
`;

/** The side panel about one asset. */
export function Panel({ title, subtitle, children }) {
  const closed = () => here({ asset: "", step: "", tab: "" });
  useEffect(() => {
    const close = ({ key, target }) => key === "Escape" && !target.closest("dialog") && location.assign(closed());
    addEventListener("keydown", close);
    return () => removeEventListener("keydown", close);
  }, []);
  return html`
    <aside class="panel" aria-label=${title}>
      <header>
        <div><h2>${title}</h2><p class="muted">${subtitle}</p></div>
        <a class="tool" href=${closed()} aria-label="Close" title="Close"><${Icon} name="close" /></a>
      </header>
      ${children}
    </aside>
  `;
}
