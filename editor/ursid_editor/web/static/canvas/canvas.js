import { html } from "/shared/preact.js";

export const Canvas = () => html`<div />`;
