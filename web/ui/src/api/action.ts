import { useState } from "preact/hooks";

import { asApiError } from "./client";

/** Something that a button asks of the server, with how it went. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; failure?: string }>({});
  const run = (work: () => Promise<void>) => {
    setState({ busy: true });
    work().then(
      () => setState({}),
      (error) => setState({ failure: asApiError(error).message }),
    );
  };
  return { ...state, run };
}
