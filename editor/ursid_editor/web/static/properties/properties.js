import { html } from "/shared/preact.js";

export const Properties = () => html`<div />`;
