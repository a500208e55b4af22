// The API's OpenAPI document, made readable.

import { capital } from "../format.js";
import { Loaded, Prose } from "../parts/feedback.js";
import { usePolled } from "../polling.js";
import { html, useEffect, useRef } from "../preact.js";
import { here, useTitle } from "../routes.js";

const either = (types) => types.flatMap((type, index) => (index ? [" | ", type] : [type]));

function typeOf(schema = {}) {
  const model = schema.$ref?.split("/").pop();
  if (model) return html`<a href=${here({ model })}>${model}</a>`;
  if (schema.anyOf) return either(schema.anyOf.map(typeOf));
  if (schema.enum) return either(schema.enum.map((value) => JSON.stringify(value)));
  if (schema.items) return [typeOf(schema.items), "[]"];
  if (schema.additionalProperties) return ["{name: ", typeOf(schema.additionalProperties), "}"];
  return schema.format ?? schema.type ?? "any";
}

const defaultOf = (schema) => (schema.default ?? "") !== "" && ` = ${JSON.stringify(schema.default)}`;

const Member = ({ name, schema = {}, description = schema.description ?? "" }) => html`
  <div class="member">
    <span class="mono">${name}</span>
    <span class="mono muted">${typeOf(schema)}${defaultOf(schema)}</span>
    <span><${Prose} text=${description} /></span>
  </div>
`;

const contents = (name, { content = {} } = {}) =>
  Object.entries(content).map(([type, { schema }]) => Member({ name, schema, description: type }));

const Operation = (path, method, { summary, description, parameters = [], requestBody, responses }) => html`
  <details class="entry">
    <summary>
      <span class="method" data-method=${method}>${method}</span><span class="mono">${path}</span>
      <span class="muted">${capital(summary.toLowerCase())}</span>
    </summary>
    ${description && html`<p><${Prose} text=${description} /></p>`}
    ${parameters.map(Member)}
    ${contents("Body", requestBody)}
    ${Object.entries(responses).map(([status, response]) => contents(`Answer ${status}`, response))}
  </details>
`;

function Model({ name, schema, chosen }) {
  const entry = useRef();
  useEffect(() => void (chosen && entry.current.scrollIntoView({ block: "center" })), [chosen]);
  const members = Object.entries(schema.properties ?? { value: { ...schema, description: "" } });
  return html`
    <details class="entry" ref=${entry} open=${chosen}>
      <summary>
        <span class="mono">${name}</span><span class="muted"><${Prose} text=${schema.description ?? ""} /></span>
      </summary>
      ${members.map(([name, schema]) => Member({ name, schema }))}
    </details>
  `;
}

export function Reference({ query }) {
  useTitle("API");
  const show = ({ paths, components }) => html`
    <div class="card">
      ${Object.entries(paths).map(([path, methods]) => Object.entries(methods).map((each) => Operation(path, ...each)))}
    </div>
    <h2>Models</h2>
    <div class="card">
      ${Object.entries(components.schemas).map(
        ([name, schema]) => html`<${Model} name=${name} schema=${schema} chosen=${name === query.model} />`,
      )}
    </div>
  `;
  return html`
    <div class="page">
      <header>
        <div>
          <h1>API</h1>
          <p class="muted">
            Send <code>Authorization: Bearer TOKEN</code> with each request. For tools: <code>/api/openapi.json</code>.
          </p>
        </div>
      </header>
      <${Loaded} from=${usePolled("openapi.json")}>${show}<//>
    </div>
  `;
}
