// Starts the page.

import { setCaller } from "/shared/access.js";
import { connection, server } from "/shared/api.js";
import { keepToken, takeParameters } from "/shared/credentials.js";
import { html, render } from "/shared/preact.js";
import { followBuffers } from "./buffers.js";
import { Frame } from "./frame/frame.js";
import "./icons.js";
import { followProject, store, update } from "./store.js";

const { token } = takeParameters();
if (token) keepToken(token);
// The shared dialogs ask for a role.
setCaller({ name: "editor", role: "admin" });
server.remedy = "See that `ursid edit` is running.";
server.onWrongToken = () => update({ connection: "refused" });
connection.addEventListener("change", ({ detail }) => detail !== store.connection && update({ connection: detail }));
followBuffers();
followProject();
render(html`<${Frame} />`, document.body);
