// The panel's fields. Each stands for one path in the header.

import { Tool } from "/shared/parts/controls.js";
import { html, useEffect, useRef, useState } from "/shared/preact.js";
import { isTrue, listOf, useHeader } from "./header.js";

let ids = 0;
const useId = () => useState(() => `field-${++ids}`)[0];

const asText = (value = "") => (typeof value === "object" ? JSON.stringify(value) : String(value));

export const DefaultTag = () =>
  html`<span class="tag from-default" title="From default in pipeline.yml">default</span>`;

export const Section = ({ title, aside, children }) => html`
  <section aria-label=${title}><header><h3>${title}</h3>${aside}</header>${children}</section>
`;

function Labelled({ id, label, path, hint, bare, children }) {
  const isDefault = useHeader().isDefault(path);
  if (bare) return children;
  return html`
    <div class="field">
      <div class="caption"><label for=${id}>${label}</label>${isDefault && html`<${DefaultTag} />`}</div>
      ${children}${hint && html`<small>${hint}</small>`}
    </div>
  `;
}

const Options = ({ id, options }) =>
  options?.length > 0 &&
  html`<datalist id=${id}>${options.map((option) => html`<option value=${option} />`)}</datalist>`;

// Chromium gives no type of input for a pick from the list, and Firefox gives this one.
const isPick = ({ inputType, target }) => target.list && (!inputType || inputType === "insertReplacementText");

/** What the user has chosen stays on show until the header has it. */
function useChoice(actual) {
  const [held, hold] = useState();
  async function choose(value, saving) {
    const mine = { value };
    hold(mine);
    await saving;
    hold((now) => (now === mine ? undefined : now));
  }
  return [held ? held.value : actual, choose];
}

/** It is written when it is left, on Enter, or on a shortcut. A `bare` one has its label for screen readers only. */
export function Text({ path, label, hint, bare, lines, options, isPlain, required, ...more }) {
  const [header, id] = [useHeader(), useId()];
  const actual = header.value(path);
  const [value, choose] = useChoice(asText(actual));
  const [typed, setTyped] = useState();
  // Blur can follow Enter before the field is drawn again.
  const unsent = useRef();

  function type(text) {
    unsent.current = text;
    setTyped(text);
  }

  async function commit() {
    const given = unsent.current;
    if (given === undefined) return;
    const text = given.trim();
    type();
    if (text === value.trim() || (required && !text)) return;
    const saving = header.set(path, text, { is_plain: Boolean(isPlain) });
    choose(text, saving);
    if (!(await saving) && unsent.current === undefined) type(given);
  }

  // A field that is taken off the page gets no blur.
  const latest = useRef();
  latest.current = commit;
  useEffect(() => () => void latest.current(), []);

  function pressKey({ key }) {
    if (key === "Escape") type();
    if (key === "Enter" && !lines) commit();
  }

  return html`
    <${Labelled} ...${{ id, label, path, hint, bare }}>
      <${lines ? "textarea" : "input"} id=${id} rows=${lines} value=${typed ?? value} aria-label=${bare && label}
        list=${options?.length ? `${id}-options` : undefined} autocomplete="off" spellcheck=${false}
        readonly=${typeof actual === "object"} data-default=${header.isDefault(path) && typed === undefined}
        onInput=${(event) => (type(event.target.value), isPick(event) && commit())} onBlur=${commit}
        onshortcut=${commit} onKeyDown=${pressKey} ...${more} />
      <${Options} id=${`${id}-options`} options=${options} />
    <//>
  `;
}

