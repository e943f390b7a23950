import { useState } from "preact/hooks";

import { useAction } from "../api/action";
import { apiUrl, request } from "../api/client";
import { live } from "../api/live";
import { Dialog } from "../components/Dialog";
import { download } from "../components/download";
import { Field, Form } from "../components/Form";
import { useZone } from "../state/preferences";

/** The day of the latest data, which in a replay is not today. Swedish writes dates as 2026-05-28. */
function latestDay(timeZone: string): string {
  const end = live.value?.end;
  return new Date(end ? Number(BigInt(end) / 1_000_000n) - 1 : Date.now()).toLocaleDateString("sv", { timeZone });
}

function ReportDialog({ onClose }: { onClose: () => void }) {
  const { run, ...outcome } = useAction();
  const zone = useZone() === "utc" ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
  const [usualDay] = useState(() => latestDay(zone));
  const save = (field: (name: string) => string) =>
    run(async () => {
      const params = { day: field("day"), zone: field("zone").trim(), clock_limit: field("clock_limit").trim() };
      const response = await request(apiUrl(["report.html"], params));
      download(`report-${params.day}.html`, await response.blob());
      onClose();
    });
  return (
    <Dialog title="Report" onClose={onClose}>
      <p class="muted">
        One page to keep or print: objectives, the worst sessions, feeds, alerts, clocks and blind time.
      </p>
      <Form submit="Download the report" onSubmit={save} {...outcome}>
        <Field label="Day" name="day" type="date" defaultValue={usualDay} required />
        <Field label="Time zone" name="zone" defaultValue={zone} required />
        <Field label="Limit for clocks" name="clock_limit" defaultValue="100us" required />
      </Form>
    </Dialog>
  );
}

export function ReportButton() {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class="button" onClick={() => setOpen(true)}>
        Report
      </button>
      {isOpen && <ReportDialog onClose={() => setOpen(false)} />}
    </>
  );
}
