import { html } from "../preact.js";
import { useTitle } from "../routes.js";

/** The form loads the page again with `?token=`, which also renews the cookie that opens the page's files. */
export function SignIn({ refused }) {
  useTitle("Sign in");
  return html`
    <form class="sign-in card" method="get">
      <h1>Sign in to Ursid</h1>
      <p class="muted">
        ${refused && "The server no longer takes the token that this browser has. "}
        Give the token that <code>ursid serve</code> printed when it started, or the one in <code>URSID_TOKEN</code>.
      </p>
      <label class="field">
        Token<input type="password" name="token" autocomplete="current-password" required autofocus />
      </label>
      <button class="primary">Sign in</button>
    </form>
  `;
}
