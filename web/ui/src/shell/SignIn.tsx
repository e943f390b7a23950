import { useEffect } from "preact/hooks";

import { useAction } from "../api/action";
import { apiUrl, sendJson, session } from "../api/client";
import { Field, Form } from "../components/Form";

/** Leaves the address alone, so that a shared link opens after it. */
export function SignIn() {
  const { run, ...outcome } = useAction();
  useEffect(() => void (document.title = "Sign in · hopstitch"), []);
  const signIn = (field: (name: string) => string) =>
    run(async () =>
      session.set(await sendJson("POST", apiUrl(["session"]), { name: field("name"), password: field("password") })),
    );
  return (
    <main class="sign-in panel">
      <h1 class="brand">
        <img src="icon.svg" alt="" /> hopstitch
      </h1>
      <Form submit="Sign in" onSubmit={signIn} {...outcome}>
        <Field label="Name" name="name" autocomplete="username" required autofocus />
        <Field label="Password" name="password" type="password" autocomplete="current-password" required />
      </Form>
      <p class="muted">
        Accounts are made on the appliance, with <code>hopstitch user</code>.
      </p>
    </main>
  );
}