/** `options` maps values to their titles. `unsaid` is what holds without the key. `also` gives further changes. */
export function Choice({ path, label, hint, options, unsaid = "", also = () => [] }) {
  const [header, id] = [useHeader(), useId()];
  const [value, choose] = useChoice(asText(header.value(path) ?? unsaid).toLowerCase());
  const pick = ({ target: { value } }) =>
    choose(value, header.send(...also(value), header.setting(path, value, { unsaid })));
  return html`
    <${Labelled} ...${{ id, label, path, hint }}>
      <select id=${id} value=${value} onChange=${pick}>
        ${Object.entries({ ...options, [value]: options[value] ?? value }).map(
          ([each, title]) => html`<option key=${each} value=${each}>${title}</option>`,
        )}
      </select>
    <//>
  `;
}

export function Toggle({ path, label, of, unsaid = false }) {
  const header = useHeader();
  const [checked, choose] = useChoice(isTrue(header.value(path) ?? unsaid));
  const flip = ({ target }) => choose(target.checked, header.set(path, target.checked, { unsaid }));
  return html`
    <label class="check">
      <input type="checkbox" checked=${checked} aria-label=${of && `${label}: ${of}`} onChange=${flip} />
      ${label}${header.isDefault(path) && html`<${DefaultTag} />`}
    </label>
  `;
}

/** Takes one text after another: on Enter or a pick from its `options`, and if `eager` when left or on a shortcut. */
export function Adder({ label, options, eager, onAdd, id: given, ...more }) {
  const id = useId();

  async function add({ target }) {
    const text = target.value.trim();
    if (!text) return;
    target.value = "";
    if ((await onAdd(text)) === false) target.value ||= text;
  }

  return html`
    <input id=${given} class="adder" aria-label=${given ? undefined : label} placeholder=${label} autocomplete="off"
      spellcheck=${false} list=${options?.length ? id : undefined}
      onKeyDown=${(event) => event.key === "Enter" && add(event)}
      onInput=${(event) => isPick(event) && add(event)} onBlur=${eager && add}
      onshortcut=${eager && add} ...${more} />
    <${Options} id=${id} options=${options} />
  `;
}

/** A button that takes itself away hands the keyboard to the last field around it first. */
export function Remove({ label, onRemove }) {
  function remove({ currentTarget, detail }) {
    if (!detail) [...currentTarget.closest(".chips, section").querySelectorAll("input, select")].at(-1)?.focus();
    onRemove();
  }
  return html`<${Tool} icon="close" label=${label} onClick=${remove} />`;
}

/** What comes from the defaults cannot be removed here. */
export function Removal({ path, label }) {
  const header = useHeader();
  return header.isDefault(path)
    ? html`<${DefaultTag} />`
    : html`<${Remove} label=${`Remove ${label}`} onRemove=${() => header.remove(path)} />`;
}

/** `items` are `{name, isDefault}`. */
export function Chips({ label, noun, path = [], hint, bare, items, options = [], onAdd, onRemove }) {
  const id = useId();
  const Chip = ({ name, isDefault }) => html`
    <span key=${name} class="chip">
      <span>${name}</span>
      ${
        isDefault
          ? html`<${DefaultTag} />`
          : html`<${Remove} label=${`Remove ${name}`} onRemove=${() => onRemove(name)} />`
      }
    </span>
  `;
  return html`
    <${Labelled} ...${{ id, label, path, hint, bare }}>
      <div class="chips">
        ${items.map(Chip)}
        <${Adder} id=${bare ? undefined : id} label=${label} placeholder=${`Add a ${noun}`} eager onAdd=${onAdd}
          options=${options.filter((option) => !items.some(({ name }) => name === option))} />
      </div>
    <//>
  `;
}

/** A list of plain values. */
export function List({ path, isPlain = false, ...more }) {
  const header = useHeader();
  const own = listOf(header.ownValue(path)).map(asText);
  const items = listOf(header.value(path))
    .map(asText)
    .map((name) => ({ name, isDefault: !own.includes(name) }));
  return html`
    <${Chips} items=${items} onAdd=${(name) => header.add(path, name, { is_plain: isPlain })}
      onRemove=${(name) => header.remove([...path, { name }])} ...${more} />
  `;
}
